#include "agent/root/mounts/id_map.h"

#include "agent/lib/identity.h"
#include "agent/lib/text.h"

#include <sched.h>
#include <stdint.h>
#include <sys/wait.h>

/* The kernel's limits on a map. */
#define LINES_MAX 340
#define TEXT_MAX 4095

void gid_set_add(struct gid_set *set, gid_t gid)
{
    size_t at = set->count;

    while (at > 0 && set->all[at - 1] >= gid)
        if (set->all[--at] == gid)
            return;
    set->all = grow(set->all, set->count, sizeof(gid));
    memmove(set->all + at + 1, set->all + at, (set->count++ - at) * sizeof(gid));
    set->all[at] = gid;
}

char *id_map_lines(const struct gid_set *set)
{
    for (uint64_t reach = 1;; reach *= 2) {
        CLEANUP(freep) char *text = NULL;
        size_t size = 0, lines = 0;
        FILE *out = must(open_memstream(&text, &size));

        for (size_t first = 0, last = 0; first < set->count; first = ++last, lines++) {
            while (last + 1 < set->count && set->all[last + 1] - set->all[last] <= reach)
                last++;
            fprintf(out, "%u %u %u\n", set->all[first], set->all[first],
                    set->all[last] - set->all[first] + 1);
        }
        fclose(out);
        if (lines <= LINES_MAX && size <= TEXT_MAX)
            return take_ptr(&text);
    }
}

static int write_map(int process, const char *name, const char *lines)
{
    CLEANUP(closep) int fd = openat(process, name, O_WRONLY | O_CLOEXEC);

    return fd < 0 || write(fd, lines, strlen(lines)) < 0 ? -errno : 0;
}

static int end_at_once(void *unused)
{
    return 0;
}

/* A process keeps its user namespace until it is reaped. With no exit signal, it waits for that. */
int id_map_open(const char *lines)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    static _Alignas(16) char stack[16384];
    pid_t pid =
        clone(end_at_once, stack + sizeof(stack), CLONE_NEWUSER | CLONE_VM | CLONE_VFORK, NULL);
    int result = pid < 0 ? -errno : 0;

    if (result == 0) {
        CLEANUP(freep) char *path = text_format("/proc/%d", pid);
        CLEANUP(closep) int process = open(path, O_PATH | O_CLOEXEC);

        if ((result = write_map(process, "uid_map", "0 0 4294967295\n")) == 0 &&
            (result = write_map(process, "gid_map", lines)) == 0 &&
            (result = openat(process, "ns/user", O_RDONLY | O_CLOEXEC)) < 0)
            result = -errno;
        waitpid(pid, NULL, __WALL);
    }
    return result == -EPERM || result == -ENOSPC || result == -EINVAL || result == -EACCES
               ? -EOPNOTSUPP
               : result;
}
