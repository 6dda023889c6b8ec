#include "agent/cli/task/owners.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <fcntl.h>

/* The folders are called UID.ACCOUNT. */
void owners_list(const char *task, struct list *names)
{
    CLEANUP(closedirp) DIR *folders = opendir(PADDOCK_TASKS_DIR);

    for (const struct dirent *entry; folders && (entry = readdir(folders));) {
        CLEANUP(freep) char *path = text_format("%s/%s", entry->d_name, task);
        char *dot;

        if (strtoul(entry->d_name, &dot, 10) != 0 && *dot == '.' &&
            faccessat(dirfd(folders), path, F_OK, 0) == 0)
            list_add(names, dot + 1);
    }
    list_sort(names);
}
