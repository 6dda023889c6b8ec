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

static int run_helper(const struct broker *broker, pid_t process, char **error)
{
    CLEANUP(freep) char *uid = text_format("%u", broker->uid), *pid = text_format("%d", process);
    CLEANUP(closep) int far = -1, near = spawn_channel(&far);
    char said[512] = "";
    int status = spawn_wait(
        spawn(&(struct spawn){.program = PADDOCK_LIBEXEC_DIR "/" LIMIT_PROGRAM,
                              SPAWN_ARGV(LIMIT_PROGRAM, uid, pid, broker->limits.applied),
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
    /* pam_systemd has yet to place a login that only asks whether it may come in. */
    pid_t process = caller && caller->input.header.type != WIRE_ADMIT ? caller->peer.pid : 0;
    const char *set = broker->designated ? wire_get(&broker->policy.terms, POLICY_LIMITS) : NULL;
    CLEANUP(freep) char *drop_in = text_format(ACCOUNT_LIMITS_FORMAT, broker->uid);
    struct limits *limits = &broker->limits;
    uid_t owner;
    int result;

    /* With no caller it is tried once, and the next command says what went wrong. */
    if (set ? streq(set, limits->applied) &&
                  (!caller || (broker_now(broker) < limits->verified_until &&
                               sd_pid_get_owner_uid(process, &owner) >= 0 && owner == broker->uid))
            : access(drop_in, F_OK) < 0)
        return 0;
    /* While a request waits for approval, its caller's id can pass to another's process. */
    if (caller && faccessat(caller->process, "cgroup", F_OK, 0) < 0)
        return text_fail(error, -ESRCH, "the calling process is gone");
    snprintf(limits->applied, sizeof(limits->applied), "%s", set ? set : "");
    result = run_helper(broker, set ? process : 0, error);
    limits->verified_until = result == 0 && process > 0 ? broker_now(broker) + SECOND : 0;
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
