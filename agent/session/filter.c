#include "agent/session/filter.h"

#include "agent/lib/confine.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/socket.h>

/* Any of these makes an open of a folder something else. */
#define OPEN_KIND (O_ACCMODE | O_CREAT | O_TMPFILE)

// clang-format off
static const struct confine_rule rules[] = {
    {"access"}, {"faccessat"}, {"faccessat2"}, {"getdents64"}, {"readlink"}, {"readlinkat"},
    {"fstatat64"}, {"fstatfs"}, {"fstatfs64"}, {"lstat"}, {"newfstatat"}, {"stat"}, {"statx"},
    {"clock_nanosleep"}, {"clock_nanosleep_time64"},
    {"fanotify_mark"}, {"name_to_handle_at"},
    {"dup"}, {"inotify_add_watch"}, {"inotify_rm_watch"}, {"sendmsg"}, {"umask"},
    {"fcntl", {{1, SCMP_CMP_LE, F_GETLK}}}, {"fcntl", {{1, SCMP_CMP_EQ, F_DUPFD_CLOEXEC}}},
    {"openat", {{2, SCMP_CMP_MASKED_EQ, O_PATH, O_PATH}}},
    {"openat", {{2, SCMP_CMP_MASKED_EQ, OPEN_KIND, O_DIRECTORY}}},
    /* `why` asks for the host's own addresses, and a layout for its sockets. */
    {"socket", {{0, SCMP_CMP_EQ, AF_NETLINK}, {2, SCMP_CMP_EQ, NETLINK_ROUTE}}},
    {"socket", {{0, SCMP_CMP_EQ, AF_NETLINK}, {2, SCMP_CMP_EQ, NETLINK_SOCK_DIAG}}},
    {"bind"}, {"getsockname"}, {"sendto"},
    {NULL},
};

static const struct confine_rule policy_rules[] = {
    {"access"}, {"faccessat"}, {"faccessat2"}, {"getcwd"}, {"getdents64"}, {"readlink"}, {"readlinkat"},
    {"fstatat64"}, {"lstat"}, {"newfstatat"}, {"stat"}, {"statx"}, {"sendmsg"},
    {"fcntl", {{1, SCMP_CMP_LE, F_SETFL}}},
    {NULL},
};
// clang-format on

int filter_install(void)
{
    return confine_self(rules);
}

int filter_install_for_policy(void)
{
    return confine_self(policy_rules);
}
