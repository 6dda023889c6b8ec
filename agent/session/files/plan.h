/*
 * A plan: the file rules that a set of settings asks for, as plain data. Making one looks at no
 * file. Two plans with equal lines ask for the same thing.
 */
#pragma once

#include "agent/lib/list.h"
#include "managed/settings.h"

/* The letters are those of a plan's lines, which a later daemon reads back. */
enum rule_kind {
    RULE_HOME = 'H',
    RULE_WORKSPACE = 'W',
    RULE_PROJECT = 'P',
    RULE_WRITE = 'w',
    RULE_READ = 'r',
    RULE_PERMIT = 'p', /* as RULE_READ, but it does not lift a fence */
    RULE_FENCE = 'F',  /* see fence.h, which knows its other paths */
    RULE_DENY_WRITE = 'd',
    RULE_HIDE = 'h',
    RULE_CREDENTIAL = 'c', /* hidden, and absent where no tool can take that for a deletion */
    RULE_FORBID = 'f',     /* hidden, and only a workspace opens it */
    RULE_MASK = 'm',       /* hidden, unless there is a stand-in */
    RULE_SEAL = 's',       /* hidden, and no rule opens it */
    RULE_SOCKET = 'u',
    RULE_DEVICE = 'v',
    RULE_IMPLIED = 'i', /* not in a plan: follows from what is on disk */
};

struct rule {
    enum rule_kind kind;
    bool managed;
    const char *pattern;
    /* Where it was set, or NULL. Valid only while the settings behind the plan are. */
    const struct settings_entry *entry;
};

enum plan_flag {
    PLAN_PRIVATE_HOME = 1 << 0,
    PLAN_RESERVE = 1 << 1,
    PLAN_RESERVE_IN_EMPTY = 1 << 2,
    PLAN_GIT_CONFIG = 1 << 3,
    PLAN_DISABLED = 1 << 4,
    PLAN_ALL_SOCKETS = 1 << 5,
    PLAN_NESTED = 1 << 6,
    PLAN_NEW_SOCKETS = 1 << 7,
    PLAN_NARROWED = 1 << 8, /* since its processes got their Landlock rules */
    PLAN_DEBUGGING = 1 << 9,
    PLAN_SSH_KEYS = 1 << 10,
    PLAN_UNUSED = 3 << 11, /* a stored plan may have these */
    PLAN_OWN_PROTECTED = 1 << 13,
    PLAN_EXCEPT_FIRST = 1 << 15, /* and a bit for each further choice of protectedPaths.except */
};

/* Immutable and reference-counted. */
struct plan {
    unsigned references;
    unsigned flags;
    unsigned search_depth;
    uint64_t boundary; /* a checksum of the rules that hold outside any project too */
    struct rule *rules;
    size_t n_rules;
    bool has_masks;
    struct list lines;
};

int plan_new(const struct settings_account *account, const struct settings *settings,
             struct plan **plan);

/* From the managed policy's settings alone: a plan that is as wide as any that it lets a command
 * have. */
int plan_new_ceiling(const struct settings_account *account, const struct settings *settings,
                     struct plan **plan);
/* The pattern of its project root, unless that is a workspace; or NULL. */
const char *plan_project(const struct plan *plan);

/* Whether blockReadsOutsideWorkingDirectories holds. */
bool plan_has_fence(const struct plan *plan);

/* Whether protectedPaths.except has this name. */
bool plan_excepts(const struct plan *plan, const char *name);

/* The reverse of plan->lines. -EBADMSG if they are not a plan's. */
int plan_parse(char *const *lines, size_t count, struct plan **plan);

struct plan *plan_ref(struct plan *plan);
void plan_unref(struct plan *plan);
void plan_unrefp(struct plan **plan);

static inline bool rule_hides(const struct rule *rule)
{
    return rule->kind == RULE_HIDE || rule->kind == RULE_CREDENTIAL || rule->kind == RULE_FORBID ||
           rule->kind == RULE_MASK || rule->kind == RULE_SEAL;
}

static inline bool rule_narrows(const struct rule *rule)
{
    return rule_hides(rule) || rule->kind == RULE_DENY_WRITE || rule->kind == RULE_FENCE;
}

static inline bool rule_opens_reads(const struct rule *rule)
{
    return rule->kind == RULE_READ || rule->kind == RULE_PERMIT;
}

/* Whether a command under `plan` is under other rules than today's boundary would give it. */
bool plan_is_outdated(const struct plan *plan, const struct plan *boundary);

/* Whether the plan has a freedom that today's boundary lacks, and that no mount can take back. */
bool plan_cannot_narrow(const struct plan *plan, const struct plan *boundary);

/*
 * The plan with the boundary's denies added, and without the allows that neither the boundary nor
 * `own`, today's plan for its project, has any longer. Leaves *narrowed NULL if that is no change.
 */
int plan_narrow(const struct plan *plan, const struct plan *boundary, const struct plan *own,
                struct plan **narrowed);
