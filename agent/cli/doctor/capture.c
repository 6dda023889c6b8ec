#include "agent/cli/doctor/capture.h"

#include "agent/enrollment/enrollment.h"
#include "agent/lib/rate.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

/* Runs in the child, so the account's own permissions count. */
static int enter_home(void *home)
{
    if (chdir(home) == 0)
        return 0;
    dprintf(STDERR_FILENO, "cannot enter %s: %m\n", (char *)home);
    return 127;
}

/* False if the time ran out first. What does not fit is read and dropped. */
static bool read_all(int fd, char *text, size_t size)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + CAPTURE_SECONDS * SECOND;
    struct pollfd input = {.fd = fd, .events = POLLIN};
    size_t length = 0;
    char spill[4096];

    while (clock_now(CLOCK_MONOTONIC) < deadline) {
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
    CLEANUP(freep) char *home = account ? text_format("HOME=%s", account->identity.home) : NULL;
    struct spawn_user user;
    int ends[2];

    *capture = (struct capture){pipe2(ends, O_CLOEXEC) < 0 ? -errno : 0};
    if (capture->status < 0)
        return;

    struct spawn how = {.argv = argv,
                        .environment = (const char *const[]){TOOL_PATH, home, NULL},
                        SPAWN_FDS(SPAWN_NULL, ends[1], ends[1])};
    if (account) {
        user = (struct spawn_user){account->identity.uid, account->identity.gid, account->gids,
                                   (size_t)account->n_gids};
        how.user = &user;
        how.call = enter_home;
        how.data = account->entry.pw_dir;
    }

    pid_t child = spawn(&how);
    close(ends[1]);

    bool timed_out = child > 0 && !read_all(ends[0], capture->text, sizeof(capture->text));
    if (timed_out)
        kill(-child, SIGKILL);
    close(ends[0]);
    capture->status = spawn_wait(child);
    if (timed_out)
        capture->status = -ETIMEDOUT;
}

const char *capture_first_line(struct capture *capture)
{
    capture->text[strcspn(capture->text, "\r\n")] = '\0';
    return capture->status < 0 ? strerror(-capture->status) : capture->text;
}
