#include "agent/root/broker/identity.h"
#include "agent/lib/designation.h"
#include "agent/lib/directory.h"
#include "agent/lib/text.h"
#include "agent/root/broker/jobs.h"
#include "agent/root/broker/mounts.h"
#include "agent/root/broker/policy.h"

#define DIRECTORY_ANSWER_LIFE (10 * SECOND)

static bool name_files_changed(struct broker *broker)
{
    static const char *const paths[] = {DESIGNATION_PASSWD_FILE, DESIGNATION_GROUP_FILE};
    bool changed = false;

    for (size_t i = 0; i < COUNT(paths); i++) {
        struct stat now = {0}, *before = &broker->name_files[i];

        stat(paths[i], &now);
        changed |= now.st_ino != before->st_ino || now.st_size != before->st_size ||
                   now.st_ctim.tv_sec != before->st_ctim.tv_sec ||
                   now.st_ctim.tv_nsec != before->st_ctim.tv_nsec;
        *before = now;
    }
    return changed;
}

static int change_account(struct broker *broker, const struct account *account)
{
    int result = account_take_groups(account);

    if (result < 0)
        return result;
    sandbox_close_views(broker);
    jobs_stop(broker);
    policy_forget(broker);
    broker->groups.count = 0;
    gid_set_add(&broker->groups, account->entry.pw_gid);
    for (int i = 0; i < account->n_gids; i++)
        gid_set_add(&broker->groups, account->gids[i]);
    return 0;
}

int identity_refresh(struct broker *broker, char **error)
{
    CLEANUP(account_freep) struct account *account = NULL;
    uint64_t now = broker_now(broker);
    int result;

    if (!name_files_changed(broker) && broker->identified_at > 0 &&
        now < broker->identified_at + DIRECTORY_ANSWER_LIFE)
        return 0;
    broker->identified_at = 0;
    if ((result = account_find(NULL, broker->uid, &account, error)) < 0)
        return result;
    /* Without the note, an outage would go unnoticed. */
    if ((result = account_remember(account)) < 0 && account->designated)
        return text_fail(error, result, "cannot write to " DIRECTORY_NOTES ": %m");
    if ((!broker->account || !streq(broker->account->key, account->key)) &&
        (result = change_account(broker, account)) < 0)
        return text_fail(error, result, "cannot act for the account: %m");

    if (!broker->account || !streq(broker->account->entry.pw_name, account->entry.pw_name))
        broker_want(broker, WANT_RECONCILE, 0);
    account_freep(&broker->account);
    broker->account = take_ptr(&account);
    broker->identity = broker->account->identity;
    free(broker->real_home);
    broker->real_home = realpath(broker->account->entry.pw_dir, NULL);
    broker->designated = broker->account->designated;
    broker->identified_at = now;
    return 0;
}
