#include "agent/root/broker/sandbox.h"

#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/approvals_network.h"
#include "agent/root/broker/file_marks.h"
#include "agent/root/broker/mounts.h"
#include "agent/root/broker/ssh_keys.h"
#include "agent/root/broker/survey.h"
#include "agent/root/hold/recorder.h"

#include <fcntl.h>
#include <ftw.h>

/* In the state folder: what the views and the network keep for as long as the base lasts. */
#define LIVE_DIR "live"

static int remove_entry(const char *path, const struct stat *entry, int type, struct FTW *walk)
{
    remove(path);
    return 0;
}

static void clear_state(struct broker *broker)
{
    CLEANUP(freep) char *path = text_format("%s/" LIVE_DIR, identity_fd_path(broker->state).text);

    if (broker->account)
        reserve_sweep(&(struct reservations){&broker->identity, broker->reserved});
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    unlinkat(broker->state, BASE_LOCK_FILE, 0);
}

static void free_sandbox(struct broker *broker)
{
    struct sandbox *sandbox = broker->sandbox;

    /* First: other processes have copies of the pidfd, so closing it leaves it in the epoll set. */
    sd_event_source_disable_unref(sandbox->end);
    survey_clear(sandbox);
    ssh_keys_close(&sandbox->keys);
    egress_close(sandbox->egress);
    sandbox_close_views(broker);
    file_marks_done(&sandbox->marks);
    base_freep(&sandbox->base);
    wire_clear(&sandbox->old_views);
    free(take_ptr(&broker->sandbox));
}

static int on_base_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;

    launch_dismiss(&broker->spare_monitor);
    free_sandbox(broker);
    clear_state(broker);
    if (broker->task)
        broker_want(broker, WANT_RECONCILE, 0);
    broker_wake(broker);
    return 0;
}

int sandbox_stop(struct broker *broker)
{
    int result = broker->sandbox ? base_kill(broker->sandbox->base) : 0;

    if (broker->sandbox && result == 0)
        on_base_end(NULL, -1, 0, broker);
    return result;
}

static void on_egress_done(void *data)
{
    struct broker *broker = data;

    egress_close(take_ptr(&broker->retired_egress));
    broker_wake(broker);
}

void sandbox_hand_over(struct broker *broker)
{
    if (!broker->sandbox)
        return;
    broker->retired_egress = take_ptr(&broker->sandbox->egress);
    free_sandbox(broker);
    if (broker->retired_egress)
        egress_retire(broker->retired_egress, on_egress_done, broker);
}

static int open_live(const struct broker *broker, const char *name, char **error)
{
    int fd;

    mkdirat(broker->state, LIVE_DIR, 0700);
    mkdirat(broker->state, name, 0700);
    fd = openat(broker->state, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? text_fail(error, -errno, "cannot write to " PADDOCK_STATE_DIR ": %m") : fd;
}

int sandbox_open_questions(void *data)
{
    const struct broker *broker = data;

    if (!broker->sandbox || !(broker->policy.flags & CEILING_AUDIT_EXEC))
        return -ESRCH;
    return recorder_open_questions(&(struct recorder_join){broker->uid, broker->identity.gid,
                                                           identity_name(broker),
                                                           .base = broker->sandbox->base->pidfd});
}

void sandbox_note_use(struct broker *broker)
{
    broker->sandbox->busy_at = clock_now(CLOCK_MONOTONIC);
    broker->sandbox->is_awake = true;
    broker_want(broker, WANT_RECONCILE, SOON);
}

static int open_egress(struct broker *broker, char **error)
{
    struct sandbox *sandbox = broker->sandbox;
    CLEANUP(closep) int state = open_live(broker, LIVE_DIR "/egress", error);
    CLEANUP(closep) int files = identity_open(sandbox->base->root, SANDBOX_FILES_DIR, O_PATH);
    const struct egress_options options = {
        identity_name(broker),
        broker->uid,
        sandbox->base->network,
        state,
        files,
        {approvals_ask_for_host, approvals_ask_for_request, sandbox_open_questions, broker}};
    int result = state < 0 ? state : egress_open(broker->event, &options, &sandbox->egress, error);

    if (result == 0)
        approvals_follow_sandbox(broker);
    return result;
}

void sandbox_cut_off(struct broker *broker)
{
    CLEANUP(freep) char *ignored = NULL;

    egress_publish_ports(broker->sandbox->egress, &(struct wire_message){0});
    ssh_keys_close(&broker->sandbox->keys);
    egress_set_ceiling(broker->sandbox->egress, "{}");
    egress_reopen(broker->sandbox->egress, &ignored);
}

int sandbox_open(struct broker *broker, char **error)
{
    struct sandbox *sandbox = broker->sandbox;
    int result = sandbox->egress ? 0 : open_egress(broker, error);

    if (result < 0)
        return result;
    if (identity_is_cut_off(broker)) {
        sandbox_cut_off(broker);
    } else {
        if (!broker->task)
            egress_publish_ports(sandbox->egress, &broker->policy.terms);
        ssh_keys_follow(broker);
    }
    if (!sandbox->views && (result = open_live(broker, LIVE_DIR "/views", error)) >= 0)
        result = sandbox_open_views(broker, result, error);
    if (result >= 0 && (result = sandbox_map_views(broker, error)) == 0)
        return egress_reopen(sandbox->egress, error);
    /* With no views the session gets no job, and the network would not follow the policy. */
    sandbox_cut_off(broker);
    return result;
}

/* Takes the base. */
static int take_base(struct broker *broker, struct base *base, char **error)
{
    struct sandbox *sandbox = broker->sandbox = allocate(1, sizeof(*sandbox));
    int result;

    sandbox->base = base;
    sandbox->marks.group = -1;
    result =
        sd_event_add_io(broker->event, &sandbox->end, base->pidfd, EPOLLIN, on_base_end, broker);
    if (result >= 0)
        return 0;
    free_sandbox(broker);
    return text_fail(error, result, "cannot watch the sandbox: %m");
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
        return text_fail(error, result, "cannot take up the running sandbox: %m");
    if ((result = take_base(broker, base, error)) < 0 || !broker->sandbox)
        return result;
    sandbox_note_use(broker);
    broker_want(broker, WANT_RECONCILE, 0);
    return 0;
}

static int build(struct broker *broker, const struct base_options *options, char **error)
{
    struct base *base;
    int result;

    clear_state(broker);
    if ((result = base_build(broker->state, options, &base, error)) < 0 ||
        (result = take_base(broker, base, error)) < 0)
        return result;
    closep(&(int){sandbox_open_questions(broker)});
    return 0;
}

/* A base cannot change its /proc. */
static int drop_host_proc(struct broker *broker, char **error)
{
    if (census_count(broker->sandbox->base) == 0 && sandbox_stop(broker) == 0)
        return 0;
    return text_fail(error, -EBUSY,
                     "the running sandbox shares the host's /proc, which these settings forbid; "
                     "let its processes end, or run \"paddock stop %s\"",
                     identity_name(broker));
}

int sandbox_require(struct broker *broker, bool allow_host_proc, void (*meanwhile)(void *broker),
                    char **error)
{
    CLEANUP(freep) char *bwrap = copy_text(wire_get(&broker->policy.terms, POLICY_BWRAP));
    const struct base_options options = {bwrap,
                                         broker->uid,
                                         broker->identity.gid,
                                         allow_host_proc,
                                         .task_run_dir =
                                             broker->task ? broker->task->run_folder : NULL,
                                         .meanwhile = meanwhile,
                                         .data = broker};
    int result = base_check_bwrap(bwrap, error);

    if (broker->sandbox && !base_is_alive(broker->sandbox->base))
        on_base_end(NULL, -1, 0, broker);
    if (result < 0 || (result = sandbox_adopt(broker, error)) < 0)
        return result;
    if (broker->sandbox && broker->sandbox->base->host_proc && !allow_host_proc)
        result = drop_host_proc(broker, error);
    return result < 0 || broker->sandbox ? result : build(broker, &options, error);
}

int sandbox_prepare(struct broker *broker, char **error)
{
    int result = base_set_tmp_size(broker->sandbox->base,
                                   (int64_t)wire_get_bits(&broker->policy.terms, POLICY_TMP_SIZE));

    /* The kernel refuses a size below what is in use, and the command may be the one to tidy up. */
    if (result < 0 && result != -EINVAL)
        return text_fail(error, result, "cannot set tmpSize: %m");
    if ((result = sandbox_open(broker, error)) < 0)
        return result;
    return ssh_keys_are_loading(broker->sandbox->keys) ? -EINPROGRESS : 0;
}
