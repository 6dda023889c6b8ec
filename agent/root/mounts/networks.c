#include "agent/root/mounts/networks.h"

#include "agent/lib/cleanup.h"
#include "agent/root/base/init.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

struct look {
    struct networks *networks;
    int proc;
    ino_t own;
    uid_t account;
};

static bool is_of_a_sandbox(int proc, pid_t pid, uid_t account)
{
    char program[sizeof(INIT_PROGRAM)] = "";
    struct stat process;

    return (fstatat(proc, scan_path(pid, "").text, &process, 0) == 0 &&
            process.st_uid == account) ||
           (readlinkat(proc, scan_path(pid, "exe").text, program, sizeof(program) - 1) > 0 &&
            streq(program, INIT_PROGRAM));
}

static int look_at(pid_t pid, void *data)
{
    const struct look *look = data;
    struct networks *networks = look->networks;
    struct network *network = networks->all, *all;
    struct stat namespace;

    if (fstatat(look->proc, scan_path(pid, "ns/net").text, &namespace, 0) < 0 ||
        namespace.st_ino == look->own)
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
    network->sandbox = network->sandbox || is_of_a_sandbox(look->proc, pid, look->account);
    return 0;
}

static void forget(void *look)
{
    ((struct look *)look)->networks->count = 0;
}

int networks_update(struct networks *networks, int proc, uid_t account)
{
    struct stat own;

    if (fstatat(proc, "self/ns/net", &own, 0) < 0)
        return -errno;
    return scan_processes(&networks->scan, proc, forget, look_at,
                          &(struct look){networks, proc, own.st_ino, account});
}

int networks_socket(const struct network *network, int proc, int family, int type, int protocol)
{
    CLEANUP(closep) int own = openat(proc, "self/ns/net", O_RDONLY | O_CLOEXEC), other = -1;
    struct stat namespace;
    int fd;

    other = openat(proc, scan_path(network->member, "ns/net").text, O_RDONLY | O_CLOEXEC);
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
