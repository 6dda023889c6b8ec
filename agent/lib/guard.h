/*
 * Opens what only root, or else `owner`, can change: the file and each folder above it belong to
 * one of them, and nobody else can write there. *error is "PATH: what; fix", for the caller to
 * free.
 */
#pragma once

#include <errno.h>
#include <sys/types.h>

/* As `owner`: any file will do. */
#define GUARD_ANY_OWNER ((uid_t)-1)

/* A regular file, for reading. */
int guard_open(const char *path, uid_t owner, char **error);

/* A folder, for listing. If there is nothing of that name, it gives this and no *error. */
#define GUARD_NO_FOLDER (-ENODATA)
int guard_open_folder(const char *path, uid_t owner, char **error);
