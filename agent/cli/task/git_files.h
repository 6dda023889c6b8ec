/* The files in git's own folders, which mean more than their bytes. */
#pragma once

#include "agent/cli/task/changes.h"

enum git_file {
    GIT_NONE,   /* it is not git's */
    GIT_OBJECT, /* named after its content, as those of LFS are too */
    GIT_REF,
    GIT_LOG,
    GIT_INDEX,
    GIT_SCRATCH, /* each command writes it anew, or it is a sample */
    GIT_OTHER,   /* a hook, a setting, or what might be one */
};

enum git_file git_file_of(const char *path);

/* The ".git" that is or holds a path, or NULL. The caller frees it. */
char *git_folder_of(const char *path);

/* Runs git on a real git folder, with no hook. See tool_run(). */
int git_run(const char *folder, const char *const *words, const char *input, int layer,
            struct content *output);
#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Drops or mends the changes that git makes on both sides in the course of any work. */
void git_settle(struct changes *changes);
