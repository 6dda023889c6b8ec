#include "agent/root/broker/eviction.h"
#include "agent/root/base/census.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* A process may hand what it holds to a child while it is looked at. */
#define ROUNDS_MAX 8

struct eviction {
    ino_t view;
    const struct operations *lost;
    int thread; /* of the process that is being looked at */
    int count;
};

/* A folder leads to all below it, with the rights of the mount in which it was opened. */
static bool is_lost(const struct eviction *eviction, int folder, const char *entry)
{
    struct stat link, file;
    char path[PATH_MAX] = "";

    return readlinkat(folder, entry, path, sizeof(path) - 1) > 0 && *path == '/' &&
           fstatat(folder, entry, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstatat(folder, entry, &file, 0) == 0 &&
           (operations_flags_at(eviction->lost, path) &
            ((link.st_mode & S_IWUSR) || S_ISDIR(file.st_mode) ? LOSES_WRITE : LOSES_READ));
}

static bool holds_any_lost(const struct eviction *eviction)
{
    CLEANUP(closedirp) DIR *list = identity_list(eviction->thread, "fd");
    const struct dirent *entry;

    while (list && (entry = readdir(list)))
        if (is_lost(eviction, dirfd(list), entry->d_name))
            return true;
    return is_lost(eviction, eviction->thread, "cwd");
}

static int evict_process(const struct census_process *process, void *data)
{
    struct eviction *eviction = data;

    eviction->thread = process->thread;
    if (process->mounts == eviction->view && (!eviction->lost || holds_any_lost(eviction)))
        eviction->count +=
            syscall(SYS_pidfd_send_signal, process->directory, SIGKILL, NULL, 0) == 0;
    return 0;
}

void sandbox_evict(struct broker *broker, ino_t view, const char *reason,
                   const struct operations *lost)
{
    const struct base *base = broker->sandbox->base;
    struct eviction eviction = {view, lost};
    struct stat host;

    /* Root's half of a login starts its programs in the host's namespace. */
    if (stat("/proc/self/ns/mnt", &host) == 0 && host.st_ino == view)
        return;
    census_take(base, 0, evict_process, &eviction);
    if (eviction.count > 0)
        base_record_kills(identity_name(broker), eviction.count, reason);
    for (unsigned round = 1; round < ROUNDS_MAX && eviction.count > 0; round++) {
        eviction.count = 0;
        census_take(base, 0, evict_process, &eviction);
    }
}
