#include "agent/lib/account.h"

#include "agent/lib/designation.h"
#include "agent/lib/directory.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"

#include <grp.h>
#include <shadow.h>
#include <time.h>

void account_freep(struct account **owner)
{
    struct account *account = take_ptr(owner);

    if (!account)
        return;
    for (char **group = account->groups; group && *group; group++)
        free(*group);
    free(account->groups);
    free(account->gids);
    free(account->old_note);
    free(account->note);
    free(account->key);
    free(account);
}

static void find_gids(struct account *account)
{
    int found = -1;

    for (account->n_gids = 32; found < 0;) {
        free(account->gids);
        account->gids = allocate(account->n_gids, sizeof(gid_t));
        found = getgrouplist(account->entry.pw_name, account->entry.pw_gid, account->gids,
                             &account->n_gids);
    }
}

static void add_group(struct account *account, const char *prefix, const char *name)
{
    account->groups = must(reallocarray(account->groups, account->n_groups + 2, sizeof(char *)));
    account->groups[account->n_groups++] = text_format("%s%s", prefix, name);
    account->groups[account->n_groups] = NULL;
}

/* A group may have no name. A failed look-up is an error, since a profile may hang on it. */
static int find_groups(struct account *account)
{
    account->groups = allocate(1, sizeof(char *));
    find_gids(account);
    for (int i = 0; i < account->n_gids; i++) {
        const struct group *group;

        errno = 0;
        group = getgrgid(account->gids[i]);
        if (!group && errno != 0 && errno != ENOENT && errno != ESRCH)
            return -errno;
        if (group)
            add_group(account, "", group->gr_name);
    }
    return 0;
}

static bool has_group(const struct account *account, const char *name)
{
    for (size_t i = 0; i < account->n_groups; i++)
        if (streq(account->groups[i], name))
            return true;
    return false;
}

/* Gives a group that was noted back to an account whose look-up came back short. */
static void recall_group(struct account *account, const char *line, FILE *note)
{
    const char *name = line + 1;
    enum membership now;

    if (!has_group(account, name)) {
        now = directory_membership(&account->entry, name);
        if (directory_confirms_end((enum membership)line[0], now))
            return;
        add_group(account,
                  now == MEMBERSHIP_LISTED || now == MEMBERSHIP_IMPLIED ? "" : SETTINGS_IN_DOUBT,
                  name);
    }
    fprintf(note, "%s\n", line);
}

static void note_group(const struct account *account, const char *name, FILE *note)
{
    enum membership now = MEMBERSHIP_UNKNOWN;

    if (directory_noted(account->old_note, name) == MEMBERSHIP_UNKNOWN &&
        designation_is_in_group(&account->entry, DESIGNATION_GROUP_FILE, name) == 0)
        now = directory_membership(&account->entry, name);
    if (now == MEMBERSHIP_LISTED || now == MEMBERSHIP_IMPLIED)
        fprintf(note, "%c%s\n", now, name);
}

static int compare_with_note(struct account *account)
{
    CLEANUP(freep) char *lines = NULL;
    size_t size, n_found = account->n_groups;
    int result = directory_read_note(account->entry.pw_name, &account->old_note);
    FILE *note;

    if (result < 0 || (!account->old_note && !directory_is_in_use()))
        return result;
    lines = copy_text(account->old_note ? account->old_note : "");
    note = must(open_memstream(&account->note, &size));
    if (!has_group(account, PADDOCK_GROUP))
        note_group(account, PADDOCK_GROUP, note);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            recall_group(account, line, note);
    for (size_t i = 0; i < n_found; i++)
        note_group(account, account->groups[i], note);
    return fclose(note) != 0 ? -ENOMEM : result;
}

static int find_memberships(struct account *account)
{
    int result = find_groups(account);

    if (result < 0 || (result = directory_designates(&account->entry)) <= 0)
        return result;
    account->designated = true;
    return compare_with_note(account);
}

static char *describe(const struct account *account)
{
    const struct passwd *entry = &account->entry;
    char *text = NULL;
    FILE *out = must(open_memstream(&text, &(size_t){0}));

    fprintf(out, "%u:%u:%s:%s\n", entry->pw_uid, entry->pw_gid, entry->pw_name, entry->pw_dir);
    for (size_t i = 0; i < account->n_groups; i++)
        fprintf(out, "%s:", account->groups[i]);
    for (int i = 0; i < account->n_gids; i++)
        fprintf(out, "\n%u", account->gids[i]);
    fclose(out);
    return must(text);
}

int account_remember(const struct account *account)
{
    const char *name = account->entry.pw_name, *note = account->note;

    if (note && !*note && designation_find_local(name))
        note = NULL;
    if (account->designated &&
        (note && account->old_note ? streq(note, account->old_note) : note == account->old_note))
        return 0;
    return directory_write_note(name, note);
}

int account_find(const char *name, uid_t uid, struct account **account, char **error)
{
    CLEANUP(account_freep) struct account *found = allocate(1, sizeof(*found));
    struct passwd *entry = NULL;
    int result;

    if (name)
        result = -getpwnam_r(name, &found->entry, found->strings, sizeof(found->strings), &entry);
    else
        result = -getpwuid_r(uid, &found->entry, found->strings, sizeof(found->strings), &entry);
    if (result == 0 && !entry)
        return name ? text_fail(error, -ESRCH, "there is no account named \"%s\"", name)
                    : text_fail(error, -ESRCH, "there is no account with uid %u", uid);
    if (result < 0 || (result = find_memberships(found)) < 0)
        return text_fail(error, result, "cannot look up the account: %m");
    found->identity = (struct settings_account){
        .name = found->entry.pw_name,
        .uid = found->entry.pw_uid,
        .gid = found->entry.pw_gid,
        .home = found->entry.pw_dir,
        .groups = (const char *const *)found->groups,
    };
    found->key = describe(found);
    *account = take_ptr(&found);
    return 0;
}

bool account_is_frozen(uid_t uid)
{
    char path[64];

    snprintf(path, sizeof(path), PADDOCK_FROZEN_DIR "/%u", uid);
    return access(path, F_OK) == 0 || errno != ENOENT;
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

char *account_login_name(pid_t pid)
{
    uid_t uid = process_login_uid(pid);
    const struct passwd *entry = uid == (uid_t)-1 ? NULL : getpwuid(uid);

    return entry ? copy_text(entry->pw_name) : uid == (uid_t)-1 ? NULL : text_format("%u", uid);
}

char *account_person(pid_t pid)
{
    char *name = account_login_name(pid);

    return name ? name : copy_text("root");
}
