#include "agent/root/base/census.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

bool census_includes(const struct base *base, int directory)
{
    CLEANUP(closep) int namespace = openat(directory, "ns/pid", O_RDONLY | O_CLOEXEC);
    struct stat identity;

    while (namespace >= 0 && fstat(namespace, &identity) == 0) {
        CLEANUP(closep) int child = take_fd(&namespace);

        if (identity.st_ino == base->pid_namespace)
            return true;
        namespace = ioctl(child, NS_GET_PARENT);
    }
    return false;
}

/* A process whose first thread has ended shows its namespaces only through the others. */
static int open_live_thread(int process, struct stat *mounts)
{
    CLEANUP(closedirp) DIR *threads = NULL;
    const struct dirent *entry;
    int fd = openat(process, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 || !(threads = fdopendir(fd))) {
        closep(&fd);
        return -1;
    }
    while ((entry = readdir(threads))) {
        CLEANUP(closep) int thread = openat(fd, entry->d_name, O_RDONLY | O_CLOEXEC);

        if (thread >= 0 && fstatat(thread, "ns/mnt", mounts, 0) == 0)
            return take_fd(&thread);
    }
    return -1;
}

int census_take(const struct base *base, unsigned flags, census_visit_fn *visit, void *data)
{
    bool host = (flags & CENSUS_HOST_IDS) || base->host_proc;
    int proc = openat(base->root, host ? "/proc" : "proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *list = proc < 0 ? NULL : fdopendir(proc);
    const struct dirent *entry;
    int result = 0;

    if (!list) {
        closep(&proc);
        return -errno;
    }
    while (result >= 0 && (entry = readdir(list))) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        CLEANUP(closep) int directory = -1, other = -1;
        struct stat mounts;
        char path[32];
        int thread;

        if (pid <= 0 || pid == (host ? base->pid : 1))
            continue;
        snprintf(path, sizeof(path), "%d/ns/mnt", pid);
        if ((flags & CENSUS_NO_FOLDERS) && !host && fstatat(proc, path, &mounts, 0) == 0) {
            result = visit(&(struct census_process){-1, -1, pid, mounts.st_ino}, data);
            continue;
        }
        thread = directory = openat(proc, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (directory < 0 && errno != ENOENT && errno != ESRCH)
            return -errno;
        if (directory >= 0 && fstatat(directory, "ns/mnt", &mounts, 0) < 0) {
            other = open_live_thread(directory, &mounts);
            thread = other;
        }
        if (thread >= 0 && (!host || census_includes(base, thread)))
            result = visit(&(struct census_process){directory, thread, pid, mounts.st_ino}, data);
    }
    return result;
}

static int count_one(const struct census_process *process, void *count)
{
    return ++*(int *)count;
}

int census_count(const struct base *base)
{
    int count = 0, result = census_take(base, CENSUS_NO_FOLDERS, count_one, &count);

    return result < 0 ? result : count;
}
