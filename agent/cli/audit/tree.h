/* One session's programs, as the tree that the process ids in its records give. */
#pragma once

#include "agent/cli/audit/store.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define TREE_BUCKETS 65536

/* Times are microseconds since 1970. A text that its record lacks is "". */

struct tree_command {
    const char *id, *text, *cwd, *reason;
    int status; /* -1 with no `exit` record */
    bool confined;
};

enum tree_kind {
    TREE_FILE,
    TREE_CONNECTION,
    TREE_REQUEST,
    TREE_PUSH,
    TREE_KINDS,
};

struct tree_effect {
    struct tree_effect *next;
    enum tree_kind kind;
    uint64_t time, count, port, status;
    const char *verb;            /* the action, or the verdict */
    const char *object;          /* the path, the host, or the repository */
    const char *method, *path;   /* of a request */
    const char *ref, *old, *new; /* of a push */
    const char *id;
    int64_t bytes_in, bytes_out; /* -1 while they are unknown */
};

struct tree_program {
    struct tree_effect *effects, *last_effect;
    struct tree_program *parent, *children, *last_child, *next;
    struct tree_program *same_bucket;
    uint64_t id; /* from 1, in the order of the records */
    uint64_t time, pid, ppid;
    const char *exe, *argv, *cwd; /* NULL for a command whose shell has no `exec` record */
    struct tree_command *command; /* the one that this process reported, or NULL */
    bool replaces;                /* its parent, in the same process */
    bool after_close;
    bool truncated;
};

struct tree_refusal {
    struct tree_refusal *next;
    uint64_t time;
    const char *reason, *command;
};

struct tree {
    json_t *first, *open, *close; /* records, or NULL */
    json_t *steps; /* for all of a task's sessions as one tree, its `task` records; or else NULL */
    struct tree_program
        top; /* its children are those whose parent has no record; and so its effects */
    uint64_t n_programs;
    struct tree_refusal *refusals, *last_refusal;
    json_t *connections; /* the address of each open one's effect, by its id */
    json_t *commands;    /* the same for each command's program */
    struct store store;
    struct tree_program *holders[TREE_BUCKETS]; /* the latest program of each process id */
};

struct tree *tree_new(bool is_task);
void tree_freep(struct tree **tree);

/* Takes the session's records in their order. Fails as store_take() does. */
int tree_add(struct tree *tree, json_t *record);

/*
 * The next program in a walk over `root` and all below it, parents first, or NULL. Keeps *depth up
 * to date. An account can make a tree too deep for recursion.
 */
const struct tree_program *tree_walk(const struct tree_program *root,
                                     const struct tree_program *program, uint64_t *depth);

/* Both write to stdout, and need a tree that has had a record. */
void tree_print_text(const struct tree *tree);
void tree_print_json(const struct tree *tree);
