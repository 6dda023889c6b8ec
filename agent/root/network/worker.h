/* Starts the worker. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct worker_process {
    pid_t pid;
    int channel; /* non-blocking; -1 while there is no worker */
};

/* As the service user if the caller is root. `names_fd` stays the caller's. */
int worker_start(const char *account, int names_fd, struct worker_process *worker, char **error);

/* Kills and reaps it. Gives true unless it had already ended of its own accord, with success. */
bool worker_end(struct worker_process *worker);
