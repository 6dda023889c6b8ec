#include "agent/keeper/site.h"

#include "agent/audit/audit.h"
#include "agent/base/paths.h"
#include "agent/base/text.h"
#include "agent/egress/masking.h"
#include "agent/keeper/approvals.h"
#include "agent/keeper/redaction.h"
#include "agent/sandbox/census.h"
#include "agent/sandbox/furnishings.h"
#include "agent/watch/recorder.h"
#include "agent/wire/join.h"

#include <fcntl.h>
#include <ftw.h>

/* In the state folder: what the views and the network keep for as long as the frame lasts. */
#define LIVE_DIR "live"

/* More than this many in one sandbox are only listed by `show`. */
#define FINDINGS_MAX 256

static int remove_entry(const char *path, const struct stat *entry, int type, struct FTW *walk)
{
    remove(path);
    return 0;
}

static void clear_state(struct keeper *keeper)
{
    char path[64];

    if (keeper->account)
        views_sweep(&keeper->account->identity);
    snprintf(path, sizeof(path), PADDOCK_STATE_DIR "/%u/" LIVE_DIR, keeper->uid);
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    unlinkat(keeper->state, FRAME_LOCK_FILE, 0);
}

static void free_site(struct site *site)
{
    /* First: other processes have copies of the pidfd, so closing it leaves it in the epoll set. */
    sd_event_source_disable_unref(site->end);
    sd_event_source_disable_unref(site->tick);
    egress_close(site->egress);
    site_free_views(site);
    frame_free(site->frame);
    for (size_t i = 0; i < COUNT(site->filters); i++)
        closep(&site->filters[i]);
    settings_unref(site->boundary);
    for (size_t i = 0; i < site->n_tenants; i++) {
        free(site->tenants[i].project);
        settings_unref(site->tenants[i].settings);
    }
    free(site->sightings);
    free(site->last_complaint);
    list_clear(&site->findings);
    free(site);
}

static int on_frame_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct keeper *keeper = data;

    launch_dismiss(&keeper->spare_monitor);
    free_site(take_ptr(&keeper->site));
    clear_state(keeper);
    keeper_review(keeper);
    return 0;
}

int site_stop(struct keeper *keeper)
{
    int result = keeper->site ? frame_kill(keeper->site->frame) : 0;

    if (keeper->site && result == 0)
        on_frame_end(NULL, -1, 0, keeper);
    return result;
}

struct lingering {
    struct keeper *keeper;
    struct egress *egress;
};

static void on_egress_done(void *data)
{
    struct lingering *lingering = data;

    egress_close(lingering->egress);
    lingering->keeper->egress_lingers = false;
    keeper_review(lingering->keeper);
}

void site_hand_over(struct keeper *keeper)
{
    static struct lingering lingering;

    if (!keeper->site)
        return;
    lingering = (struct lingering){keeper, take_ptr(&keeper->site->egress)};
    free_site(take_ptr(&keeper->site));
    keeper->egress_lingers = lingering.egress != NULL;
    if (lingering.egress)
        egress_retire(lingering.egress, on_egress_done, &lingering);
}

void site_forget_account(struct keeper *keeper)
{
    if (keeper->site)
        site_free_views(keeper->site);
}

static int open_live(const struct keeper *keeper, const char *name, char **error)
{
    int fd;

    mkdirat(keeper->state, LIVE_DIR, 0700);
    mkdirat(keeper->state, name, 0700);
    fd = openat(keeper->state, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? text_fail(error, -errno, "cannot write to " PADDOCK_STATE_DIR ": %m") : fd;
}

static int open_egress(struct keeper *keeper, int state, char **error)
{
    struct site *site = keeper->site;
    int result = egress_open(keeper->event, identity_name(keeper), site->frame->network, state,
                             &site->egress, error);

    if (result == 0 && (result = furnishings_share_files(site->frame, site->egress, error)) < 0)
        egress_close(take_ptr(&site->egress));
    return result;
}

static const char *mask_file(void *data, const char *pattern, const char *path, const char *content)
{
    const struct site *site = ((struct keeper *)data)->site;
    const struct settings *settings = site->preparing ? site->preparing : site->boundary;

    return site->egress && settings
               ? egress_mask_file(site->egress, settings, pattern, path, content)
               : NULL;
}

static void record_finding(void *keeper, const char *path, const char *reason)
{
    struct list *known = &((struct keeper *)keeper)->site->findings;
    const char *name = identity_name(keeper);

    if (known->count < FINDINGS_MAX && !list_has(known, path) &&
        audit_record(AUDIT_FINDING,
                     AUDIT_FIELDS({"ACCOUNT", name}, {"PATH", path}, {"REASON", reason}),
                     "%s: %.300s: %s", name, path, reason) == 0)
        list_add(known, path);
}

static int open_views(struct keeper *keeper, int state, char **error)
{
    struct site *site = keeper->site;
    int result = views_new(&(struct views_options){keeper->account->identity, site->frame->mounts,
                                                   state, mask_file, keeper, .evict = site_evict,
                                                   .finding = record_finding},
                           &site->views, error);

    if (result < 0 || (result = site_watch_mounts(keeper)) >= 0)
        return result;
    site_free_views(site);
    return text_fail(error, result, "cannot watch the host's mounts: %s", strerror(-result));
}

int site_furnish(struct keeper *keeper, char **error)
{
    CLEANUP(closep) int for_views = -1, for_egress = -1;
    struct site *site = keeper->site;
    int result = 0;

    if (!site->views && (result = for_views = open_live(keeper, LIVE_DIR "/views", error)) >= 0)
        result = open_views(keeper, for_views, error);
    if (result >= 0 && !site->egress &&
        (result = for_egress = open_live(keeper, LIVE_DIR "/egress", error)) >= 0)
        result = open_egress(keeper, for_egress, error);
    if (result >= 0)
        egress_set_approver(site->egress, approvals_ask_for_host, keeper);
    return result < 0 ? result : 0;
}

/* Takes the frame. */
static int settle(struct keeper *keeper, struct frame *frame, char **error)
{
    struct site *site = calloc(1, sizeof(*site));
    int result;

    if (!site) {
        frame_free(frame);
        return text_fail(error, -ENOMEM, "out of memory");
    }
    site->frame = frame;
    memset(site->filters, -1, sizeof(site->filters));
    result =
        sd_event_add_io(keeper->event, &site->end, frame->pidfd, EPOLLIN, on_frame_end, keeper);
    if (result < 0) {
        free_site(site);
        return text_fail(error, result, "cannot watch the sandbox: %s", strerror(-result));
    }
    keeper->site = site;
    return 0;
}

int site_adopt(struct keeper *keeper, char **error)
{
    struct frame *frame;
    int result = keeper->site ? -EEXIST : frame_adopt(keeper->state, keeper->uid, &frame);

    if (result == -ESRCH && faccessat(keeper->state, FRAME_LOCK_FILE, F_OK, 0) == 0)
        clear_state(keeper);
    if (result == -ESRCH || result == -EEXIST)
        return 0;
    if (result < 0)
        return text_fail(error, result, "cannot take up the running sandbox: %s",
                         strerror(-result));
    if ((result = settle(keeper, frame, error)) < 0)
        return result;
    if (keeper->account)
        site_find_tenants(keeper);
    return 0;
}

static int build(struct keeper *keeper, const struct settings *settings, char **error)
{
    struct frame_options options = {.uid = keeper->uid, .gid = keeper->account->entry.pw_gid};
    struct frame *frame;
    int result;

    clear_state(keeper);
    /* The helpers load while the frame and the view are built. A failure here shows again later. */
    launch_prepare(&keeper->spare_monitor);
    if ((result = furnishings_build_frame(keeper->state, settings, options, &frame, error)) < 0)
        return result;
    if (settings_bool(settings, KEY_AUDIT_EXEC))
        recorder_prepare(&(struct recorder_join){options.uid, options.gid, identity_name(keeper),
                                                 .frame = frame->pidfd});
    return settle(keeper, frame, error);
}

static int object(const struct census_process *process, void *data)
{
    return -EBUSY;
}

/* A frame cannot change its /proc. */
static int drop_host_proc(struct keeper *keeper, char **error)
{
    if (census_take(keeper->site->frame, false, object, NULL) == 0 && site_stop(keeper) == 0)
        return 0;
    return text_fail(error, -EBUSY,
                     "the running sandbox shares the host's /proc, which these settings forbid; "
                     "let its processes end, or run \"paddock stop %s\"",
                     identity_name(keeper));
}

int site_require(struct keeper *keeper, const struct settings *settings, char **error)
{
    int result = frame_check_bwrap(settings_string(settings, KEY_BWRAP_PATH), error);

    if (keeper->site && !frame_is_alive(keeper->site->frame))
        on_frame_end(NULL, -1, 0, keeper);
    if (result < 0 || (result = site_adopt(keeper, error)) < 0)
        return result;
    if (keeper->site && keeper->site->frame->host_proc &&
        !settings_bool(settings, KEY_ENABLE_WEAKER_NESTED_SANDBOX))
        result = drop_host_proc(keeper, error);
    return result < 0 || keeper->site ? result : build(keeper, settings, error);
}

int site_prepare(struct keeper *keeper, struct settings *settings, bool scrub, const char *terminal,
                 struct view *view, char **error)
{
    struct site *site = keeper->site;
    int result = frame_set_tmp_size(site->frame, settings_integer(settings, KEY_TMP_SIZE));

    /* The kernel refuses a size below what is in use, and the command may be the one to tidy up. */
    if (result < 0 && result != -EINVAL)
        return text_fail(error, result, "cannot set tmpSize: %s", strerror(-result));
    if ((result = site_furnish(keeper, error)) < 0)
        return result;
    site->preparing = settings;
    result = terminal ? views_get_with_terminal(site->views, settings, terminal, view, error)
                      : views_get(site->views, settings, view, error);
    site->preparing = NULL;
    if (result < 0)
        return result;
    return site_add_tenant(
        keeper,
        &(struct tenant){view->id, (char *)settings_project_root(settings), scrub, settings},
        error);
}

static int add_recorder(struct keeper *keeper, const struct settings *settings, const char *session,
                        const char *const *secrets, ino_t host_mounts, struct wire_message *answer,
                        char **error)
{
    CLEANUP(freep) const char **names = redaction_names(settings);
    CLEANUP(closep)
    int fd = !names ? -ENOMEM
                    : recorder_connect(&(struct recorder_join){
                          .uid = keeper->uid,
                          .gid = keeper->account->entry.pw_gid,
                          .account = identity_name(keeper),
                          .session = *session ? session : NULL,
                          .policy = settings_digest(settings),
                          .denied = names,
                          .secrets = secrets,
                          .frame = keeper->site->frame->pidfd,
                          .host_mounts = host_mounts,
                      });

    if (fd < 0)
        return text_fail(error, fd, "cannot reach paddock-record, which writes exec records: %s",
                         strerror(-fd));
    wire_add_fd(answer, fd);
    return 0;
}

int site_join(struct keeper *keeper, const struct settings *settings, const struct view *view,
              const char *session, const char *const *secrets, ino_t host_mounts,
              struct wire_message *answer, char **error)
{
    unsigned flags = furnishings_filter_flags(settings) |
                     (settings_bool(settings, KEY_AUDIT_EXEC) ? FILTER_HOLD_EXEC : 0);
    int *filter = &keeper->site->filters[flags], result;

    if (*filter < 0 && (*filter = filter_compile(flags)) < 0)
        return text_fail(error, *filter, "cannot compile the seccomp filter: %s",
                         strerror(-*filter));
    wire_add_fd(answer, keeper->site->frame->pidfd);
    wire_add_fd(answer, view->namespace);
    wire_add_fd(answer, *filter);
    if ((flags & FILTER_HOLD_EXEC) &&
        (result = add_recorder(keeper, settings, session, secrets, host_mounts, answer, error)) < 0)
        return result;
    furnishings_add_socket_paths(answer, settings, view->socket_paths);
    /* Landlock's rules go by file, so this one would hold wherever a view shows that folder. */
    if (host_mounts && view->hides_host_run)
        wire_add(answer, WIRE_HOST_SOCKET_PATH, "/run");
    answer->header.account = keeper->uid;
    if (answer->error < 0)
        return text_fail(error, answer->error, "cannot open the sandbox: %s",
                         strerror(-answer->error));
    return 0;
}
