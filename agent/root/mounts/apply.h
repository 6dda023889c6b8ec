/*
 * Carries out operations in a view. Paths are opened without following links, and everything is
 * mounted by descriptor. The caller has assumed the account's identity, and has asked the ceiling.
 */
#pragma once

#include "agent/lib/operation.h"
#include "agent/root/mounts/stage.h"

#include <fcntl.h>
#include <sys/stat.h>

/* One stay of this process in a view. */
struct job {
    const struct stage *stage;
    int namespace;
    /*
     * No process has been in the view. In any other, what is in place is left alone, and no folder
     * is brought in: it would be open until the rules inside it had followed.
     */
    bool fresh;
    int root;
    int store; /* the view's own tmpfs, in the staging folder */
    dev_t store_device;
};

/* For a variable with CLEANUP(job_end). */
#define JOB(stage, namespace, fresh) ((struct job){(stage), (namespace), (fresh), -1, -1})
int job_begin(struct job *job, char **error);
void job_end(struct job *job);

/* These two give a set of view_gap, or a negative errno. A screen looks at the operations after it.
 */
int job_apply(const struct job *job, const struct operations *operations, char **error);
int job_carry_out(const struct job *job, const struct file_operation *operation, size_t n_after);

/* For a view that allows nesting. Without it, a nested sandbox fails to mount its /proc. */
void job_keep_whole_proc(const struct job *job);

bool job_is_on(int fd, dev_t device);
/* Whether a file of the view's is the one that the host, or else the base, has at that path. */
bool job_is_original(const struct job *job, int fd, const char *path, bool own);
