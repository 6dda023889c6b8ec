/*
 * Holds the session process to the ceiling on files. An operation that brings something in needs a
 * grant there. After its operations, each literal deny that is still open is applied.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/root/mounts/apply.h"
#include "agent/root/mounts/ceiling_table.h"

/* What no mount can change about a view, as its processes get it when they join. */
struct view_terms {
    unsigned flags;           /* those of start_flag that are a new view's */
    struct list socket_paths; /* Landlock's; empty if it is not used */
};

/* The caller has assumed the account's identity. */
bool ceiling_allows(const struct file_ceiling *ceiling, const struct file_operation *operation);
/* Of a view's terms, those that it may have. */
unsigned ceiling_limit_terms(const struct file_ceiling *ceiling, unsigned flags);
bool ceiling_allows_sockets(const struct file_ceiling *ceiling, const char *path);

/* Whether the ceiling hides this path, or one below it. */
bool ceiling_hides_within(const struct file_ceiling *ceiling, const char *path);

/* Whether a view has the host's folder at this path, and can write to it. */
bool ceiling_is_writable_in(const struct job *job, const char *folder);

/* Costs one open for each deny that is in place. */
int ceiling_enforce(const struct file_ceiling *ceiling, const struct job *job, char **error);
