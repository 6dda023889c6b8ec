/*
 * The most that the managed policy gives an account of the host's files: its roots and its literal
 * denies, as paddock-policy lists them, at the places to which their paths lead. The caller has
 * assumed the account's identity, and is in the host's namespace.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/lib/operation.h"

struct file_ceiling {
    unsigned flags;                   /* a set of ceiling_flag */
    unsigned version;                 /* of the rules */
    const struct wire_message *rules; /* has a POLICY_FILE_RULE for each */
    uint64_t built_at;                /* 0 if the rest is of other rules */
    struct operations table;          /* an entry's kind is what every view must have there */
    struct operations patterns;       /* each at its start, and then its rest is in `rests` */
    struct list paths, rests;
    struct list found; /* further rules, from ceiling_widen() */
};

/* Follows the rules' paths again. */
void ceiling_build(struct file_ceiling *ceiling);

/* What the ceiling grants at a path of the host's, as a set of operation_flag. */
unsigned ceiling_grants(const struct file_ceiling *ceiling, const char *path);

/*
 * For a path that lacks a grant, looks for the two that no rule names: the repository of a writable
 * working tree, and where one of root's links leads that a pattern matches.
 */
void ceiling_widen(struct file_ceiling *ceiling, const char *path);

/* Forgets all that follows from the rules. */
void ceiling_clear(struct file_ceiling *ceiling);
