#include "pam_module/terminal.h"

#include "agent/lib/message.h"
#include "agent/lib/paths.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <security/pam_modutil.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define RELAY PADDOCK_LIBEXEC_DIR "/paddock-terminal"
#define LEADER PADDOCK_LIBEXEC_DIR "/paddock-monitor"

/* Once the process has split, no caller is left to take an error. */
static _Noreturn void give_up(void)
{
    dprintf(STDERR_FILENO, "paddock: cannot give the command a terminal of its own: %m\n");
    _exit(PADDOCK_EXIT_REFUSED);
}

static void run_helper(const char *program, const char *role, int first, int second, int third)
{
    char numbers[3][16];

    snprintf(numbers[0], sizeof(numbers[0]), "%d", fcntl(first, F_DUPFD, 3));
    snprintf(numbers[1], sizeof(numbers[1]), "%d", fcntl(second, F_DUPFD, 3));
    snprintf(numbers[2], sizeof(numbers[2]), "%d", third);
    execle(program, basename(program), role, numbers[0], numbers[1], numbers[2], NULL,
           (char *[]){NULL});
}

/*
 * A caller other than root stays the real user, so that it can still signal its job. The relay in
 * turn has to pass Ctrl-C and Ctrl-Z on to that job. The kernel lets a descriptor signal its owner
 * with the rights of whoever set that, so the relay gets such a descriptor: see shell/job.h.
 */
static _Noreturn void become_relay(int channel, uid_t uid, gid_t gid)
{
    int bell[2];

    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, bell) == 0 &&
        fcntl(bell[0], F_SETOWN, -getpgrp()) == 0 && setgroups(0, NULL) == 0 &&
        setresgid(gid, gid, gid) == 0 && setresuid(getuid() ? getuid() : uid, uid, uid) == 0)
        run_helper(RELAY, "relay", channel, bell[0], fcntl(bell[1], F_DUPFD, 3));
    give_up();
}

static _Noreturn void become_leader(int channel, int terminal, pid_t service)
{
    run_helper(LEADER, "lead", channel, terminal, service);
    kill(service, SIGKILL);
    give_up();
}

static int open_master(int view)
{
    CLEANUP(closep) int host = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC), master = -1;

    if (host < 0 || setns(view, CLONE_NEWNS) < 0)
        return -errno;
    master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (setns(host, CLONE_NEWNS) < 0 || master < 0)
        return -errno;
    return take_fd(&master);
}

/* The relay sets the terminal's modes before the command starts. */
static int take_terminal(int channel, int master, uid_t account)
{
    CLEANUP(wire_clear) struct wire_message offer = WIRE_MESSAGE(WIRE_PTY), reply = {0};
    int terminal = -1;

    wire_add_fd(&offer, master);
    if (unlockpt(master) < 0 ||
        (terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        fchown(terminal, account, -1) < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0 ||
        wire_send(channel, &offer) < 0 || wire_receive(channel, &reply, 0) < 0)
        give_up();
    return terminal;
}

static void go_on_as_service(int terminal)
{
    sighandler_t on_output = signal(SIGTTOU, SIG_IGN);

    if (setpgid(0, 0) < 0 || (terminal >= 0 && tcsetpgrp(terminal, getpid()) < 0))
        give_up();
    signal(SIGTTOU, on_output);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && dup2(terminal, fd) < 0)
            give_up();
}

int terminal_replace(pam_handle_t *pamh, uid_t account, int view)
{
    CLEANUP(closep) int controlling = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    CLEANUP(closep) int master = -1, terminal = -1, near = -1, far = -1;
    bool passed_on = isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO);
    const struct passwd *user;
    int ends[2];
    pid_t child;

    if (!passed_on && controlling < 0)
        return 0;
    if (!(user = pam_modutil_getpwnam(pamh, PADDOCK_TERMINAL_USER)) || user->pw_uid == 0)
        return -ENOKEY;
    if (passed_on && (master = open_master(view)) < 0)
        return master;
    if (access(RELAY, X_OK) < 0 || access(LEADER, X_OK) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    near = ends[0];
    far = ends[1];
    signal(SIGCHLD, SIG_DFL);
    child = fork();
    if (child < 0)
        return -errno;
    if (child > 0)
        become_relay(near, user->pw_uid, user->pw_gid);

    closep(&near);
    if (setsid() < 0)
        give_up();
    if (passed_on)
        terminal = take_terminal(far, master, account);
    child = fork();
    if (child < 0)
        give_up();
    if (child > 0)
        become_leader(far, terminal, child);
    go_on_as_service(terminal);
    return 0;
}
