/*
 * The refs that a task has moved in one repository, and their commits. git reads those from a
 * scratch repository that has only links to the task's objects, so it obeys nothing of the task's.
 */
#pragma once

#include "agent/cli/task/changes.h"

#include <jansson.h>

struct git_refs {
    const struct changes *changes;
    const char *folder; /* the ".git"; stays the caller's */
    bool is_new;        /* only the task has it */
    json_t *old, *new; /* ids by name: all of the real ones, and those that differ. "" is deleted */
    char *scratch;
};

/* The git folders that have a change. */
void git_refs_list_folders(const struct changes *changes, struct list *folders);

/* Takes one with its first two set. *error is one line that the caller frees. */
int git_refs_open(struct git_refs *refs, char **error);
void git_refs_done(struct git_refs *refs);

/* An array of {ref, old, new, commits}, whose texts are safe to show. */
json_t *git_refs_describe(const struct git_refs *refs);

/* Has git fetch the branches into the real repository: all or none. Adds their names. */
int git_refs_deliver(const struct git_refs *refs, bool is_trial, struct list *names, char **error);
