#include "agent/root/broker/limits.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/root/broker/connection.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <systemd/sd-login.h>

/* In the state folder, so that a successor can take away what the policy no longer has. */
#define APPLIED_FILE "limits"

static int run_helper(const struct broker *broker, pid_t process, const char *wanted, char **error)
{
    CLEANUP(freep) char *uid = text_format("%u", broker->uid), *pid = text_format("%d", process);
    CLEANUP(closep) int far = -1, near = spawn_channel(&far);
    char said[512] = "";
    int status = spawn_wait(
        spawn(&(struct spawn){.program = PADDOCK_LIBEXEC_DIR "/" LIMIT_PROGRAM,
                              SPAWN_ARGV(LIMIT_PROGRAM, uid, pid, wanted, broker->limits.applied),
                              .environment = (const char *const *)environ,
                              SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, far)}));

    if (status == 0)
        return 0;
    recv(near, said, sizeof(said) - 1, MSG_DONTWAIT);
    return text_fail(error, -ENOTSUP, "the policy's limits cannot be enforced: %.*s",
                     (int)strcspn(said, "\n"), said);
}

int limits_enforce(struct broker *broker, const struct connection *caller, char **error)
{
    pid_t process = caller ? caller->peer.pid : 0;
    const char *set = broker->designated ? wire_get(&broker->policy.terms, POLICY_LIMITS) : NULL;
    const char *wanted = set ? set : "";
    struct limits *limits = &broker->limits;
    CLEANUP(closep) int file = -1;
    uid_t owner;
    int result;

    if (!limits->is_read)
        process_read(broker->state, APPLIED_FILE, limits->applied, sizeof(limits->applied));
    limits->is_read = true;
    /* With no process it is tried once, and the next command says what went wrong. */
    if (streq(wanted, limits->applied) &&
        (!set || process == 0 ||
         (limits->is_verified && sd_pid_get_owner_uid(process, &owner) >= 0 &&
          owner == broker->uid)))
        return 0;
    /* While a request waits for approval, its caller's id can pass to another's process. */
    if (caller && faccessat(caller->process, "cgroup", F_OK, 0) < 0)
        return text_fail(error, -ESRCH, "the calling process is gone");
    result = run_helper(broker, set ? process : 0, wanted, error);
    limits->is_verified = result == 0 && process > 0;
    if (!streq(wanted, limits->applied))
        file = openat(broker->state, APPLIED_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    snprintf(limits->applied, sizeof(limits->applied), "%s", wanted);
    if (file >= 0)
        dprintf(file, "%s", wanted);
    return result;
}

uint64_t limits_count_kills(struct broker *broker)
{
    static const char reason[] = "the account was out of memory; see limits.memory";
    struct limits *limits = &broker->limits;
    char path[96], text[512], count[24];
    const char *line;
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
    snprintf(count, sizeof(count), "%" PRIu64, kills - known);
    audit_record(AUDIT_KILLED,
                 AUDIT_FIELDS({"ACCOUNT", identity_name(broker)}, {"REASON", reason},
                              {"COUNT", count}, {"KEY", "limits.memory"}),
                 "%s: the kernel ended %s processes: %s", identity_name(broker), count, reason);
    return limits->n_kills += kills - known;
}
