/*
 * paddock-session reads what one account controls: its requests, settings and files. It decides,
 * and has the broker act. It has no privilege, and the broker holds all that it asks to the
 * ceiling.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/session/files/views.h"
#include "agent/session/projects.h"
#include "agent/session/proxy_config.h"
#include "agent/session/settings_log.h"
#include "managed/cache.h"

/* A mount namespace that was in use at the last reconcile. */
struct live_rules {
    ino_t view;
    uint64_t old_since; /* 0 while its rules are current */
    char digest[65];    /* the boundary's, when it was first seen */
};

/* What the planner knows of a sandbox. Owns everything that it points to. */
struct sandbox_plan {
    int root;
    int inspector; /* a connection to it, or -1 */
    struct views *views;
    struct proxy_config *proxy;
    struct settings *boundary;        /* the last valid one, or NULL */
    const struct settings *preparing; /* borrowed, while a view is made for them */
    struct projects projects;
    struct project user;  /* hears of changes to the user's own settings */
    char last_digest[65]; /* the boundary's, at the last reconcile */
    struct live_rules *live;
    size_t n_live;
    char *program_rules;  /* as last stored, or NULL */
    struct list findings; /* the paths that are on record */
    bool user_unread;     /* the user's file has been broken since this planner started */
    bool released;        /* the account is no longer designated */
    bool cut_off;         /* from the network */
};

struct planner {
    struct settings_account account;
    struct settings_cache *cache;
    struct settings_log log;
    bool has_landlock, can_forbid_new_files;
    struct sandbox_plan *sandbox; /* NULL while there is none */
};

/* Each does one type of job. */
typedef int planner_job_fn(struct planner *planner, const struct wire_message *job,
                           struct wire_message *result, char **error);
planner_job_fn planner_start, planner_reconcile;

/* sandbox.c: takes a job's news of the sandbox. */
void planner_follow_sandbox(struct planner *planner, struct wire_message *job);

/* reconcile.c: notes that these settings are in use in a view, and applies the network rules. */
int planner_add_project(struct planner *planner, ino_t view, bool scrub, struct settings *settings,
                        char **error);
/*
 * When a reconcile will have work of a kind that the broker cannot hear of, if nothing changes
 * first: a time of CLOCK_MONOTONIC, or UINT64_MAX for never.
 */
uint64_t planner_find_due(struct planner *planner);

/* The boundary's settings, then the projects'. The list has room for PROJECTS_MAX + 1. */
size_t planner_list_settings(const struct sandbox_plan *sandbox, struct settings **list);
