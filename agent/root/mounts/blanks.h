/* What root keeps in a view's store: the empty files and folders that cover others, and the pins.
 */
#pragma once

#include "agent/lib/operation.h"
#include "agent/root/mounts/job.h"

struct blank_name {
    char text[48];
};

struct blank_name blank_name(char purpose, const struct stat *status);
/* A folder or a file that nobody may open, named after the file that it is for. */
int blank_open(const struct job *job, char purpose, const struct stat *status);
/* A symbolic link. */
int blank_open_link(const struct job *job, const char *name, const char *target);
/* Makes a file, or a folder with this mode, unless it is there. */
int blank_make(int folder, const char *name, bool is_folder, mode_t mode);

/* Mounts a read-only copy of `source`, which may be a negative errno. */
int blank_attach(int source, int target);

/* These carry out OPERATION_HIDE or OPERATION_MISSING, OPERATION_PIN and OPERATION_LIKENESS. */
int blank_hide(const struct job *job, const struct file_operation *operation, int target,
               const struct stat *status);
int blank_pin(const struct job *job, int target, const struct stat *status);
int blank_give_likeness(const struct job *job, const struct file_operation *operation);

/* Removes the pins of files that are gone, and the blanks that no operation speaks of. */
void blanks_sweep(const struct job *job, const struct operations *operations);
