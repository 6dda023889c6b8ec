/* The projects in which an account has commands, and their settings as they change. */
#pragma once

#include "agent/session/files/watch.h"
#include "managed/cache.h"

#define PROJECTS_MAX 512

enum project_file {
    PROJECT_ROOT,
    PROJECT_FOLDER,
    PROJECT_SHARED,
    PROJECT_LOCAL,
    PROJECT_FILES
};

/* A project, or the boundary, with a command that may still be running. */
struct project {
    ino_t view;
    char *root; /* NULL for none */
    bool scrub;
    struct settings *settings; /* the last valid ones */
    struct project_watcher {
        struct watcher watcher;
        struct project *project;
    } watchers[PROJECT_FILES];
    bool is_current; /* no event has told of a change to its files */
};

/* All zeroes at first. */
struct projects {
    struct project *all[PROJECTS_MAX];
    size_t count;
    size_t turn; /* of the one that is read again with no event */
};

/* For a folder whose settings files are only to be watched. */
void project_init(struct project *project, const char *root);
void project_done(struct project *project);

/* From now on it is current until an event comes, unless a change could go unheard. */
void project_watch(struct project *project);

/* Gives -EBUSY past PROJECTS_MAX. */
int projects_add(struct projects *projects, ino_t view, bool scrub, struct settings *settings,
                 char **error);
void projects_remove(struct projects *projects, size_t index);

/* Reads again the settings that may have changed: all of them, if the boundary has. */
void projects_follow(struct projects *projects, struct settings_cache *cache,
                     const struct settings *boundary, bool boundary_changed);
