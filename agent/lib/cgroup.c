#include "agent/lib/cgroup.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"

#include <fcntl.h>

const char *cgroup_root(void)
{
    return access(CGROUP_ROOT "/cgroup.procs", F_OK) == 0 ? CGROUP_ROOT : CGROUP_ROOT "/unified";
}

/* What follows the label at the start of a line, or NULL. */
static const char *read_line(const char *path, const char *label, char *text, size_t size)
{
    CLEANUP(freep) char *start = text_format("\n%s", label);
    const char *found;

    *text = '\n';
    if (process_read(AT_FDCWD, path, text + 1, size - 1) < 0 || !(found = strstr(text, start)))
        return NULL;
    return found + strlen(start);
}

char *cgroup_of(pid_t pid)
{
    CLEANUP(freep) char *path = text_format("/proc/%d/cgroup", pid);
    char text[16384];
    const char *name = read_line(path, "0::", text, sizeof(text));

    return name ? text_format("%s%.*s", cgroup_root(), (int)strcspn(name, "\n"), name) : NULL;
}

int cgroup_write(const char *group, const char *file, const char *text)
{
    CLEANUP(freep) char *path = path_join(group, file);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

int cgroup_move(const char *group, pid_t pid)
{
    CLEANUP(freep) char *number = text_format("%d", pid);

    return cgroup_write(group, "cgroup.procs", number);
}

int64_t cgroup_number(const char *group, const char *file, const char *label)
{
    CLEANUP(freep) char *path = path_join(group, file);
    char text[1024];
    const char *value = read_line(path, label, text, sizeof(text));

    return !value ? -1 : starts_with(value, "max") ? INT64_MAX : strtoll(value, NULL, 10);
}
