#include "agent/root/mounts/socket_file.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/identity.h"
#include "agent/root/mounts/scan.h"

#include <limits.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* <linux/un.h> cannot be included beside the C library's headers. */
#define OPEN_SOCKET_FILE SIOCPROTOPRIVATE
#define KERNEL_MINOR_BITS 20

struct search {
    struct bound_socket *sockets;
    size_t count, n_wanted;
    const struct mount_table *mounts;
    int proc;
    pid_t pid; /* the one that is being searched */
};

int socket_file_compare(const void *a, const void *b)
{
    const struct bound_socket *left = a, *right = b;

    return (left->id > right->id) - (left->id < right->id);
}

/* The device is left out, since btrfs and overlayfs show another than the kernel counts with. */
bool socket_file_is_at(const struct bound_socket *socket, const char *path)
{
    struct stat file;

    return path && fstatat(AT_FDCWD, path, &file, AT_NO_AUTOMOUNT) == 0 && S_ISSOCK(file.st_mode) &&
           (uint32_t)file.st_ino == socket->inode;
}

/* A path that root cannot follow, as on NFS, may still be right. */
static bool take_path(struct bound_socket *socket, int file)
{
    char path[PATH_MAX] = "";

    if (file < 0 || readlink(identity_fd_path(file).text, path, sizeof(path) - 1) <= 0)
        return false;
    socket->found = socket_file_is_at(socket, path);
    if (socket->found || errno == EACCES) {
        free(socket->path);
        socket->path = strdup(path);
    }
    return socket->found;
}

/* A container has its own name for a folder of the host's. A file handle gives the host's. */
static void translate(struct bound_socket *socket, int file, const struct mount_table *mounts)
{
    union {
        struct file_handle header;
        char bytes[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } handle = {{MAX_HANDLE_SZ}};
    char device[24];
    int unused;

    snprintf(device, sizeof(device), "%u:%u", socket->device >> KERNEL_MINOR_BITS,
             socket->device & ((1U << KERNEL_MINOR_BITS) - 1));
    if (name_to_handle_at(file, "", &handle.header, &unused, AT_EMPTY_PATH) < 0)
        return;
    MOUNT_TABLE_EACH (entry, mounts) {
        CLEANUP(closep) int top = -1, same = -1;

        if (!streq(entry->device, device))
            continue;
        top = open(entry->point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        same = top < 0 ? -1 : open_by_handle_at(top, &handle.header, O_PATH | O_CLOEXEC);
        if (take_path(socket, same))
            return;
    }
}

static void ask(struct search *search, struct bound_socket *socket, pid_t pid, int number)
{
    CLEANUP(closep) int process = (int)syscall(SYS_pidfd_open, pid, 0);
    CLEANUP(closep) int copy = (int)syscall(SYS_pidfd_getfd, process, number, 0), file = -1;
    struct stat status;

    /* By now the number may stand for something to which this request means anything. */
    if (copy < 0 || fstat(copy, &status) < 0 || !S_ISSOCK(status.st_mode) ||
        status.st_ino != socket->id || (file = ioctl(copy, OPEN_SOCKET_FILE)) < 0)
        return;
    if (!take_path(socket, file))
        translate(socket, file, search->mounts);
    socket->wanted = false;
    search->n_wanted--;
}

static int search_descriptor(int number, void *data)
{
    struct search *search = data;
    struct bound_socket key, *socket;
    char path[48], link[32] = "";

    snprintf(path, sizeof(path), "%d/fd/%d", search->pid, number);
    if (readlinkat(search->proc, path, link, sizeof(link) - 1) < 0 ||
        !starts_with(link, "socket:["))
        return 0;
    key.id = strtoul(link + strlen("socket:["), NULL, 10);
    socket = bsearch(&key, search->sockets, search->count, sizeof(key), socket_file_compare);
    if (socket && socket->wanted)
        ask(search, socket, search->pid, number);
    return 0;
}

static int search_process(pid_t pid, void *data)
{
    struct search *search = data;

    search->pid = pid;
    scan_numbers(search->proc, scan_path(pid, "fd").text, search_descriptor, search);
    return search->n_wanted > 0 ? 0 : -ECANCELED;
}

void socket_file_find(struct bound_socket *sockets, size_t count, int proc,
                      const struct mount_table *mounts)
{
    struct search search = {sockets, count, 0, mounts, proc};

    for (size_t i = 0; i < count; i++)
        search.n_wanted += sockets[i].wanted;
    if (search.n_wanted > 0)
        scan_numbers(proc, ".", search_process, &search);
}
