/* The processes that live in a frame. Runs as root. */
#pragma once

#include "agent/sandbox/frame.h"

struct census_process {
    int directory; /* its folder in /proc, for the length of the visit */
    int thread;    /* the same, or the folder of a thread that outlived the first */
    pid_t pid;     /* as the host numbers it, in a census with host ids */
    ino_t mounts;  /* its mount namespace */
};

typedef int census_visit_fn(const struct census_process *process, void *data);

/*
 * Visits each live process but the frame's first, until a visit gives a negative errno. With host
 * ids it has to look at every process of the host.
 */
int census_take(const struct frame *frame, bool host_ids, census_visit_fn *visit, void *data);

/* Whether the process with this folder in /proc is in the frame, or in a sandbox nested in it. */
bool census_includes(const struct frame *frame, int directory);
