/* The folders that a new account needs. They are made with its own credentials, never root's. */
#include "agent/enrollment/internal.h"

#include "agent/lib/path.h"

#include <grp.h>
#include <sys/stat.h>

/* Like mkdir -p. 1 if anything was made. */
static int make_folder(char *path, mode_t mode)
{
    char *slash = strrchr(path, '/');
    int result;

    if (mkdir(path, mode) == 0)
        return 1;
    if (errno != ENOENT || !slash || slash == path)
        return errno == EEXIST ? 0 : -errno;
    *slash = '\0';
    result = make_folder(path, mode);
    *slash = '/';
    if (result < 0)
        return result;
    return mkdir(path, mode) == 0 ? 1 : -errno;
}

/* What make_folder() would give. */
static int would_make(const char *path)
{
    CLEANUP(freep) char *parent = path_parent(path);

    if (faccessat(AT_FDCWD, path, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    if (faccessat(AT_FDCWD, parent, W_OK, AT_EACCESS) == 0)
        return 1;
    return errno == ENOENT ? would_make(parent) : -errno;
}

/* "~/.claude.json" is taken for a file; "~/.cache" and "~/conf.d/" are folders. */
static bool is_home_folder(const struct settings_entry *entry)
{
    const char *name = strrchr(entry->written, '/');

    return entry->origin == KEY_ALLOW_WRITE && starts_with(entry->written, "~/") &&
           (!name[1] || !strchr(name + 2, '.'));
}

static void make_listed(const struct account *account, const struct settings *settings,
                        enum key key, struct enrollment_outcome *outcome)
{
    struct settings_list list = settings_list(settings, key);

    for (size_t i = 0; i < list.count; i++) {
        const char *pattern = list.entries[i].value;
        CLEANUP(freep) char *path = must(path_from_pattern(pattern, strlen(pattern)));
        int result;

        if (!path_is_literal(pattern) ||
            (key == KEY_ALLOW_WRITE && !is_home_folder(&list.entries[i])))
            continue;
        result = outcome->is_dry ? would_make(path)
                                 : make_folder(path, key == KEY_WORKSPACES ? 0755 : 0700);
        outcome->changed |= result > 0;
        if (result < 0)
            enrollment_warn(outcome, "%s cannot make %s: %s; make it and chown it to %s",
                            account->entry.pw_name, path, strerror(-result),
                            account->entry.pw_name);
    }
}

/* The real and saved IDs stay root's, so the account can neither signal nor trace the caller. */
int enrollment_make_folders(const struct account *account, const struct settings *settings,
                            struct enrollment_outcome *outcome, char **error)
{
    gid_t own = getegid();
    int result = 0;

    if (account_take_groups(account) < 0 || setegid(account->entry.pw_gid) < 0 ||
        seteuid(account->entry.pw_uid) < 0) {
        result = text_fail(error, -errno, "cannot act as the account: %s", strerror(errno));
    } else {
        make_listed(account, settings, KEY_WORKSPACES, outcome);
        make_listed(account, settings, KEY_ALLOW_WRITE, outcome);
    }
    if (seteuid(0) < 0 || setegid(own) < 0 || setgroups(0, NULL) < 0)
        abort();
    return result;
}
