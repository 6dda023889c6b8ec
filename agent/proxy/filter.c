#include "agent/proxy/filter.h"

#include "agent/lib/confine.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define OPEN_CHANGES (O_ACCMODE | O_CREAT | O_TRUNC)

// clang-format off
static const struct confine_rule rules[] = {
    {"accept4"}, {"bind"}, {"connect"}, {"getpeername"}, {"getsockname"}, {"getsockopt"}, {"send"},
    {"sendmsg"}, {"sendto"}, {"setsockopt"}, {"shutdown"}, {"splice"}, {"fcntl"}, {"fcntl64"},
    {"epoll_ctl"}, {"epoll_pwait"}, {"epoll_pwait2"}, {"epoll_wait"},
    {"timerfd_create"}, {"timerfd_settime"}, {"timerfd_settime64"},
    {"fstatat64"}, {"getdents64"}, {"newfstatat"}, {"stat"}, {"stat64"}, {"statx"},
    {"socket", {{0, SCMP_CMP_EQ, AF_INET}}},
    {"socket", {{0, SCMP_CMP_EQ, AF_INET6}}},
    {"socket", {{0, SCMP_CMP_EQ, AF_NETLINK}, {2, SCMP_CMP_EQ, NETLINK_ROUTE}}},
    {"openat", {{2, SCMP_CMP_MASKED_EQ, OPEN_CHANGES, O_RDONLY}}},
    {"ioctl", {{1, SCMP_CMP_EQ, FIONREAD}}},
    {NULL},
};
// clang-format on

int filter_install(void)
{
    return confine_self(rules);
}
