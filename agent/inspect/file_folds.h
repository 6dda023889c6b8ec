/* Turns many changes of files into few reports. docs/audit.md has the rules. Pure. */
#pragma once

#include "agent/inspect/file_stream.h"
#include "agent/inspect/owners.h"
#include "agent/inspect/records.h"

#define FOLDS_MAX 1024
#define FOLDS_RECENT 256

struct change {
    enum change_kind kind;
    const char *path;   /* NULL if it is lost */
    size_t root_length; /* of the part of it that is a writable root */
    bool is_folder;
    const struct owner *owner;
    const char *reason; /* static, or NULL */
};

struct fold {
    enum change_kind kind;
    char *path;   /* of the first change */
    size_t shown; /* how much of that all of its changes have in common */
    size_t key;   /* how much of that a further change must have */
    struct owner owner;
    const char *reason;
    uint64_t count;
};

struct made {
    pid_t process;
    char *path;
};

/* Starts zeroed, but for the first member. */
struct folds {
    void (*emit)(const struct file_report *report);
    struct fold pending[FOLDS_MAX];
    size_t count;
    struct made folders[FOLDS_RECENT]; /* the latest that were created */
    size_t n_folders;
};

void folds_add(struct folds *folds, const struct change *change);
/* Emits what is pending. */
void folds_flush(struct folds *folds);
/* Flushes, and forgets what was created. */
void folds_clear(struct folds *folds);
