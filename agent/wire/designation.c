#include "agent/wire/designation.h"

#include "agent/base/cleanup.h"
#include "agent/base/paths.h"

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

static int search(FILE *file, size_t size, const struct passwd *account)
{
    CLEANUP(freep) char *buffer = malloc(size);
    struct group entry, *group;
    int error;

    if (!buffer)
        return -ENOMEM;
    rewind(file);
    while ((error = fgetgrent_r(file, &entry, buffer, size, &group)) == 0)
        if (streq(group->gr_name, PADDOCK_GROUP) && has_member(group, account))
            return 1;
    return error == ENOENT ? 0 : -error;
}

int designation_check(const struct passwd *account, const char *group_file)
{
    CLEANUP(fclosep) FILE *file = NULL;
    int result = -ERANGE;

    if (account->pw_uid == 0)
        return 0;
    if (designation_is_paddock_shell(account->pw_shell))
        return 1;
    file = fopen(group_file, "re");
    if (!file)
        return errno == ENOENT ? 0 : -errno;
    for (size_t size = 4096; result == -ERANGE && size <= GROUP_LINE_MAX; size *= 4)
        result = search(file, size, account);
    return result;
}
