/* What a command would have inherited from the shell, as the kernel tells it. */
#pragma once

#include "agent/launch/order.h"

#include <sched.h>
#include <sys/resource.h>

#define HERITAGE_CGROUPS_MAX 16
#define HERITAGE_CONTEXT_MAX 4096

/* Lives in a monitor, whose end frees it. */
struct heritage {
    struct rlimit limits[RLIM_NLIMITS];
    mode_t umask;
    unsigned long long ignored_signals;
    int nice;
    cpu_set_t cpus;
    gid_t *groups;
    size_t n_groups;
    /* Only where the caller's cgroup is not ours: version 2's folder, version 1's process lists. */
    int cgroup;
    int old_cgroups[HERITAGE_CGROUPS_MAX];
    size_t n_old_cgroups;
    /* Only where the caller's SELinux context is not ours: that context, and the host's /proc. */
    char context[HERITAGE_CONTEXT_MAX];
    int proc;
};

/* To be called in the host's namespaces. */
int heritage_read(const struct order *order, struct heritage *heritage);

/* fork(), into the caller's cgroup. */
pid_t heritage_fork(const struct heritage *heritage);

/* In the child: takes on the rest, and becomes the account for good, in the caller's context. */
int heritage_assume(const struct heritage *heritage, const struct ucred *peer);

/* Reads the text of /proc/PID/limits. Pure. */
int heritage_parse_limits(const char *text, struct rlimit limits[RLIM_NLIMITS]);
