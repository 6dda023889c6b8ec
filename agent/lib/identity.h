/*
 * Working on files as the account. Only the file-system identity changes, so the account gains no
 * hold on this process, and the right to mount stays. Without root these change nothing.
 */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/types.h>

struct settings_account {
    const char *name;
    uid_t uid;
    gid_t gid;
    const char *home;
    const char *const *groups; /* names, ending with NULL */
};

/* Before a group's name: the account was in it, and its directory now says neither yes nor no. */
#define SETTINGS_IN_DOUBT ":"

/* A variable of this type is often there for its cleanup alone. */
struct __attribute__((unused)) identity {
    uid_t uid;
    gid_t gid;
    mode_t umask;
};

/* For a scope: CLEANUP(identity_restore) struct identity before = identity_assume(account); */
struct identity identity_assume(const struct settings_account *account);
struct identity identity_suspend(void);
void identity_restore(const struct identity *before);
uid_t identity_assumed_uid(void);

/*
 * Opens `path` below the folder `root` without following any symbolic link. With O_PATH a final
 * link is opened itself. Gives a descriptor or a negative errno.
 */
int identity_open(int root, const char *path, int flags);

/*
 * The same, for O_PATH and folders only, but file modes are no obstacle. An account could otherwise
 * take its own permission away while a view is built, and so keep a file out of the rules.
 */
int identity_open_past_modes(int root, const char *path, int flags);

/* The same, but only the modes of the account's own folders, which it could change, are none. */
int identity_open_reachable(int root, const char *path, int flags);

/* Opens a folder in another, and first makes it if it is missing. */
int identity_make_folder(int parent, const char *name, mode_t mode);

/* A folder's entries, or NULL. */
DIR *identity_list(int root, const char *path);

/* A path by which calls that take no descriptor reach one. Needs the host's /proc. */
struct fd_path {
    char text[32];
};
struct fd_path identity_fd_path(int fd);
