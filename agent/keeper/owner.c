/*
 * A sandbox is kept by uid, and a uid can pass to another account. So the state folder notes whose
 * it is, in two lines: the name, and the inode and birth time of the home directory.
 */
#include "agent/audit/audit.h"
#include "agent/base/paths.h"
#include "agent/base/process.h"
#include "agent/base/text.h"
#include "agent/keeper/approvals.h"
#include "agent/keeper/connection.h"
#include "agent/keeper/ledger.h"
#include "agent/keeper/run.h"
#include "agent/keeper/site.h"
#include "agent/sandbox/census.h"

#include <fcntl.h>
#include <limits.h>

#define HOME_SIZE 64
#define NEW_FILE KEEPER_OWNER_FILE ".new"

/* Empty if the home cannot be seen, which says nothing about the owner. */
static void describe_home(const char *path, char text[HOME_SIZE])
{
    struct statx home;

    *text = '\0';
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_BTIME, &home) < 0)
        return;
    if (!(home.stx_mask & STATX_BTIME))
        home.stx_btime = (struct statx_timestamp){0};
    snprintf(text, HOME_SIZE, "%llu %lld.%u", (unsigned long long)home.stx_ino,
             (long long)home.stx_btime.tv_sec, home.stx_btime.tv_nsec);
}

static int write_note(const struct keeper *keeper, const char *home)
{
    CLEANUP(closep)
    int fd = openat(keeper->state, NEW_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (fd < 0 || dprintf(fd, "%s\n%s", identity_name(keeper), home) < 0 ||
        renameat(keeper->state, NEW_FILE, keeper->state, KEEPER_OWNER_FILE) < 0)
        return -errno;
    return 0;
}

static int count_process(const struct census_process *process, void *count)
{
    ++*(unsigned *)count;
    return 0;
}

/* A command that has just been admitted may have no process yet. */
static bool has_commands(const struct keeper *keeper)
{
    const struct connection *connection;

    LIST_FOREACH (connection, &keeper->connections, link)
        if (connection->view >= 0)
            return true;
    return false;
}

/* Gives 1 if the sandbox stays for now. `old_name` is NULL if only the home is another. */
static int evict(struct keeper *keeper, const char *old_name, char **error)
{
    const char *name = identity_name(keeper);
    char count[16], reason[LOGIN_NAME_MAX + HOME_SIZE + 64];
    unsigned n_processes = 0;
    int result = site_adopt(keeper, error);

    if (result < 0)
        return result;
    if (keeper->site)
        result = census_take(keeper->site->frame, false, count_process, &n_processes);
    if (!old_name && (result < 0 || n_processes > 0 || has_commands(keeper)))
        return 1;
    if ((result = site_stop(keeper)) < 0)
        return text_fail(error, result, "cannot end the sandbox of this uid's last owner: %s",
                         strerror(-result));
    approvals_withdraw_all(keeper);
    ledger_forget(keeper);
    if (!old_name || n_processes == 0)
        return 0;
    snprintf(count, sizeof(count), "%u", n_processes);
    snprintf(reason, sizeof(reason), "the sandbox belonged to %s, which had this uid", old_name);
    audit_record(AUDIT_KILLED,
                 AUDIT_FIELDS({"ACCOUNT", name}, {"REASON", reason}, {"COUNT", count}),
                 "%s: ended %s processes: %s", name, count, reason);
    return 0;
}

/* A sandbox with no note is one that an earlier release built, and is taken over. */
int owner_check(struct keeper *keeper, char **error)
{
    char note[LOGIN_NAME_MAX + HOME_SIZE] = "", home[HOME_SIZE], *old_home;
    ssize_t length;
    bool renamed;
    int result = 0;

    if (keeper->state < 0 || !keeper->account)
        return 0;
    length = process_read(keeper->state, KEEPER_OWNER_FILE, note, sizeof(note));
    if (length < 0 && length != -ENOENT)
        return text_fail(error, (int)length, "cannot read " PADDOCK_STATE_DIR ": %s",
                         strerror((int)-length));
    old_home = strchrnul(note, '\n');
    if (*old_home)
        *old_home++ = '\0';
    describe_home(keeper->account->entry.pw_dir, home);
    renamed = *note && !streq(note, identity_name(keeper));
    if (*note && !renamed && (!*home || streq(home, old_home)))
        return 0;
    if (renamed || *old_home)
        result = evict(keeper, renamed ? note : NULL, error);
    if (result == 0 && (result = write_note(keeper, home)) < 0)
        return text_fail(error, result, "cannot write to " PADDOCK_STATE_DIR ": %s",
                         strerror(-result));
    return result < 0 ? result : 0;
}

static int on_check(sd_event_source *source, void *keeper)
{
    CLEANUP(freep) char *error = NULL;

    if (owner_check(keeper, &error) < 0)
        keeper_log(keeper, "%s", error ? error : "out of memory");
    return 0;
}

void owner_check_soon(struct keeper *keeper)
{
    sd_event_add_defer(keeper->event, NULL, on_check, keeper);
}
