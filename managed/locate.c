#include "managed/locate.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/path.h"

#include <fcntl.h>
#include <libgen.h>

#define PATH_ROOM (PATH_MAX + sizeof(LOCATE_LOCAL_SETTINGS))

static const char *join(char path[PATH_ROOM], const char *folder, const char *name)
{
    snprintf(path, PATH_ROOM, "%s/%s", folder, name);
    return path;
}

static bool is_fixed(const char *file, uid_t uid)
{
    char path[PATH_ROOM];
    struct stat status;

    snprintf(path, sizeof(path), "%s", file);
    for (char *part = path;; part = dirname(part)) {
        if (lstat(part, &status) < 0 || S_ISLNK(status.st_mode) || status.st_uid == uid)
            return false;
        /* In a sticky folder only its owner can remove a name, and the account owns neither. */
        if (!(S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX)) &&
            faccessat(AT_FDCWD, part, W_OK, AT_EACCESS) == 0)
            return false;
        if (!strchr(part, '/') || streq(part, "/"))
            return part[0] == '/';
    }
}

static struct locate_file look_at(const char *path, uid_t uid)
{
    struct locate_file file = {.stamp = file_stamp(path)};
    int error = file.stamp.error;

    file.present = error != ENOENT && error != ENOTDIR;
    file.fixed = error == 0 && file.stamp.status.st_uid != uid && is_fixed(path, uid);
    return file;
}

static bool find_files(const char *folder, uid_t uid, struct locate_result *result)
{
    char path[PATH_ROOM];
    struct stat status;

    /* Another user's private .claude is not this account's concern. */
    if (stat(join(path, folder, ".claude"), &status) < 0 ||
        (status.st_uid != uid && faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0))
        return false;
    result->files[SCOPE_PROJECT] = look_at(join(path, folder, LOCATE_SETTINGS), uid);
    result->files[SCOPE_LOCAL] = look_at(join(path, folder, LOCATE_LOCAL_SETTINGS), uid);
    return result->files[SCOPE_PROJECT].present || result->files[SCOPE_LOCAL].present;
}

static void find_project(const struct settings_account *account, const char *cwd, bool own_tmp,
                         struct locate_result *result)
{
    char real[PATH_MAX], home[PATH_MAX], path[PATH_ROOM];
    struct stat status;

    if (!realpath(account->home, home))
        snprintf(home, sizeof(home), "%s", account->home);
    if (!realpath(cwd, real))
        return;
    if (own_tmp && path_own_folder(real) && path_own_folder(real) != path_own_folder(home))
        return;
    for (char *folder = real; !streq(folder, "/") && !streq(folder, home);
         folder = dirname(folder)) {
        /* Anyone can leave a file in a folder like /tmp. */
        if ((find_files(folder, account->uid, result) ||
             lstat(join(path, folder, ".git"), &status) == 0) &&
            stat(folder, &status) == 0 &&
            (status.st_mode & (S_ISVTX | S_IWOTH)) != (S_ISVTX | S_IWOTH)) {
            snprintf(result->root, sizeof(result->root), "%s", folder);
            return;
        }
        result->files[SCOPE_PROJECT] = result->files[SCOPE_LOCAL] = (struct locate_file){0};
    }
}

int locate_settings(const struct settings_account *account, const char *cwd, bool own_tmp,
                    const char *flag_file, struct locate_result *result)
{
    char path[PATH_ROOM];
    CLEANUP(identity_restore) struct identity before = identity_assume(account);
    bool ready = geteuid() != 0 || identity_assumed_uid() == account->uid;

    result->root[0] = '\0';
    memset(result->files, 0, sizeof(result->files));
    if (ready) {
        result->files[SCOPE_USER] =
            look_at(join(path, account->home, LOCATE_SETTINGS), account->uid);
        if (flag_file)
            result->files[SCOPE_FLAG] = look_at(flag_file, account->uid);
        result->files[SCOPE_FLAG].present = flag_file != NULL;
        if (cwd)
            find_project(account, cwd, own_tmp, result);
    }
    return ready ? 0 : -EPERM;
}
