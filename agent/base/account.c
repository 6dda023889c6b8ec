#include "agent/base/account.h"

#include "agent/base/text.h"

#include <grp.h>
#include <shadow.h>
#include <time.h>

void account_free(struct account *account)
{
    if (!account)
        return;
    for (char **group = account->groups; group && *group; group++)
        free(*group);
    free(account->groups);
    free(account->gids);
    free(account);
}

void account_freep(struct account **account)
{
    account_free(*account);
}

static int find_gids(struct account *account)
{
    int found = -1;

    for (account->n_gids = 32; found < 0;) {
        free(account->gids);
        account->gids = calloc(account->n_gids, sizeof(gid_t));
        if (!account->gids)
            return -ENOMEM;
        found = getgrouplist(account->entry.pw_name, account->entry.pw_gid, account->gids,
                             &account->n_gids);
    }
    return 0;
}

/* A group may have no name. A failed look-up is an error, since a profile may hang on it. */
static int find_groups(struct account *account)
{
    size_t count = 0;
    int result = find_gids(account);

    if (result < 0)
        return result;
    account->groups = calloc(account->n_gids + 1, sizeof(char *));
    if (!account->groups)
        return -ENOMEM;
    for (int i = 0; i < account->n_gids; i++) {
        const struct group *group;

        errno = 0;
        group = getgrgid(account->gids[i]);
        if (!group && errno != 0 && errno != ENOENT && errno != ESRCH)
            return -errno;
        if (group && !(account->groups[count++] = strdup(group->gr_name)))
            return -ENOMEM;
    }
    return 0;
}

int account_find(const char *name, uid_t uid, struct account **account, char **error)
{
    CLEANUP(account_freep) struct account *found = calloc(1, sizeof(*found));
    struct passwd *entry = NULL;
    int result;

    if (!found)
        return text_fail(error, -ENOMEM, "out of memory");
    if (name)
        result = -getpwnam_r(name, &found->entry, found->strings, sizeof(found->strings), &entry);
    else
        result = -getpwuid_r(uid, &found->entry, found->strings, sizeof(found->strings), &entry);
    if (result == 0 && !entry)
        return name ? text_fail(error, -ESRCH, "there is no account named \"%s\"", name)
                    : text_fail(error, -ESRCH, "there is no account with uid %u", uid);
    if (result < 0 || (result = find_groups(found)) < 0)
        return text_fail(error, result, "cannot look up the account: %s", strerror(-result));
    found->identity = (struct settings_account){
        .name = found->entry.pw_name,
        .uid = found->entry.pw_uid,
        .gid = found->entry.pw_gid,
        .home = found->entry.pw_dir,
        .groups = (const char *const *)found->groups,
    };
    *account = take_ptr(&found);
    return 0;
}

bool account_equal(const struct account *a, const struct account *b)
{
    size_t i = 0;

    while (a->groups[i] && b->groups[i] && streq(a->groups[i], b->groups[i]))
        i++;
    return !a->groups[i] && !b->groups[i] && a->entry.pw_uid == b->entry.pw_uid &&
           a->entry.pw_gid == b->entry.pw_gid && streq(a->entry.pw_name, b->entry.pw_name) &&
           streq(a->entry.pw_dir, b->entry.pw_dir) && a->n_gids == b->n_gids &&
           memcmp(a->gids, b->gids, a->n_gids * sizeof(gid_t)) == 0;
}

/* The fields count days, and are -1 if they are empty. */
bool account_password_has_expired(const char *name)
{
    const struct spwd *entry = getspnam(name);
    long today = time(NULL) / (24 * 60 * 60);

    return entry && (entry->sp_lstchg == 0 || (entry->sp_lstchg > 0 && entry->sp_max >= 0 &&
                                               today - entry->sp_lstchg > entry->sp_max));
}

int account_take_groups(const struct account *account)
{
    return setgroups(account->n_gids, account->gids) < 0 ? -errno : 0;
}
