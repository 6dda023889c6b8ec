/*
 * The most that the managed policy gives an account of the host's files, as a table that
 * paddock-resolve has made. An operation that brings something in needs a grant there. After the
 * planner's operations, the table's own hide, protect and pin whatever is still open.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/root/mounts/apply.h"
#include "agent/root/mounts/reserve.h"

struct file_ceiling {
    unsigned flags;      /* a set of ceiling_flag */
    unsigned version;    /* of the policy's file rules */
    unsigned generation; /* of the table, which also follows the files */
    struct operations table;
    /* Brings the table up to date. The hint, or NULL, is a project that may have more. */
    int (*refresh)(void *data, const char *hint, char **error);
    void *data;
};

/* What no mount can change about a view, as its processes get it when they join. */
struct view_terms {
    unsigned flags;           /* those of start_flag that are a new view's */
    struct list socket_paths; /* Landlock's; empty if it is not used */
};

bool ceiling_allows(const struct file_ceiling *ceiling, const struct file_operation *operation);
/* Of a view's terms, those that it may have. */
unsigned ceiling_limit_terms(const struct file_ceiling *ceiling, unsigned flags);
bool ceiling_allows_sockets(const struct file_ceiling *ceiling, const char *path);
bool ceiling_allows_reading(const struct file_ceiling *ceiling, const char *path, bool own);
bool ceiling_allows_writing(const struct file_ceiling *ceiling, const char *path, bool own);

/* Whether the ceiling hides this path, or one below it, in a view with these terms. */
bool ceiling_hides_within(const struct file_ceiling *ceiling, const struct view_terms *terms,
                          const char *path);

/* Whether a view has the host's folder at this path, and can write to it. */
bool ceiling_is_writable_in(const struct job *job, const char *folder);

/* Costs one open for each entry that is in place. `is_idle`: no process is in the view. */
int ceiling_enforce(const struct file_ceiling *ceiling, const struct job *job,
                    const struct view_terms *terms, const struct reservations *reservations,
                    bool is_idle, char **error);
