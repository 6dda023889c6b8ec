/* Telling whether a file has changed, by one stat call. */
#pragma once

#include "agent/lib/list.h"

#include <stdbool.h>
#include <sys/stat.h>

struct file_stamp {
    int error; /* from stat(); 0 if the file is there */
    struct stat status;
    bool recent; /* so new that another write could leave the same times */
};

/* Follows symbolic links. Take it before reading. */
struct file_stamp file_stamp(const char *path);
/* Whether a file that was read after `then` is sure to be the same `now`. */
bool file_stamp_holds(const struct file_stamp *then, const struct file_stamp *now);

/* The same for a stamp that travels as text, with its absolute path. The caller frees that. */
char *stamp_text(const struct file_stamp *stamp, const char *path);
bool stamp_texts_hold(const struct list *texts);
