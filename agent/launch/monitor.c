/* paddock-monitor: see launch.h. */
#include "agent/base/paths.h"
#include "agent/base/process.h"
#include "agent/launch/start.h"
#include "agent/wire/call.h"
#include "agent/wire/join.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

/* No message of a running command is longer. */
#define MESSAGE_MAX 1024

struct monitor {
    int client; /* -1 once the shell is gone */
    int signals;
    int terminal;
    pid_t command; /* and its process group */
    int relayed;   /* the last signal that went to the command alone */
    struct wire_message incoming;
};

static int await_message(int client, enum wire_type type, struct wire_message *message)
{
    struct pollfd input = {.fd = client, .events = POLLIN};
    int result;

    while ((result = wire_receive(client, message, MESSAGE_MAX)) == -EAGAIN)
        if (poll(&input, 1, CALL_PATIENCE_SECONDS * 1000) == 0)
            return -ETIMEDOUT;
    return result == 0 && message->header.type != type ? -EBADMSG : result;
}

/* Made inside, so that it has a name there. The shell sets its modes before the command starts. */
static int open_terminal(int client, uid_t owner)
{
    CLEANUP(wire_clear) struct wire_message offer = WIRE_MESSAGE(WIRE_PTY), reply = {0};
    CLEANUP(closep) int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), terminal = -1;
    int result;

    if (master < 0 || unlockpt(master) < 0 ||
        (terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        fchown(terminal, owner, -1) < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0)
        return -errno;
    wire_add_fd(&offer, master);
    if ((result = wire_send(client, &offer)) < 0 ||
        (result = await_message(client, WIRE_PTY, &reply)) < 0)
        return result;
    return take_fd(&terminal);
}

static int add_fd(struct start_fds *fds, int source, const char *target)
{
    if (source < 0 || wire_number(target) < 0 || fds->count == COUNT(fds->sources))
        return -EBADMSG;
    fds->sources[fds->count] = source;
    fds->targets[fds->count++] = wire_number(target);
    return 0;
}

static int list_fds(const struct wire_message *start, struct start_fds *fds)
{
    int result = 0;

    WIRE_EACH (number, start, WIRE_NUMBER)
        if (result == 0)
            result = add_fd(fds, fds->count < start->n_fds ? start->fds[fds->count] : -1, number);
    WIRE_EACH (number, start, WIRE_TERMINAL)
        if (result == 0)
            result = add_fd(fds, fds->terminal, number);
    return result;
}

static void start(const struct order *order, struct monitor *monitor)
{
    const struct launch *launch = &order->launch;
    CLEANUP(wire_clear) struct wire_message request = {0};
    struct start_fds fds = {.terminal = -1};
    struct heritage heritage;
    int result;

    if ((result = heritage_read(order, &heritage)) < 0)
        start_fail(launch, "read the caller's cgroup and limits", result);
    if (launch->join && (result = join_namespaces(launch->join)) < 0)
        start_fail(launch, "join the sandbox", result);
    if ((result = await_message(launch->client, WIRE_START, &request)) < 0)
        start_fail(launch, "take the caller's descriptors", result);
    if (wire_get(&request, WIRE_TERMINAL) &&
        (fds.terminal = open_terminal(launch->client, order->peer.uid)) < 0)
        start_fail(launch, "make a terminal", fds.terminal);
    if ((result = list_fds(&request, &fds)) < 0)
        start_fail(launch, "take the caller's descriptors", result);

    monitor->terminal = fds.terminal;
    monitor->command = heritage_fork(&heritage);
    if (monitor->command < 0)
        start_fail(launch, "start the command", -errno);
    if (monitor->command == 0)
        start_command(order, &heritage, &fds);
    setpgid(monitor->command, monitor->command);
    free(heritage.groups);
}

/*
 * A terminal sends these to a whole process group. For the others the shell cannot tell whether
 * the sender meant it alone or its group, so the group follows if the command dies of one.
 */
static void relay(struct monitor *monitor, int number)
{
    bool to_group = number == SIGINT || number == SIGQUIT || number == SIGTSTP ||
                    number == SIGCONT || number == SIGWINCH || number == SIGHUP;

    if (!to_group)
        monitor->relayed = number;
    /* An interactive shell's job can be all that is left of the group. */
    if (!to_group || getpgid(monitor->command) != monitor->command)
        kill(monitor->command, number);
    if (to_group)
        kill(-monitor->command, number);
}

static void hang_up(struct monitor *monitor)
{
    relay(monitor, SIGHUP);
    relay(monitor, SIGCONT);
}

static void hear_shell(struct monitor *monitor)
{
    int result = wire_receive(monitor->client, &monitor->incoming, MESSAGE_MAX);

    if (result == -EAGAIN)
        return;
    if (result == 0 && monitor->incoming.header.type == WIRE_SIGNAL)
        relay(monitor, wire_number(wire_get(&monitor->incoming, WIRE_NUMBER)));
    wire_clear(&monitor->incoming);
    if (result == 0)
        return;
    /* The shell was killed outright. */
    closep(&monitor->client);
    if (monitor->terminal >= 0)
        hang_up(monitor);
    else
        relay(monitor, SIGKILL);
}

static _Noreturn void finish(const struct monitor *monitor, const siginfo_t *end)
{
    int status = 0;

    /* The command is not reaped yet, so its id cannot have gone to another group. */
    if (end->si_code != CLD_EXITED && end->si_status == monitor->relayed)
        kill(-monitor->command, monitor->relayed);
    /* When a session's leader exits, the foreground group is hung up on. Spare the jobs. */
    if (monitor->terminal >= 0)
        tcsetpgrp(monitor->terminal, getpid());
    waitpid(monitor->command, &status, 0);
    wire_send_number(monitor->client, WIRE_EXITED, status);
    _exit(process_exit_code(status));
}

static void hear_signal(struct monitor *monitor)
{
    struct signalfd_siginfo received;
    siginfo_t stop = {0}, end = {0};

    if (read(monitor->signals, &received, sizeof(received)) < 0)
        return;
    if (received.ssi_signo == SIGHUP)
        hang_up(monitor);
    if (waitid(P_PID, monitor->command, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid)
        finish(monitor, &end);
    if (waitid(P_PID, monitor->command, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid)
        wire_send_number(monitor->client, WIRE_STOPPED, stop.si_status);
}

/* The terminal is the account's to signal through, so nothing but SIGKILL may end the monitor. */
static int catch_signals(void)
{
    sigset_t set;

    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGHUP);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

int main(void)
{
    struct monitor monitor = {0};
    struct order order = {0};

    process_close_others(ORDER_CHANNEL_FD + 1, NULL, 0);
    if (fcntl(ORDER_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0 || setsid() < 0 ||
        (monitor.signals = catch_signals()) < 0 || order_receive(&order) < 0)
        _exit(PADDOCK_EXIT_REFUSED);
    start(&order, &monitor);
    monitor.client = take_fd(&order.command.fds[ORDER_CLIENT]);
    order_done(&order);
    process_close_others(ORDER_CHANNEL_FD,
                         (int[]){monitor.client, monitor.signals, monitor.terminal}, 3);

    for (;;) {
        struct pollfd inputs[] = {{monitor.signals, POLLIN}, {monitor.client, POLLIN}};

        if (poll(inputs, COUNT(inputs), -1) > 0 && inputs[0].revents)
            hear_signal(&monitor);
        if (inputs[1].revents)
            hear_shell(&monitor);
    }
}
