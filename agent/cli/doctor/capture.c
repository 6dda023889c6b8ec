#include "agent/cli/doctor/capture.h"

#include "agent/lib/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <time.h>

#define SEARCH_PATH "/usr/sbin:/usr/bin:/sbin:/bin"

/* A session of its own keeps the account away from root's terminal. */
static _Noreturn void become(const char *const *argv, const struct account *account, int output)
{
    int null = open("/dev/null", O_RDONLY);

    if (setsid() < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    process_close_others(STDERR_FILENO + 1, NULL, 0);
    if (clearenv() == 0 && setenv("PATH", SEARCH_PATH, 1) == 0 && chdir("/") == 0 &&
        (!account || (account_take_groups(account) == 0 && setgid(account->identity.gid) == 0 &&
                      setuid(account->identity.uid) == 0 && chdir(account->identity.home) == 0 &&
                      setenv("HOME", account->identity.home, 1) == 0)))
        execvp(argv[0], (char *const *)argv);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], strerror(errno));
    _exit(127);
}

/* False if the time ran out first. What does not fit is read and dropped. */
static bool read_all(int fd, char *text, size_t size)
{
    time_t deadline = time(NULL) + CAPTURE_SECONDS;
    struct pollfd input = {.fd = fd, .events = POLLIN};
    size_t length = 0;
    char spill[4096];

    while (time(NULL) < deadline) {
        size_t room = size - 1 - length;
        ssize_t got;

        if (poll(&input, 1, 1000) <= 0)
            continue;
        got = room ? read(fd, text + length, room) : read(fd, spill, sizeof(spill));
        if (got <= 0)
            return true;
        length += room ? got : 0;
    }
    return false;
}

void capture_run(const char *const *argv, const struct account *account, struct capture *capture)
{
    int ends[2] = {-1, -1}, status = 0;
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

    if (child == 0)
        become(argv, account, ends[1]);
    *capture = (struct capture){child < 0 ? -errno : 0};
    closep(&ends[1]);
    if (child > 0 && !read_all(ends[0], capture->text, sizeof(capture->text))) {
        kill(-child, SIGKILL);
        capture->status = -ETIMEDOUT;
    }
    closep(&ends[0]);
    if (child > 0 && waitpid(child, &status, 0) == child && capture->status == 0)
        capture->status = process_exit_code(status);
}

const char *capture_first_line(struct capture *capture)
{
    capture->text[strcspn(capture->text, "\r\n")] = '\0';
    return capture->status < 0 ? strerror(-capture->status) : capture->text;
}
