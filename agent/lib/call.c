#include "agent/lib/call.h"

#include "agent/lib/audit/events.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

static int set_patience(int fd, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};

    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0)
        return -errno;
    return 0;
}

int call_connect(int fd, const char *path, int seconds)
{
    struct sockaddr_un address = {AF_UNIX};
    int result = set_patience(fd, seconds);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (result == 0 && TEMP_FAILURE_RETRY(connect(fd, (void *)&address, sizeof(address))) < 0)
        return -errno;
    return result;
}

/* blockUnixSockets forbids socket() but not socketpair(): mail one end of a pair to the daemon. */
static int connect_by_relay(int seconds)
{
    CLEANUP(wire_clear) struct wire_message envelope = WIRE_MESSAGE(0);
    CLEANUP(closep) int near = -1, far = -1, sender = -1;
    int pair[2], result;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    near = pair[0];
    far = pair[1];
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    sender = pair[0];
    close(pair[1]);
    wire_add_fd(&envelope, far);
    if ((result = call_connect(sender, PADDOCK_RELAY_SOCKET, seconds)) < 0 ||
        (result = wire_send(sender, &envelope)) < 0 || (result = set_patience(near, seconds)) < 0)
        return result;
    return take_fd(&near);
}

/* Never 0, 1 or 2, which a caller may have closed and which belong to the command. */
int call_reach_daemon(int seconds)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int result;

    if (fd >= 0)
        result = call_connect(fd, PADDOCK_SOCKET, seconds);
    else
        result = errno == EPERM ? (fd = connect_by_relay(seconds)) : -errno;
    if (result < 0)
        return result;
    result = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    return result < 0 ? -errno : result;
}

/* A notice with a NUMBER asks for that many more seconds. */
static int await_answer(int fd, struct wire_message *answer, call_notice_fn *notice, void *data)
{
    int result;

    while ((result = wire_receive(fd, answer, WIRE_LENGTH_MAX)) == 0 &&
           answer->header.type == WIRE_NOTICE) {
        int seconds = wire_number(wire_get(answer, WIRE_NUMBER));

        if (notice && wire_get(answer, WIRE_TEXT))
            notice(wire_get(answer, WIRE_TEXT), data);
        if (seconds > 0)
            set_patience(fd, seconds);
        wire_clear(answer);
    }
    return result == -EAGAIN ? -ETIMEDOUT : result;
}

static int name_task(int fd, const struct wire_message *request)
{
    CLEANUP(wire_clear) struct wire_message first = WIRE_MESSAGE(WIRE_TO_TASK);

    first.header.account = request->header.account;
    wire_copy(&first, request, WIRE_TASK_NAME);
    wire_add(&first, WIRE_NUMBER, request->header.type == WIRE_TASK_PREPARE ? "1" : NULL);
    return wire_get(request, WIRE_TASK_NAME) ? wire_send(fd, &first) : 0;
}

/* Takes the connection, which may be an error. */
int call_over(int connection, struct wire_message *request, struct wire_message *answer,
              call_notice_fn *notice, void *data)
{
    CLEANUP(closep) int fd = connection;
    int result = fd < 0 ? fd : name_task(fd, request);

    if (result == 0)
        result = wire_send(fd, request);

    /* A daemon that refuses a request unread has still left its reason. */
    if (fd >= 0 && (result == 0 || result == -EPIPE || result == -ECONNRESET))
        result = await_answer(fd, answer, notice, data);
    if (result == 0)
        result = set_patience(fd, 0);
    if (result < 0)
        return result == -EAGAIN ? -ETIMEDOUT : result;
    return take_fd(&fd);
}

char *call_failure(int error)
{
    return text_format("no answer from the daemon, paddockd, on " PADDOCK_SOCKET
                       " (%s); ask an administrator to start paddockd.service",
                       strerror(-error));
}

static bool send_datagram(const char *path, const char *text)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    return fd >= 0 && call_connect(fd, path, 0) == 0 && send(fd, text, strlen(text), 0) >= 0;
}

/* The shell is static and so has no libsystemd. Inside a sandbox only syslog can be reached. */
void call_record_refusal(const char *account, const char *reason)
{
    CLEANUP(freep) char *who = text_escape(account), *why = text_escape(reason);
    CLEANUP(freep) char *record = NULL, *line = NULL;

    record = text_format("MESSAGE=%s: refused: %s\nMESSAGE_ID=" AUDIT_REFUSED_ID "\nPRIORITY=4\n"
                         "SYSLOG_IDENTIFIER=paddock\nPADDOCK_EVENT=refused\n"
                         "PADDOCK_ACCOUNT=%s\nPADDOCK_REASON=%s\n",
                         who, why, who, why);
    line = text_format("<84>paddock: %s: refused: %s", who, why);
    if (!send_datagram("/run/systemd/journal/socket", record))
        send_datagram("/dev/log", line);
}
