/* The one way to start a helper process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SPAWN_FDS_MAX 6
/* In `fds`: /dev/null. */
#define SPAWN_NULL (-1)
#define SPAWN_FDS(...) .fds = {__VA_ARGS__}, .n_fds = sizeof((int[]){__VA_ARGS__}) / sizeof(int)
#define SPAWN_ARGV(...) .argv = ((const char *const[]){__VA_ARGS__, NULL})

struct spawn_user {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t n_groups;
    /* If not 0, the real uid. The user can then neither signal nor trace the process. */
    uid_t real_uid;
};

/* Looks up one of Paddock's own users, which gets no further group. The caller frees *error. */
int spawn_find_user(const char *name, struct spawn_user *user, char **error);

/* The child has a session of its own, "/" as its directory, and every signal at its default. */
struct spawn {
    const char *program;            /* NULL for argv[0]; a bare name is one of the system's */
    const char *const *argv;        /* NULL to run only `call` */
    const char *const *environment; /* NULL for an empty one */
    int fds[SPAWN_FDS_MAX];         /* become 0, 1, 2 and so on. The child has no others */
    size_t n_fds;
    const struct spawn_user *user; /* NULL to stay the caller's */
    int death_signal;              /* that the child gets when the caller ends, or 0 */
    bool orphan;                   /* it is not the caller's child, and has no id to wait for */
    /* Runs in the child, as the user. Anything but 0 is its exit status, and nothing is run. */
    int (*call)(void *data);
    void *data;
};

/* Gives the child's id. A child that cannot run its program says so and exits with 127. */
pid_t spawn(const struct spawn *how);

/* Gives the child's status as a shell would report it. Passes a negative `child` on. */
int spawn_wait(pid_t child);
/* Kills and reaps a child. One that was already on its way out keeps its status. */
int spawn_kill(pid_t child);

/* A pair of stream sockets for a parent and its child. Gives the parent's end. */
int spawn_channel(int *childs_end);
