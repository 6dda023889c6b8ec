#include "agent/inspect/watcher_policy.h"

#include "agent/inspect/holder.h"
#include "agent/lib/guard.h"
#include "agent/lib/paths.h"

static int open_file(const char *path, bool is_folder, char **error)
{
    int fd = is_folder ? guard_open_folder(path, 0, error) : guard_open(path, 0, error);
    int lent = fd == -EACCES ? holder_read(path) : -1;

    if (lent >= 0)
        free(take_ptr(error));
    return lent >= 0 ? lent : fd;
}

static void name_tree(char *name, size_t size)
{
    ssize_t length = readlink(PADDOCK_POLICY_DIR "/" POLICY_TREE_LINK, name, size - 1);

    name[length > 0 ? length : 0] = '\0';
}

int watcher_load_policy(struct policy **policy, char **error)
{
    return policy_load_through(&(struct policy_opener){open_file, name_tree}, policy, error);
}
