#include "agent/views/networks.h"

#include "agent/base/process.h"
#include "agent/sandbox/init.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#define FULL_LOOK_MS 1000
#define NEW_PIDS_MAX 256

struct entry_path {
    char text[32];
};

static struct entry_path entry_of(pid_t pid, const char *name)
{
    struct entry_path path;

    snprintf(path.text, sizeof(path.text), "%d/%s", pid, name);
    return path;
}

static bool is_of_a_sandbox(int proc, pid_t pid, uid_t account)
{
    char program[sizeof(INIT_PROGRAM)] = "";
    struct stat process;

    return (fstatat(proc, entry_of(pid, "").text, &process, 0) == 0 && process.st_uid == account) ||
           (readlinkat(proc, entry_of(pid, "exe").text, program, sizeof(program) - 1) > 0 &&
            streq(program, INIT_PROGRAM));
}

static int look_at(struct networks *networks, int proc, pid_t pid, ino_t own, uid_t account)
{
    struct network *network = networks->all, *all;
    struct stat namespace;

    if (fstatat(proc, entry_of(pid, "ns/net").text, &namespace, 0) < 0 || namespace.st_ino == own)
        return 0;
    while (network != networks->all + networks->count && network->id != namespace.st_ino)
        network++;
    if (network == networks->all + networks->count) {
        if (!(all = reallocarray(networks->all, networks->count + 1, sizeof(*all))))
            return -ENOMEM;
        networks->all = all;
        network = &all[networks->count++];
        *network = (struct network){namespace.st_ino, pid};
    }
    network->sandbox = network->sandbox || is_of_a_sandbox(proc, pid, account);
    return 0;
}

static int look_at_all(struct networks *networks, int proc, ino_t own, uid_t account)
{
    CLEANUP(closep) int fd = openat(proc, ".", O_RDONLY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *list = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *entry;
    int result = 0;

    if (!list)
        return -errno;
    take_fd(&fd);
    networks->count = 0;
    while (result == 0 && (entry = readdir(list)))
        if (*entry->d_name >= '1' && *entry->d_name <= '9')
            result = look_at(networks, proc, (pid_t)strtol(entry->d_name, NULL, 10), own, account);
    return result;
}

int networks_update(struct networks *networks, int proc, uid_t account)
{
    pid_t seen = networks->last_pid;
    struct timespec clock;
    struct stat own;
    char load[128];
    long long now;
    int result = (int)process_read(proc, "loadavg", load, sizeof(load));

    if (result < 0 || fstatat(proc, "self/ns/net", &own, 0) < 0)
        return result < 0 ? result : -errno;
    networks->last_pid = strrchr(load, ' ') ? (pid_t)strtol(strrchr(load, ' '), NULL, 10) : 0;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    now = clock.tv_sec * 1000LL + clock.tv_nsec / 1000000;
    if (now >= networks->due_at || networks->last_pid < seen ||
        networks->last_pid - seen > NEW_PIDS_MAX) {
        result = look_at_all(networks, proc, own.st_ino, account);
        networks->due_at = result < 0 ? 0 : now + FULL_LOOK_MS;
        return result;
    }
    for (result = 0; result == 0 && seen < networks->last_pid;)
        result = look_at(networks, proc, ++seen, own.st_ino, account);
    return result;
}

int networks_socket(const struct network *network, int proc, int family, int type, int protocol)
{
    CLEANUP(closep) int own = openat(proc, "self/ns/net", O_RDONLY | O_CLOEXEC), other = -1;
    struct stat namespace;
    int fd;

    other = openat(proc, entry_of(network->member, "ns/net").text, O_RDONLY | O_CLOEXEC);
    if (other < 0 || fstat(other, &namespace) < 0 || namespace.st_ino != network->id)
        return -ESRCH;
    if (own < 0 || setns(other, CLONE_NEWNET) < 0)
        return -errno;
    fd = socket(family, type, protocol);
    fd = fd < 0 ? -errno : fd;
    if (setns(own, CLONE_NEWNET) < 0)
        abort();
    return fd;
}

void networks_clear(struct networks *networks)
{
    free(networks->all);
    *networks = (struct networks){0};
}
