#include "agent/lib/designation.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/paths.h"

#include <grp.h>

#define GROUP_LINE_MAX ((size_t)16 << 20)

/* /bin/paddock-sh is the same file where /usr is merged. */
bool designation_is_paddock_shell(const char *shell)
{
    static const char *const shells[] = {PADDOCK_SHELL, PADDOCK_SHELL_AS_BASH, "/bin/paddock-sh"};

    for (size_t i = 0; shell && i < COUNT(shells); i++)
        if (streq(shell, shells[i]))
            return true;
    return false;
}

static bool has_member(const struct group *group, const struct passwd *account)
{
    for (char **member = group->gr_mem; *member; member++)
        if (streq(*member, account->pw_name))
            return true;
    return group->gr_gid == account->pw_gid;
}

static int search(FILE *file, size_t size, const struct passwd *account, const char *name)
{
    CLEANUP(freep) char *buffer = malloc(size);
    struct group entry, *group;
    int error;

    if (!buffer)
        return -ENOMEM;
    rewind(file);
    while ((error = fgetgrent_r(file, &entry, buffer, size, &group)) == 0)
        if (streq(group->gr_name, name) && has_member(group, account))
            return 1;
    return error == ENOENT ? 0 : -error;
}

int designation_is_in_group(const struct passwd *account, const char *group_file, const char *group)
{
    CLEANUP(fclosep) FILE *file = fopen(group_file, "re");
    int result = -ERANGE;

    if (!file)
        return errno == ENOENT ? 0 : -errno;
    for (size_t size = 4096; result == -ERANGE && size <= GROUP_LINE_MAX; size *= 4)
        result = search(file, size, account, group);
    return result;
}

int designation_check(const struct passwd *account, const char *group_file)
{
    if (account->pw_uid == 0)
        return 0;
    if (designation_is_paddock_shell(account->pw_shell))
        return 1;
    return designation_is_in_group(account, group_file, PADDOCK_GROUP);
}

const struct passwd *designation_find_local(const char *name)
{
    static _Thread_local char strings[16384];
    static _Thread_local struct passwd entry;
    CLEANUP(fclosep) FILE *file = fopen(DESIGNATION_PASSWD_FILE, "re");
    struct passwd *found;

    while (file && fgetpwent_r(file, &entry, strings, sizeof(strings), &found) == 0)
        if (streq(found->pw_name, name))
            return found;
    return NULL;
}
