/*
 * Finds a designated account's processes that are outside its sandbox. Changes nothing. Needs root,
 * or a holder.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Lasts for the length of the visit. */
struct stray {
    int directory; /* its folder in /proc, which also serves as a pidfd */
    pid_t pid, parent;
    unsigned long long start; /* with the id, tells it from every other process of this boot */
    const char *program;
    const char *unit; /* systemd's, or NULL */
};

typedef void strays_visit_fn(const struct stray *stray, void *data);

/* Leaves out Paddock's own processes and sshd's, and what runs in a container that root made. */
void strays_examine(pid_t pid, uid_t uid, strays_visit_fn *visit, void *data);
/* The same for every process that the caller can see. */
int strays_find(uid_t uid, strays_visit_fn *visit, void *data);

/* In clock ticks since the boot; 0 if the process has ended. */
unsigned long long strays_start_of(pid_t pid);

/*
 * Whether the process with this folder in /proc is in a PID namespace that another user made: a
 * sandbox, or a container, whose user may have the account's uid by chance.
 */
bool strays_is_contained(int directory, uid_t uid);

/* Whether Paddock itself let the process or one of its ancestors run outside. Reads the records. */
bool strays_is_excused(const struct stray *stray, const char *account);
