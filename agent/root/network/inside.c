#include "agent/root/network/inside.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

struct errand {
    int netns_fd, family, type, protocol;
    int result;
};

static int enter(int netns_fd)
{
    if (netns_fd == INSIDE_NEW_NAMESPACE)
        return unshare(CLONE_NEWNET);
    if (geteuid() != 0) {
        CLEANUP(closep) int owner = ioctl(netns_fd, NS_GET_USERNS);

        if (owner < 0 || setns(owner, CLONE_NEWUSER) < 0)
            return -1;
    }
    return setns(netns_fd, CLONE_NEWNET);
}

static int run_errand(void *argument)
{
    struct errand *errand = argument;
    int fd = -1;

    if (enter(errand->netns_fd) == 0)
        fd = socket(errand->family, errand->type | SOCK_CLOEXEC, errand->protocol);
    errand->result = fd < 0 ? -errno : fd;
    return 0;
}

/*
 * A socket belongs for good to the namespace in which it was made. A child that shares our memory
 * and descriptors makes it, so this process never enters and cannot fail to come back.
 */
int inside_socket(int netns_fd, int family, int type, int protocol)
{
    _Alignas(16) char stack[64 << 10];
    struct errand errand = {netns_fd, family, type, protocol, -ECHILD};
    sigset_t all, saved;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &saved);

    pid_t child =
        clone(run_errand, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES, &errand);
    if (child < 0)
        errand.result = -errno;
    else
        waitpid(child, NULL, __WCLONE);
    sigprocmask(SIG_SETMASK, &saved, NULL);
    return errand.result;
}

static int enable(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int));
}

int inside_listen(int netns_fd, int family, int type, uint16_t port)
{
    const struct sockaddr_in ipv4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_in6 ipv6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    CLEANUP(closep) int fd = inside_socket(netns_fd, family, type | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return fd;
    /* Only sockets of one owner share a port this way. SO_REUSEADDR would let anyone take UDP's. */
    if (enable(fd, SOL_SOCKET, SO_REUSEPORT) < 0)
        return -errno;
    if (type == SOCK_STREAM &&
        (enable(fd, SOL_SOCKET, SO_REUSEADDR) < 0 || enable(fd, SOL_SOCKET, SO_KEEPALIVE) < 0 ||
         enable(fd, IPPROTO_TCP, TCP_NODELAY) < 0))
        return -errno;
    if ((family == AF_INET ? bind(fd, (const struct sockaddr *)&ipv4, sizeof(ipv4))
                           : bind(fd, (const struct sockaddr *)&ipv6, sizeof(ipv6))) < 0)
        return -errno;
    if (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&fd);
}
