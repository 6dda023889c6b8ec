#include "agent/root/broker/owner.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/replace.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/broker.h"
#include "agent/root/broker/connection.h"
#include "agent/root/broker/jobs.h"
#include "agent/root/broker/sandbox.h"

#include <fcntl.h>
#include <limits.h>

#define HOME_SIZE 64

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

/* Gives 1 if the sandbox stays for now. `old_name` is NULL if only the home is another. */
static int evict(struct broker *broker, const char *old_name, char **error)
{
    char reason[LOGIN_NAME_MAX + HOME_SIZE + 64];
    int result = sandbox_adopt(broker, error), n_processes;

    if (result < 0)
        return result;
    n_processes = broker->sandbox ? census_count(broker->sandbox->base) : 0;
    if (!old_name && (n_processes != 0 || connection_any_confined(broker)))
        return 1;
    if ((result = sandbox_stop(broker)) < 0)
        return text_fail(error, result, "cannot end the sandbox of this uid's last owner: %m");
    approvals_withdraw_all(broker, false);
    jobs_stop(broker); /* it knows whose settings are on record */
    if (!old_name || n_processes <= 0)
        return 0;
    snprintf(reason, sizeof(reason), "the sandbox belonged to %s, which had this uid", old_name);
    base_record_kills(identity_name(broker), n_processes, reason);
    return 0;
}

int owner_check(struct broker *broker, char **error)
{
    char note[LOGIN_NAME_MAX + HOME_SIZE] = "", home[HOME_SIZE], *old_home;
    ssize_t length;
    bool renamed;
    int result = 0;

    if (broker->state < 0 || !broker->account)
        return 0;
    length = process_read(broker->state, BROKER_OWNER_FILE, note, sizeof(note));
    if (length < 0 && length != -ENOENT)
        return text_fail(error, (int)length, "cannot read " PADDOCK_STATE_DIR ": %m");
    old_home = strchrnul(note, '\n');
    if (*old_home)
        *old_home++ = '\0';
    describe_home(broker->account->entry.pw_dir, home);
    renamed = *note && !streq(note, identity_name(broker));
    if (*note && !renamed && (!*home || streq(home, old_home)))
        return 0;
    if (renamed || *old_home)
        result = evict(broker, renamed ? note : NULL, error);
    snprintf(note, sizeof(note), "%s\n%s", identity_name(broker), home);
    if (result == 0 && (result = replace_file(broker->state, BROKER_OWNER_FILE, 0600, note)) < 0)
        return text_fail(error, result, "cannot write to " PADDOCK_STATE_DIR ": %m");
    return result < 0 ? result : 0;
}
