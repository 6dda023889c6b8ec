#include "agent/root/broker/limits.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-login.h>

#define PATIENCE_SECONDS 240

static void note_end(struct broker *broker, bool has_worked, const char *said)
{
    struct limits *limits = &broker->limits;
    struct connection *asker = take_ptr(&limits->asker);

    limits->verified_until = has_worked && asker && asker->input.header.type != WIRE_ADMIT
                                 ? broker_now(broker) + SECOND
                                 : 0;
    if (asker) {
        asker->is_limited = true;
        asker->limit_error = has_worked
                                 ? NULL
                                 : text_format("the policy's limits cannot be enforced: %.*s",
                                               (int)strcspn(said, "\n"), said);
    }
    /* The policy may have changed meanwhile. */
    broker_want(broker, WANT_RECONCILE, SOON);
    broker_wake(broker);
}

static int on_end(sd_event_source *source, const siginfo_t *end, void *data)
{
    struct broker *broker = data;
    char said[512] = "";

    recv(broker->limits.said, said, sizeof(said) - 1, MSG_DONTWAIT);
    closep(&broker->limits.said);
    broker->limits.helper = sd_event_source_disable_unref(source);
    note_end(broker, end->si_code == CLD_EXITED && end->si_status == 0, said);
    return 0;
}

static void start(struct broker *broker, const char *set, pid_t process)
{
    const char *uid = TEXT_OF(broker->uid), *pid = TEXT_OF(set ? process : 0);
    CLEANUP(closep) int far = -1, near = spawn_channel(&far);
    struct limits *limits = &broker->limits;
    int result;

    snprintf(limits->applied, sizeof(limits->applied), "%s", set ? set : "");
    limits->has_run = true;
    result = spawn(&(struct spawn){.program = PADDOCK_LIBEXEC_DIR "/" LIMIT_PROGRAM,
                                   SPAWN_ARGV(LIMIT_PROGRAM, uid, pid, limits->applied),
                                   .environment = (const char *const *)environ,
                                   SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, far)});
    if (result < 0 || (result = sd_event_add_child(broker->event, &limits->helper, result, WEXITED,
                                                   on_end, broker)) < 0)
        note_end(broker, false, strerror(-result));
    else
        limits->said = take_fd(&near);
}

static const char *find_set(const struct broker *broker)
{
    return broker->designated ? wire_get(&broker->policy.terms, POLICY_LIMITS) : NULL;
}

static bool is_applied(const struct broker *broker, const char *set)
{
    CLEANUP(freep) char *drop_in = text_format(ACCOUNT_LIMITS_FORMAT, broker->uid);

    return set ? streq(set, broker->limits.applied) : access(drop_in, F_OK) < 0;
}

void limits_follow(struct broker *broker)
{
    const char *set = find_set(broker);

    if (!broker->limits.helper && !is_applied(broker, set) &&
        (set || *broker->limits.applied || !broker->limits.has_run))
        start(broker, set, 0);
}

/* To drop a limit, systemd has to reload twice, and on a busy host that is slow. */
static int ask_for_patience(struct connection *caller)
{
    if (!caller->is_patient)
        connection_notice(caller, NULL, PATIENCE_SECONDS);
    caller->is_patient = true;
    return -EINPROGRESS;
}

int limits_enforce(struct connection *caller, char **error)
{
    /* pam_systemd has yet to place a login that only asks whether it may come in. */
    pid_t process = caller->input.header.type != WIRE_ADMIT ? caller->peer.pid : 0;
    struct broker *broker = caller->broker;
    const char *set = find_set(broker);
    uid_t owner;

    if (caller->is_limited)
        return caller->limit_error ? text_fail(error, -ENOTSUP, "%s", caller->limit_error) : 0;
    if (broker->limits.helper)
        return ask_for_patience(caller);
    if (is_applied(broker, set) &&
        (!set || (broker_now(broker) < broker->limits.verified_until &&
                  sd_pid_get_owner_uid(process, &owner) >= 0 && owner == broker->uid)))
        return 0;
    /* While a request waits, its caller's id can pass to another's process. */
    if (faccessat(caller->process, "cgroup", F_OK, 0) < 0)
        return text_fail(error, -ESRCH, "the calling process is gone");
    broker->limits.asker = caller;
    start(broker, set, process);
    return ask_for_patience(caller);
}

uint64_t limits_count_kills(struct broker *broker)
{
    static const char reason[] = "the account was out of memory; see limits.memory";
    struct limits *limits = &broker->limits;
    char path[96], text[512];
    const char *line, *count;
    struct stat file;
    uint64_t kills, known;

    snprintf(path, sizeof(path), ACCOUNT_CGROUP_FORMAT "/memory.events", broker->uid);
    if (!*limits->applied || stat(path, &file) < 0 ||
        process_read(AT_FDCWD, path, text, sizeof(text)) < 0 ||
        !(line = strstr(text, "\noom_kill ")))
        return limits->n_kills;
    kills = strtoull(line + strlen("\noom_kill "), NULL, 10);
    known = limits->slice == file.st_ino ? limits->slice_kills : limits->slice == 0 ? kills : 0;
    limits->slice = file.st_ino;
    limits->slice_kills = kills;
    if (kills <= known)
        return limits->n_kills;
    /* The account and its tasks share the limit, and the first to see a kill records it. */
    snprintf(path, sizeof(path), PADDOCK_STATE_DIR "/%u/kills-%ju-%ju", broker->uid,
             (uintmax_t)file.st_ino, (uintmax_t)kills);
    if (mknod(path, S_IFREG, 0) < 0 && errno == EEXIST)
        return limits->n_kills += kills - known;
    count = TEXT_OF(kills - known);
    audit_record(AUDIT_KILLED,
                 AUDIT_FIELDS({"ACCOUNT", identity_name(broker)}, {"REASON", reason},
                              {"COUNT", count}, {"KEY", "limits.memory"}),
                 "%s: the kernel ended %s processes: %s", identity_name(broker), count, reason);
    return limits->n_kills += kills - known;
}
