#include "agent/lib/audit/journal.h"

#include "agent/lib/audit/counter.h"
#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

int journal_connect(void)
{
    static const struct sockaddr_un address = {AF_UNIX, "/run/systemd/journal/socket"};
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    return take_fd(&fd);
}

/* A connected datagram socket polls writable only while the peer's queue has room. */
bool journal_await_room(int fd, uint64_t deadline)
{
    struct pollfd room = {.fd = fd, .events = POLLOUT};
    int ready;

    do {
        uint64_t now = clock_now(CLOCK_MONOTONIC);

        ready = poll(&room, 1, now < deadline ? (int)((deadline - now) / 1000) + 1 : 0);
    } while (ready < 0 && errno == EINTR);
    return ready == 1 && room.revents == POLLOUT;
}

/* What is too large for a datagram goes as a sealed file. */
static int send_as_file(int fd, const struct iovec parts[2])
{
    CLEANUP(closep) int file = memfd_create("record", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    union {
        char space[CMSG_SPACE(sizeof(int))];
        struct cmsghdr header;
    } control = {{0}};
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof(control)};

    if (file < 0 || writev(file, parts, 2) != (ssize_t)(parts[0].iov_len + parts[1].iov_len) ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL) < 0)
        return -ENOMEM;
    control.header = (struct cmsghdr){CMSG_LEN(sizeof(file)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &file, sizeof(file));
    return sendmsg(fd, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int journal_send(int fd, struct iovec datagram, const char *stamp)
{
    struct iovec parts[] = {datagram, {(char *)stamp, strlen(stamp)}};

    if (sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL) >= 0)
        return 0;
    return errno == EMSGSIZE || errno == ENOBUFS ? send_as_file(fd, parts) : -errno;
}
