/*
 * What a task has changed: its layer, held against the real folders. This runs as the account in
 * its ordinary sandbox, so it sees and can do only what the policy allows. No link is followed.
 */
#pragma once

#include "agent/lib/cleanup.h"
#include "agent/lib/list.h"

#include <sys/stat.h>

struct change {
    char *path;
    char *source;         /* in the layer; NULL if the file is removed */
    struct stat old, new; /* the real file and the task's; the mode is 0 where there is none */
    char *text;           /* if not NULL, the new content, in place of the source's */
    const char *conflict; /* what has happened to the real file meanwhile, or NULL */
    bool is_dropped;      /* it is not to be applied */
};

/* A folder comes before what is added to it, and after what is removed from it. */
struct changes {
    int layer, root; /* the first stays the caller's, and is set first, like the next two */
    struct timespec began;
    struct list restored; /* see transaction_read_restored() */
    struct change *all;
    size_t count;
    char *base;         /* the nearest folder that holds each root with a change, or NULL */
    struct list unkept; /* sockets, pipes and devices */
};

#define CHANGES_EACH(change, changes) \
    for (struct change * (change) = (changes)->all; \
         (change) && (change) < (changes)->all + (changes)->count; (change)++)

/* Leaves out the caches in `home`. *error is one line that the caller frees. */
int changes_find(struct changes *changes, const char *home, char **error);
void changes_done(struct changes *changes);

/* Whether a real file has changed since the task began. */
bool changes_is_newer(const struct changes *changes, const struct stat *real);
/* What tells one state of a real file from the next. The caller frees it. */
char *changes_fingerprint(const struct stat *real);

/* The bytes of a regular file, or a link's target, with a zero after them. */
struct content {
    char *bytes;
    size_t size;
};

#define CONTENT_MAX ((off_t)256 << 20)

/* Of the old side or the new. An absent one is empty, and one past CONTENT_MAX gives -EFBIG. */
int changes_read(const struct changes *changes, const struct change *change, bool new,
                 struct content *content);
int content_read(int root, const char *path, struct content *content);
void content_done(struct content *content);

/* Opens a regular file for reading, and nothing else. */
int content_open(int root, const char *path);
/* Whether a real file and one of the layer's, of the same kind, hold the same. */
bool changes_are_equal(const struct changes *changes, const struct change *old,
                       const struct change *new);
