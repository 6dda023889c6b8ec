#include "agent/lib/supervise.h"

#include "agent/lib/process.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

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
    int result = wire_receive(monitor->client, &monitor->incoming, SUPERVISE_MESSAGE_MAX);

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
int supervise_catch_signals(void)
{
    sigset_t set;

    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGHUP);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

_Noreturn void supervise(struct monitor *monitor)
{
    process_close_others(STDERR_FILENO + 1,
                         (int[]){monitor->client, monitor->signals, monitor->terminal}, 3);
    for (;;) {
        struct pollfd inputs[] = {{monitor->signals, POLLIN}, {monitor->client, POLLIN}};

        if (ppoll(inputs, COUNT(inputs), NULL, NULL) > 0 && inputs[0].revents)
            hear_signal(monitor);
        if (inputs[1].revents)
            hear_shell(monitor);
    }
}
