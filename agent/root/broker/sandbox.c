#include "agent/root/broker/sandbox.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/join.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/planner/environment.h"
#include "agent/planner/masking/masking.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/recorder.h"
#include "agent/root/broker/redaction.h"

#include <fcntl.h>
#include <ftw.h>

/* In the state folder: what the views and the network keep for as long as the base lasts. */
#define LIVE_DIR "live"

/* More than this many in one sandbox are only listed by `show`. */
#define FINDINGS_MAX 256

static int remove_entry(const char *path, const struct stat *entry, int type, struct FTW *walk)
{
    remove(path);
    return 0;
}

static void clear_state(struct broker *broker)
{
    char path[64];

    if (broker->account)
        views_sweep(&broker->account->identity);
    snprintf(path, sizeof(path), PADDOCK_STATE_DIR "/%u/" LIVE_DIR, broker->uid);
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    unlinkat(broker->state, BASE_LOCK_FILE, 0);
}

static void free_sandbox(struct sandbox *sandbox)
{
    /* First: other processes have copies of the pidfd, so closing it leaves it in the epoll set. */
    sd_event_source_disable_unref(sandbox->end);
    sd_event_source_disable_unref(sandbox->tick);
    egress_close(sandbox->egress);
    sandbox_free_views(sandbox);
    base_free(sandbox->base);
    for (size_t i = 0; i < COUNT(sandbox->filters); i++)
        closep(&sandbox->filters[i]);
    settings_unref(sandbox->boundary);
    for (size_t i = 0; i < sandbox->n_tenants; i++) {
        free(sandbox->tenants[i].project);
        settings_unref(sandbox->tenants[i].settings);
    }
    free(sandbox->sightings);
    free(sandbox->last_complaint);
    list_clear(&sandbox->findings);
    free(sandbox);
}

static int on_base_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;

    launch_dismiss(&broker->spare_monitor);
    free_sandbox(take_ptr(&broker->sandbox));
    clear_state(broker);
    broker_review(broker);
    return 0;
}

int sandbox_stop(struct broker *broker)
{
    int result = broker->sandbox ? base_kill(broker->sandbox->base) : 0;

    if (broker->sandbox && result == 0)
        on_base_end(NULL, -1, 0, broker);
    return result;
}

struct lingering {
    struct broker *broker;
    struct egress *egress;
};

static void on_egress_done(void *data)
{
    struct lingering *lingering = data;

    egress_close(lingering->egress);
    lingering->broker->egress_lingers = false;
    broker_review(lingering->broker);
}

void sandbox_hand_over(struct broker *broker)
{
    static struct lingering lingering;

    if (!broker->sandbox)
        return;
    lingering = (struct lingering){broker, take_ptr(&broker->sandbox->egress)};
    free_sandbox(take_ptr(&broker->sandbox));
    broker->egress_lingers = lingering.egress != NULL;
    if (lingering.egress)
        egress_retire(lingering.egress, on_egress_done, &lingering);
}

void sandbox_forget_account(struct broker *broker)
{
    if (broker->sandbox)
        sandbox_free_views(broker->sandbox);
}

static int open_live(const struct broker *broker, const char *name, char **error)
{
    int fd;

    mkdirat(broker->state, LIVE_DIR, 0700);
    mkdirat(broker->state, name, 0700);
    fd = openat(broker->state, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? text_fail(error, -errno, "cannot write to " PADDOCK_STATE_DIR ": %m") : fd;
}

static int open_egress(struct broker *broker, int state, char **error)
{
    struct sandbox *sandbox = broker->sandbox;
    int result = egress_open(broker->event, identity_name(broker), sandbox->base->network, state,
                             &sandbox->egress, error);

    if (result == 0 &&
        (result = furnishings_share_files(sandbox->base, sandbox->egress, error)) < 0)
        egress_close(take_ptr(&sandbox->egress));
    return result;
}

static const char *mask_file(void *data, const char *pattern, const char *path, const char *content)
{
    const struct sandbox *sandbox = ((struct broker *)data)->sandbox;
    const struct settings *settings = sandbox->preparing ? sandbox->preparing : sandbox->boundary;

    return sandbox->egress && settings
               ? egress_mask_file(sandbox->egress, settings, pattern, path, content)
               : NULL;
}

static void record_finding(void *broker, const char *path, const char *reason)
{
    struct list *known = &((struct broker *)broker)->sandbox->findings;
    const char *name = identity_name(broker);

    if (known->count < FINDINGS_MAX && !list_has(known, path) &&
        audit_record(AUDIT_FINDING,
                     AUDIT_FIELDS({"ACCOUNT", name}, {"PATH", path}, {"REASON", reason}),
                     "%s: %.300s: %s", name, path, reason) == 0)
        list_add(known, path);
}

static int open_views(struct broker *broker, int state, char **error)
{
    struct sandbox *sandbox = broker->sandbox;
    int result = views_new(&(struct views_options){broker->account->identity, sandbox->base->mounts,
                                                   state, mask_file, broker, .evict = sandbox_evict,
                                                   .finding = record_finding},
                           &sandbox->views, error);

    if (result < 0 || (result = sandbox_watch_mounts(broker)) >= 0)
        return result;
    sandbox_free_views(sandbox);
    return text_fail(error, result, "cannot watch the host's mounts: %s", strerror(-result));
}

int sandbox_furnish(struct broker *broker, char **error)
{
    CLEANUP(closep) int for_views = -1, for_egress = -1;
    struct sandbox *sandbox = broker->sandbox;
    int result = 0;

    if (!sandbox->views && (result = for_views = open_live(broker, LIVE_DIR "/views", error)) >= 0)
        result = open_views(broker, for_views, error);
    if (result >= 0 && !sandbox->egress &&
        (result = for_egress = open_live(broker, LIVE_DIR "/egress", error)) >= 0)
        result = open_egress(broker, for_egress, error);
    if (result >= 0)
        egress_set_approver(sandbox->egress, approvals_ask_for_host, broker);
    return result < 0 ? result : 0;
}

/* Takes the base. */
static int settle(struct broker *broker, struct base *base, char **error)
{
    struct sandbox *sandbox = calloc(1, sizeof(*sandbox));
    int result;

    if (!sandbox) {
        base_free(base);
        return text_fail(error, -ENOMEM, "out of memory");
    }
    sandbox->base = base;
    memset(sandbox->filters, -1, sizeof(sandbox->filters));
    result =
        sd_event_add_io(broker->event, &sandbox->end, base->pidfd, EPOLLIN, on_base_end, broker);
    if (result < 0) {
        free_sandbox(sandbox);
        return text_fail(error, result, "cannot watch the sandbox: %s", strerror(-result));
    }
    broker->sandbox = sandbox;
    return 0;
}

int sandbox_adopt(struct broker *broker, char **error)
{
    struct base *base;
    int result = broker->sandbox ? -EEXIST : base_adopt(broker->state, broker->uid, &base);

    if (result == -ESRCH && faccessat(broker->state, BASE_LOCK_FILE, F_OK, 0) == 0)
        clear_state(broker);
    if (result == -ESRCH || result == -EEXIST)
        return 0;
    if (result < 0)
        return text_fail(error, result, "cannot take up the running sandbox: %s",
                         strerror(-result));
    if ((result = settle(broker, base, error)) < 0)
        return result;
    if (broker->account)
        sandbox_find_tenants(broker);
    return 0;
}

static int build(struct broker *broker, const struct settings *settings, char **error)
{
    struct base_options options = {.uid = broker->uid, .gid = broker->account->entry.pw_gid};
    struct base *base;
    int result;

    clear_state(broker);
    /* The helpers load while the base and the view are built. A failure here shows again later. */
    launch_prepare(&broker->spare_monitor);
    if ((result = furnishings_build_base(broker->state, settings, options, &base, error)) < 0)
        return result;
    if (settings_bool(settings, KEY_AUDIT_EXEC))
        recorder_prepare(&(struct recorder_join){options.uid, options.gid, identity_name(broker),
                                                 .base = base->pidfd});
    return settle(broker, base, error);
}

static int object(const struct census_process *process, void *data)
{
    return -EBUSY;
}

/* A base cannot change its /proc. */
static int drop_host_proc(struct broker *broker, char **error)
{
    if (census_take(broker->sandbox->base, false, object, NULL) == 0 && sandbox_stop(broker) == 0)
        return 0;
    return text_fail(error, -EBUSY,
                     "the running sandbox shares the host's /proc, which these settings forbid; "
                     "let its processes end, or run \"paddock stop %s\"",
                     identity_name(broker));
}

int sandbox_require(struct broker *broker, const struct settings *settings, char **error)
{
    int result = base_check_bwrap(settings_string(settings, KEY_BWRAP_PATH), error);

    if (broker->sandbox && !base_is_alive(broker->sandbox->base))
        on_base_end(NULL, -1, 0, broker);
    if (result < 0 || (result = sandbox_adopt(broker, error)) < 0)
        return result;
    if (broker->sandbox && broker->sandbox->base->host_proc &&
        !settings_bool(settings, KEY_ENABLE_WEAKER_NESTED_SANDBOX))
        result = drop_host_proc(broker, error);
    return result < 0 || broker->sandbox ? result : build(broker, settings, error);
}

int sandbox_prepare(struct broker *broker, struct settings *settings, bool scrub,
                    const char *terminal, struct view *view, char **error)
{
    struct sandbox *sandbox = broker->sandbox;
    int result = base_set_tmp_size(sandbox->base, settings_integer(settings, KEY_TMP_SIZE));

    /* The kernel refuses a size below what is in use, and the command may be the one to tidy up. */
    if (result < 0 && result != -EINVAL)
        return text_fail(error, result, "cannot set tmpSize: %s", strerror(-result));
    if ((result = sandbox_furnish(broker, error)) < 0)
        return result;
    sandbox->preparing = settings;
    result = terminal ? views_get_with_terminal(sandbox->views, settings, terminal, view, error)
                      : views_get(sandbox->views, settings, view, error);
    sandbox->preparing = NULL;
    if (result < 0)
        return result;
    return sandbox_add_tenant(
        broker,
        &(struct tenant){view->id, (char *)settings_project_root(settings), scrub, settings},
        error);
}

static int add_recorder(struct broker *broker, const struct settings *settings, const char *session,
                        const char *const *secrets, ino_t host_mounts, struct wire_message *answer,
                        char **error)
{
    CLEANUP(freep) const char **names = redaction_names(settings);
    CLEANUP(closep)
    int fd = !names ? -ENOMEM
                    : recorder_connect(&(struct recorder_join){
                          .uid = broker->uid,
                          .gid = broker->account->entry.pw_gid,
                          .account = identity_name(broker),
                          .session = *session ? session : NULL,
                          .policy = settings_digest(settings),
                          .denied = names,
                          .secrets = secrets,
                          .base = broker->sandbox->base->pidfd,
                          .host_mounts = host_mounts,
                      });

    if (fd < 0)
        return text_fail(error, fd, "cannot reach paddock-record, which writes exec records: %s",
                         strerror(-fd));
    wire_add_fd(answer, fd);
    return 0;
}

int sandbox_join(struct broker *broker, const struct settings *settings, const struct view *view,
                 const char *session, const char *const *secrets, ino_t host_mounts,
                 struct wire_message *answer, char **error)
{
    unsigned flags = furnishings_filter_flags(settings) |
                     (settings_bool(settings, KEY_AUDIT_EXEC) ? FILTER_HOLD_EXEC : 0);
    int *filter = &broker->sandbox->filters[flags], result;

    if (*filter < 0 && (*filter = filter_compile(flags)) < 0)
        return text_fail(error, *filter, "cannot compile the seccomp filter: %s",
                         strerror(-*filter));
    wire_add_fd(answer, broker->sandbox->base->pidfd);
    wire_add_fd(answer, view->namespace);
    wire_add_fd(answer, *filter);
    if ((flags & FILTER_HOLD_EXEC) &&
        (result = add_recorder(broker, settings, session, secrets, host_mounts, answer, error)) < 0)
        return result;
    furnishings_add_socket_paths(answer, settings, view->socket_paths);
    /* Landlock's rules go by file, so this one would hold wherever a view shows that folder. */
    if (host_mounts && view->hides_host_run)
        wire_add(answer, WIRE_HOST_SOCKET_PATH, "/run");
    answer->header.account = broker->uid;
    if (answer->error < 0)
        return text_fail(error, answer->error, "cannot open the sandbox: %s",
                         strerror(-answer->error));
    return 0;
}
