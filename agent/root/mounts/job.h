/* One stay of this process in a view. The caller has assumed the account's identity. */
#pragma once

#include "agent/root/mounts/stage.h"

#include <fcntl.h>
#include <sys/stat.h>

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

bool job_is_on(int fd, dev_t device);
/* Whether a file of the view's is the one that the host, or else the base, has at that path. */
bool job_is_original(const struct job *job, int fd, const char *path, bool own);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
