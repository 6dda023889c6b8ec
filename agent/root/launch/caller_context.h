/* What a command would have inherited from the shell, as the kernel tells it. */
#pragma once

#include "agent/root/launch/order.h"

#include <sched.h>
#include <sys/resource.h>

#define CALLER_CONTEXT_CGROUPS_MAX 16
#define CALLER_CONTEXT_CONTEXT_MAX 4096

/* Lives in a monitor, whose end frees it. */
struct caller_context {
    struct rlimit limits[RLIM_NLIMITS];
    mode_t umask;
    unsigned long long ignored_signals;
    int nice;
    cpu_set_t cpus;
    gid_t *groups;
    size_t n_groups;
    /* Only where the caller's cgroup is not ours: version 2's folder, version 1's process lists. */
    int cgroup;
    int old_cgroups[CALLER_CONTEXT_CGROUPS_MAX];
    size_t n_old_cgroups;
    /* Only where the caller's SELinux context is not ours: that context, and the host's /proc. */
    char context[CALLER_CONTEXT_CONTEXT_MAX];
    int proc;
};

/* To be called in the host's namespaces. */
int caller_context_read(const struct order *order, struct caller_context *caller_context);

/* fork(), into the caller's cgroup. */
pid_t caller_context_fork(const struct caller_context *caller_context);

/* In the child: takes on the rest, and becomes the account for good, in the caller's context. */
int caller_context_assume(const struct caller_context *caller_context, const struct ucred *peer);

/* Reads the text of /proc/PID/limits. Pure. */
int caller_context_parse_limits(const char *text, struct rlimit limits[RLIM_NLIMITS]);
