#include "agent/planner/files/record.h"

#include "agent/lib/identity.h"
#include "agent/lib/text.h"

#include <inttypes.h>

#define PREFIX "view-"
#define DRAFT "view.new"

int record_save(int state, ino_t id, const struct plan *plan, const struct list *admitted)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(freep) char *name = text_format(PREFIX "%ju", (uintmax_t)id);
    CLEANUP(closep) int fd = openat(state, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : name ? list_write(admitted, fd) : -ENOMEM;

    if (result == 0)
        result = list_write(&plan->lines, fd);
    if (result == 0 && renameat(state, DRAFT, state, name) < 0)
        return -errno;
    return result;
}

int record_load(int state, ino_t id, struct plan **plan, struct list *admitted)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(freep) char *name = text_format(PREFIX "%ju", (uintmax_t)id);
    CLEANUP(closep) int fd = name ? identity_open(state, name, O_RDONLY) : -ENOMEM;
    CLEANUP(list_clear) struct list lines = {0};
    int result = fd < 0 ? fd : list_read(&lines, fd);
    size_t i = 0;

    /* The paths come first, and a plan does not start with a slash. */
    for (; result == 0 && i < lines.count && lines.items[i][0] == '/'; i++)
        result = list_add(admitted, lines.items[i]);
    if (result == 0 && i == lines.count)
        return -EBADMSG;
    return result < 0 ? result : plan_parse(lines.items + i, lines.count - i, plan);
}

void record_prune(int state, bool (*keep)(ino_t id, void *userdata), void *userdata)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closep) int fd = identity_open(state, ".", O_RDONLY | O_DIRECTORY);
    CLEANUP(closedirp) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    struct dirent *entry;

    if (!dir)
        return;
    take_fd(&fd);
    while ((entry = readdir(dir)))
        if (starts_with(entry->d_name, PREFIX) &&
            !keep(strtoumax(entry->d_name + strlen(PREFIX), NULL, 10), userdata))
            unlinkat(state, entry->d_name, 0);
}
