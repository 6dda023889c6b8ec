#include "agent/inspect/proc.h"

#include "agent/inspect/holder.h"
#include "agent/lib/identity.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define PATH_SIZE 64

static struct wire_message borrowed;
static pid_t borrowed_of;

static const char *path_of(pid_t pid, const char *name, char path[PATH_SIZE])
{
    snprintf(path, PATH_SIZE, "/proc/%d/%s", pid, name);
    return path;
}

void proc_forget(void)
{
    wire_clear(&borrowed);
    borrowed_of = 0;
}

/* The kernel would then only refuse again. */
static bool has_borrowed(pid_t pid)
{
    return pid == borrowed_of && borrowed.n_fds > 0;
}

/* Gives a descriptor that stays in `borrowed`. */
static int borrow(pid_t pid, const char *name)
{
    size_t index = 0;

    if (borrowed_of != pid)
        holder_ask_number(HOLD_OPEN, HOLD_PROCESS, borrowed_of = pid, &borrowed);
    WIRE_EACH (entry, &borrowed, HOLD_NAME) {
        if (streq(entry, name))
            return borrowed.fds[index];
        index++;
    }
    return -EPERM;
}

static int borrow_copy(pid_t pid, const char *name)
{
    int fd = borrow(pid, name);

    return fd < 0 ? fd : (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0 ? -errno : fd;
}

int proc_open(pid_t pid, const char *name, int flags)
{
    char path[PATH_SIZE];
    int fd = has_borrowed(pid) ? -1 : open(path_of(pid, name, path), flags | O_CLOEXEC);

    return fd < 0 ? borrow_copy(pid, name) : fd;
}

/* Yama would refuse, and put a line into the kernel's log for each try. */
int proc_open_memory(pid_t pid)
{
    static char scope[8];

    if (!*scope &&
        process_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof(scope)) <= 0)
        *scope = '0';
    return *scope == '0' ? proc_open(pid, "mem", O_RDONLY) : borrow_copy(pid, "mem");
}

int proc_read(pid_t pid, const char *name, char *text, size_t size)
{
    CLEANUP(closep) int fd = proc_open(pid, name, O_RDONLY);
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);

    if (length < 0)
        return fd < 0 ? fd : -errno;
    text[length] = '\0';
    return 0;
}

/* A status file costs far more. Older kernels need it, and so does any thread but the first. */
int proc_family(pid_t thread, pid_t *process, pid_t *parent, uid_t *uid)
{
    CLEANUP(closep) int fd = (int)syscall(SYS_pidfd_open, thread, 0);
    struct proc_info info = {0};
    char status[PROC_STATUS_SIZE];
    int result;

    if (fd < 0 && errno == ESRCH)
        return -ESRCH;
    if (fd < 0 || ioctl(fd, PROC_GET_INFO, &info) < 0) {
        if ((result = proc_read(thread, "status", status, sizeof(status))) < 0)
            return result;
        info.process = process_field(status, "Tgid", 10, 0);
        info.parent = process_field(status, "PPid", 10, 0);
        info.uid = process_field(status, "Uid", 10, 0);
    }
    *process = (pid_t)info.process;
    *parent = (pid_t)info.parent;
    *uid = info.uid;
    return 0;
}

ino_t proc_namespace(pid_t pid, const char *name)
{
    char path[PATH_SIZE];
    struct stat status;

    return (!has_borrowed(pid) && stat(path_of(pid, name, path), &status) == 0) ||
                   fstat(borrow(pid, name), &status) == 0
               ? status.st_ino
               : 0;
}

static char *read_link(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof(target));

    return length < 0 ? NULL : must(strndup(target, length));
}

char *proc_own_link(int fd)
{
    return fd < 0 ? NULL : read_link(identity_fd_path(fd).text);
}

char *proc_link(pid_t pid, const char *name)
{
    char path[PATH_SIZE], *target = has_borrowed(pid) ? NULL : read_link(path_of(pid, name, path));

    return target ? target : proc_own_link(borrow(pid, name));
}

char *proc_descriptor_link(pid_t pid, int fd)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(HOLD_DESCRIPTOR), answer = {0};
    char path[PATH_SIZE], *target;

    if (fd == AT_FDCWD)
        return proc_link(pid, "cwd");
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
    if ((target = read_link(path)))
        return target;
    wire_add_number(&request, HOLD_PROCESS, pid);
    wire_add_number(&request, HOLD_NUMBER, fd);
    return holder_ask(&request, &answer) < 0 ? NULL : copy_text(wire_get(&answer, HOLD_NAME));
}
