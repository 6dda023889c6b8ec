/* Rows for the lists of confine.h that the holders and their helpers have in common. */
#pragma once

#include "agent/lib/confine.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>

// clang-format off
#define CONFINE_COMMAND(call, command) {call, {{1, SCMP_CMP_MASKED_EQ, 0xffffffffU, command}}}
#define CONFINE_IOCTL(request) CONFINE_COMMAND("ioctl", request)
#define CONFINE_FCNTL(command) CONFINE_COMMAND("fcntl", command), CONFINE_COMMAND("fcntl64", command)

/* Opens files to read them, and sends on the sockets that it has. */
#define CONFINE_READS_AND_SENDS \
    {"readlink"}, {"readlinkat"}, {"fstatat64"}, {"newfstatat"}, {"stat"}, {"stat64"}, {"statx"}, \
    {"openat", {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}}}, \
    {"getdents64"}, {"sendmsg"}, {"send"}, {"sendto"}, CONFINE_FCNTL(F_DUPFD_CLOEXEC)

#define CONFINE_EPOLL {"epoll_ctl"}, {"epoll_pwait"}, {"epoll_pwait2"}, {"epoll_wait"}

/* The host's name service modules are loaded late, and may talk to a directory. */
#define CONFINE_NAME_SERVICE \
    CONFINE_EPOLL, {"rseq"}, {"sched_getaffinity"}, {"sched_yield"}, {"set_robust_list"}, \
    {"access"}, {"faccessat"}, {"faccessat2"}, {"getcwd"}, {"fcntl"}, {"fcntl64"}, {"flock"}, \
    {"fgetxattr"}, {"fstatfs"}, {"fstatfs64"}, {"statfs"}, {"statfs64"}, {"lstat"}, {"lstat64"}, \
    {"mmap"}, {"mmap2"}, {"mprotect"}, {"dup"}, {"umask"}, {"clock_nanosleep"}, \
    {"clock_nanosleep_time64"}, {"nanosleep"}, {"rt_sigaction"}, {"rt_sigpending"}, \
    {"rt_sigtimedwait"}, {"epoll_create1"}, {"eventfd2"}, {"pipe2"}, {"pselect6"}, {"select"}, \
    {"timerfd_create"}, {"timerfd_settime"}, {"timerfd_settime64"}, {"socket"}, {"bind"}, \
    {"connect"}, {"getsockname"}, {"getpeername"}, {"getsockopt"}, {"setsockopt"}, {"sendmmsg"}, \
    {"shutdown"}, {"readv"}, CONFINE_IOCTL(FIONREAD), {"prlimit64", {{2, SCMP_CMP_EQ, 0}}}, \
    {"clone", {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}}}
// clang-format on
