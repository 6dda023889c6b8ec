#include "agent/lib/process.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>

#define PF_FORKNOEXEC 0x40
#define ANCESTORS_MAX 32

ssize_t process_read(int directory, const char *name, char *buffer, size_t size)
{
    CLEANUP(closep) int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);

    if (length < 0)
        return -errno;
    buffer[length] = '\0';
    return length;
}

int process_open(pid_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d", pid);
    return open(path, O_PATH | O_CLOEXEC);
}

/* The kernel escapes a newline in a process's name, so the name cannot pose as a field. */
unsigned long long process_field(const char *status, const char *label, int base,
                                 unsigned long long fallback)
{
    char prefix[32];
    const char *found;

    snprintf(prefix, sizeof(prefix), "\n%s:", label);
    found = strstr(status, prefix);
    return found ? strtoull(found + strlen(prefix), NULL, base) : fallback;
}

pid_t process_parent(pid_t pid)
{
    char path[32], status[512];

    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    if (process_read(AT_FDCWD, path, status, sizeof(status)) < 0)
        return 0;
    return (pid_t)process_field(status, "PPid", 10, 0);
}

struct lineage {
    bool is_root, is_paddocks;
    unsigned long long parent, flags, stack;
};

static bool read_lineage(pid_t pid, struct lineage *lineage)
{
    enum {
        PARENT = 4,
        FLAGS = 9,
        STACK = 28
    }; /* as proc(5) numbers the fields of stat */
    unsigned long long fields[STACK + 1] = {0};
    CLEANUP(closep) int folder = process_open(pid);
    char status[512], stat[1024];
    const char *at;

    if (folder < 0 || process_read(folder, "status", status, sizeof(status)) < 0 ||
        process_read(folder, "stat", stat, sizeof(stat)) < 0 || !(at = strrchr(stat, ')')))
        return false;
    for (int i = 3; i <= STACK && (at = strchr(at, ' ')); i++)
        fields[i] = strtoull(++at, NULL, 10);
    if (!(at = strstr(status, "\nUid:\t")) || !(at = strchr(at + strlen("\nUid:\t"), '\t')))
        return false;
    *lineage = (struct lineage){starts_with(at, "\t0\t"), starts_with(status, "Name:\tpaddock"),
                                fields[PARENT], fields[FLAGS], fields[STACK]};
    return true;
}

/*
 * With CLONE_PARENT, any program can give its parent a child that has not called execve. But that
 * child lacks the service's stack address, which is random and which the account cannot read.
 */
bool process_is_fresh_from_service(pid_t pid)
{
    struct lineage first, next;

    if (!read_lineage(pid, &first))
        return false;
    next = first;
    for (int i = 0; !next.is_root; i++)
        if (i == ANCESTORS_MAX || !(next.flags & PF_FORKNOEXEC) ||
            !read_lineage((pid_t)next.parent, &next))
            return false;
    return !next.is_paddocks && next.stack == first.stack;
}

void process_close_others(int first, const int *keep, size_t count)
{
    for (;;) {
        int next = INT_MAX;

        for (size_t i = 0; i < count; i++)
            if (keep[i] >= first && keep[i] < next)
                next = keep[i];
        if (next > first)
            close_range(first, next - 1, 0);
        if (next == INT_MAX)
            return;
        first = next + 1;
    }
}

void process_reset_signals(unsigned long long ignored)
{
    sigset_t none;

    for (int number = 1; number <= 64; number++)
        signal(number, ignored >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

_Noreturn void process_exit_unstarted(const char *program)
{
    int error = errno;
    const char *name = text_escape(program);

    dprintf(STDERR_FILENO, "paddock: %s: %s\n", name ? name : "exec", strerror(error));
    _exit(error == ENOENT ? 127 : 126);
}

uid_t process_login_uid(pid_t pid)
{
    char path[32], text[512];
    uid_t uid = (uid_t)-1;

    snprintf(path, sizeof(path), "/proc/%d/loginuid", pid);
    if (process_read(AT_FDCWD, path, text, sizeof(text)) > 0 &&
        (uid = strtoul(text, NULL, 10)) != (uid_t)-1)
        return uid;
    for (int i = 0; pid > 1 && i < ANCESTORS_MAX; i++) {
        snprintf(path, sizeof(path), "/proc/%d/status", pid);
        if (process_read(AT_FDCWD, path, text, sizeof(text)) < 0)
            break;
        if (process_field(text, "Uid", 10, 0) != 0)
            uid = process_field(text, "Uid", 10, 0);
        pid = (pid_t)process_field(text, "PPid", 10, 0);
    }
    return uid;
}
