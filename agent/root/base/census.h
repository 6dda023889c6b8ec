/* The processes that live in a base. Runs as root. */
#pragma once

#include "agent/root/base/base.h"

struct census_process {
    int directory; /* its folder in /proc, for the length of the visit */
    int thread;    /* the same, or the folder of a thread that outlived the first */
    pid_t pid;     /* as the host numbers it, in a census with host ids */
    ino_t mounts;  /* its mount namespace */
};

typedef int census_visit_fn(const struct census_process *process, void *data);

enum census_flag {
    CENSUS_HOST_IDS = 1 << 0,   /* it then has to look at every process of the host */
    CENSUS_NO_FOLDERS = 1 << 1, /* the visit needs neither descriptor */
};

/* Visits each live process but the base's first, until a visit gives a negative errno. */
int census_take(const struct base *base, unsigned flags, census_visit_fn *visit, void *data);

/* Whether the process with this folder in /proc is in the base, or in a sandbox nested in it. */
bool census_includes(const struct base *base, int directory);

/* How many there are, or a negative errno. */
int census_count(const struct base *base);
