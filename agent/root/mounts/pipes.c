#include "agent/root/mounts/pipes.h"

#include "agent/lib/identity.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct look {
    struct list *known;
    int proc;
    uid_t account;
    ino_t own_pids; /* the PID namespace */
    pid_t pid;
};

/* Asks no file server, which might not answer. */
static bool is_host_pipe(const struct look *look, const char *path)
{
    struct statx file;

    return statx(look->proc, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
                 STATX_TYPE | STATX_MODE | STATX_UID, &file) == 0 &&
           S_ISFIFO(file.stx_mode) && file.stx_uid != look->account &&
           (file.stx_mode & (S_IRWXG | S_IRWXO));
}

static int note(const struct look *look, const char *path)
{
    return *path != '/' || list_has(look->known, path) ? 0 : list_add(look->known, path);
}

static int look_at_descriptor(int number, void *data)
{
    const struct look *look = data;
    char entry[48], path[PATH_MAX];
    ssize_t length;

    snprintf(entry, sizeof(entry), "%d/fd/%d", look->pid, number);
    if (!is_host_pipe(look, entry) ||
        (length = readlinkat(look->proc, entry, path, sizeof(path) - 1)) < 0)
        return 0;
    path[length] = '\0';
    return note(look, path);
}

/* A reader has no descriptor until a writer comes. Its path is in its memory. */
static int look_at_call(const struct look *look)
{
    char call[256], name[PATH_MAX], folder[PATH_MAX], entry[48], *rest;
    CLEANUP(freep) char *path = NULL;
    CLEANUP(closep) int memory = -1;
    ssize_t length;
    int from;

    if (process_read(look->proc, scan_path(look->pid, "syscall").text, call, sizeof(call)) < 0 ||
        strtol(call, &rest, 10) != SYS_openat)
        return 0;
    from = (int)strtoul(rest, &rest, 16);
    memory = openat(look->proc, scan_path(look->pid, "mem").text, O_RDONLY | O_CLOEXEC);
    if (memory < 0 ||
        (length = pread(memory, name, sizeof(name) - 1, (off_t)strtoull(rest, NULL, 16))) <= 0)
        return 0;
    name[length] = '\0';
    snprintf(entry, sizeof(entry), "%d/fd/%d", look->pid, from);
    length = *name == '/' ? 0
                          : readlinkat(look->proc,
                                       from == AT_FDCWD ? scan_path(look->pid, "cwd").text : entry,
                                       folder, sizeof(folder));
    if (length < 0)
        return 0;
    if (!(path = text_format("%.*s/%s", (int)length, folder, name + (*name == '/'))))
        return -ENOMEM;
    return is_host_pipe(look, path) ? note(look, path) : 0;
}

/* Sandboxes and the account are passed over: root follows no path of an account's, nor mounts on
 * its say-so. */
static int look_at_process(pid_t pid, void *data)
{
    struct look *look = data;
    struct stat pids, process;

    look->pid = pid;
    if (fstatat(look->proc, scan_path(pid, "ns/pid").text, &pids, 0) < 0 ||
        pids.st_ino != look->own_pids ||
        fstatat(look->proc, scan_path(pid, "").text, &process, 0) < 0 ||
        process.st_uid == look->account)
        return 0;
    if (scan_numbers(look->proc, scan_path(pid, "fd").text, look_at_descriptor, look) == -ENOMEM)
        return -ENOMEM;
    return look_at_call(look);
}

static void forget_removed(void *data)
{
    const struct look *look = data;
    struct list *known = look->known;

    for (size_t i = known->count; i-- > 0;)
        if (!is_host_pipe(look, known->items[i])) {
            free(known->items[i]);
            known->items[i] = known->items[--known->count];
            known->items[known->count] = NULL;
        }
}

int pipes_list(struct pipes *pipes, int proc, uid_t account, struct list *paths)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    struct stat own;
    int result;

    if (fstatat(proc, "self/ns/pid", &own, 0) < 0)
        return -errno;
    result = scan_processes(&pipes->scan, proc, forget_removed, look_at_process,
                            &(struct look){&pipes->known, proc, account, own.st_ino});
    for (size_t i = 0; result == 0 && i < pipes->known.count; i++)
        result = list_add(paths, pipes->known.items[i]);
    list_sort(paths);
    return result;
}
