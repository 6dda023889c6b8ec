/*
 * A plan: the file rules that a set of settings asks for, as plain data. Making one looks at no
 * file. Two plans with equal lines ask for the same thing.
 */
#pragma once

#include "agent/views/list.h"
#include "managed/settings.h"

/* The letters are those of a plan's lines, which a later daemon reads back. */
enum rule_kind {
    RULE_HOME = 'H',
    RULE_WORKSPACE = 'W',
    RULE_PROJECT = 'P',
    RULE_WRITE = 'w',
    RULE_READ = 'r',
    RULE_DENY_WRITE = 'd',
    RULE_HIDE = 'h',
    RULE_MASK = 'm', /* hidden, unless there is a stand-in */
    RULE_SEAL = 's', /* hidden, and no rule opens it */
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

/* The reverse of plan->lines. -EBADMSG if they are not a plan's. */
int plan_parse(char *const *lines, size_t count, struct plan **plan);

struct plan *plan_ref(struct plan *plan);
void plan_unref(struct plan *plan);
void plan_unrefp(struct plan **plan);

static inline bool rule_hides(const struct rule *rule)
{
    return rule->kind == RULE_HIDE || rule->kind == RULE_MASK || rule->kind == RULE_SEAL;
}

/* Whether a command under `plan` is under other rules than today's boundary would give it. */
bool plan_is_outdated(const struct plan *plan, const struct plan *boundary);
