#include "agent/base/process.h"

#include "agent/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

ssize_t process_read(int directory, const char *name, char *buffer, size_t size)
{
    CLEANUP(closep) int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);

    if (length < 0)
        return -errno;
    buffer[length] = '\0';
    return length;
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

int process_limit_capabilities(unsigned kept)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{kept, kept}};

    return syscall(SYS_capset, &header, sets) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ? -errno : 0;
}

_Noreturn void process_exit_unstarted(const char *program)
{
    int error = errno;
    const char *name = text_escape(program);

    dprintf(STDERR_FILENO, "paddock: %s: %s\n", name ? name : "exec", strerror(error));
    _exit(error == ENOENT ? 127 : 126);
}
