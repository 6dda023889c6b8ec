/*
 * What git inside is told, so that a rule on a repository's files never makes it lie. The settings
 * themselves are in agent/git. This file says where each holds, in files that git includes.
 */
#pragma once

#include "agent/lib/list.h"

struct layout;

enum git_list {
    GIT_MINIMAL,    /* git folders whose hidden files have likenesses; see tracked.h */
    GIT_FILTERED,   /* git folders with read-only files, which a checkout may leave behind */
    GIT_ATTRIBUTES, /* a line for each of those files */
    GIT_GUARDED,    /* main git folders whose hooks run by way of the helper */
    GIT_UNBORN,     /* reserved files that are in no repository yet */
    GIT_LISTS,
};

/* Lasts from one layout to the next, since all views share the files. It starts zeroed. */
struct git_settings {
    struct list lists[GIT_LISTS]; /* sorted */
    char *stored[4];
};

void git_settings_clear(struct git_settings *settings);
void git_settings_add(struct git_settings *settings, enum git_list list, const char *text);

/* After the reservations: adds what the layout needs, and stores the files that have changed. */
void git_settings_resolve(struct layout *layout);
