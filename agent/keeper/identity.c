/* Who the account is. Looked up again when a local file changes, and after a while otherwise. */
#include "agent/base/paths.h"
#include "agent/base/text.h"
#include "agent/keeper/keeper.h"
#include "agent/keeper/site.h"
#include "agent/wire/designation.h"
#include "agent/wire/directory.h"

#define DIRECTORY_ANSWER_LIFE (10 * SECOND)

static bool name_files_changed(struct keeper *keeper)
{
    static const char *const paths[] = {DESIGNATION_PASSWD_FILE, DESIGNATION_GROUP_FILE};
    bool changed = false;

    for (size_t i = 0; i < COUNT(paths); i++) {
        struct stat now = {0}, *before = &keeper->name_files[i];

        stat(paths[i], &now);
        changed |= now.st_ino != before->st_ino || now.st_size != before->st_size ||
                   now.st_ctim.tv_sec != before->st_ctim.tv_sec ||
                   now.st_ctim.tv_nsec != before->st_ctim.tv_nsec;
        *before = now;
    }
    return changed;
}

void identity_free(struct keeper *keeper)
{
    settings_cache_free(take_ptr(&keeper->cache));
    account_free(take_ptr(&keeper->account));
    free(take_ptr(&keeper->real_home));
}

static int replace_cache(struct keeper *keeper, const struct account *account)
{
    struct settings_cache_options options = {PADDOCK_POLICY_DIR, account->identity};
    struct settings_cache *cache;
    int result = account_take_groups(account);

    if (result < 0 || (result = settings_cache_new(&options, &cache)) < 0)
        return result;
    settings_cache_free(keeper->cache);
    keeper->cache = cache;
    site_forget_account(keeper);
    return 0;
}

int identity_refresh(struct keeper *keeper, char **error)
{
    CLEANUP(account_freep) struct account *account = NULL;
    uint64_t now = keeper_now(keeper);
    int result;

    if (!name_files_changed(keeper) && keeper->identified_at > 0 &&
        now < keeper->identified_at + DIRECTORY_ANSWER_LIFE)
        return 0;
    keeper->identified_at = 0;
    if ((result = account_find(NULL, keeper->uid, &account, error)) < 0)
        return result;
    /* Without the note, an outage would go unnoticed. */
    if ((result = account_remember(account)) < 0 && account->designated)
        return text_fail(error, result, "cannot write to " DIRECTORY_NOTES ": %s",
                         strerror(-result));
    if ((!keeper->account || !account_equal(keeper->account, account)) &&
        (result = replace_cache(keeper, account)) < 0)
        return text_fail(error, result, "cannot act for the account: %s", strerror(-result));

    if (!keeper->account || !streq(keeper->account->entry.pw_name, account->entry.pw_name))
        owner_check_soon(keeper);
    account_free(keeper->account);
    keeper->account = take_ptr(&account);
    free(keeper->real_home);
    keeper->real_home = realpath(keeper->account->entry.pw_dir, NULL);
    keeper->designated = keeper->account->designated;
    keeper->identified_at = now;
    return 0;
}

const char *identity_name(const struct keeper *keeper)
{
    static char number[16];

    if (keeper->account)
        return keeper->account->entry.pw_name;
    snprintf(number, sizeof(number), "%u", keeper->uid);
    return number;
}
