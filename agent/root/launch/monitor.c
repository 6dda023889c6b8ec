/*
 * paddock-monitor: see launch.h.
 *
 * As "paddock-monitor lead CHANNEL TERMINAL SERVICE" it does the same for a child that it has
 * already: su, runuser or sudo, on a terminal of the sandbox's. See pam_module/terminal.h.
 */
#include "agent/lib/allowlist.h"
#include "agent/lib/call.h"
#include "agent/lib/join.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/supervise.h"
#include "agent/root/launch/start.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/ioctl.h>

static int await_message(int client, enum wire_type type, struct wire_message *message)
{
    struct pollfd input = {.fd = client, .events = POLLIN};
    int result;

    while ((result = wire_receive(client, message, SUPERVISE_MESSAGE_MAX)) == -EAGAIN)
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
    struct caller_context caller_context;
    int result;

    if ((result = caller_context_read(order, &caller_context)) < 0)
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
    monitor->command = caller_context_fork(&caller_context);
    if (monitor->command < 0)
        start_fail(launch, "start the command", -errno);
    if (monitor->command == 0)
        start_command(order, &caller_context, &fds);
    setpgid(monitor->command, monitor->command);
    wire_send_text(launch->client, WIRE_START, NULL);
    free(caller_context.groups);
}

/* All that supervise() calls. The capability is for signals to the account's processes. */
static int confine(void)
{
    static const int calls[] = {
        SYS_ppoll,       SYS_read,    SYS_recvmsg, SYS_sendmsg,     SYS_close,
        SYS_close_range, SYS_fcntl,   SYS_waitid,  SYS_wait4,       SYS_kill,
        SYS_getpid,      SYS_getpgid, SYS_ioctl,   SYS_brk,
#ifdef SYS_socketcall
        SYS_socketcall,
#endif
#ifdef __SANITIZE_ADDRESS__
        SYS_mmap,        SYS_munmap,  SYS_madvise, SYS_sigaltstack, SYS_write,
#endif
    };
    int result = process_limit_capabilities(1U << CAP_KILL);

    return result < 0 ? result : allowlist_load(calls, COUNT(calls));
}

static void serve_order(struct monitor *monitor)
{
    struct order order = {0};

    process_close_others(ORDER_CHANNEL_FD + 1, &monitor->signals, 1);
    if (fcntl(ORDER_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0 || setsid() < 0 ||
        order_receive(&order) < 0)
        _exit(PADDOCK_EXIT_REFUSED);
    start(&order, monitor);
    monitor->client = take_fd(&order.command.fds[ORDER_CLIENT]);
    order_done(&order);
}

int main(int argc, char **argv)
{
    struct monitor monitor = {.signals = supervise_catch_signals()};

    if (argc == 5 && streq(argv[1], "lead")) {
        monitor.client = wire_number(argv[2]);
        monitor.terminal = wire_number(argv[3]);
        monitor.command = wire_number(argv[4]);
        /* The service may have ended already. */
        raise(SIGCHLD);
    } else if (monitor.signals >= 0) {
        serve_order(&monitor);
    }
    if (monitor.command > 0 && monitor.signals >= 0 && confine() == 0)
        supervise(&monitor);
    if (monitor.command > 0)
        kill(monitor.command, SIGKILL);
    _exit(PADDOCK_EXIT_REFUSED);
}
