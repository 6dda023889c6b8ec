/*
 * Working on files as the account. Only the file-system identity changes, so the account gains no
 * hold on this process, and the right to mount stays. Without root these change nothing.
 */
#pragma once

#include "managed/settings.h"

#include <fcntl.h>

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

/* A folder, for reading. With `as_account`, only the modes of the account's own are no obstacle. */
int identity_open_listing(int root, const char *path, bool as_account);

/* An inotify instance that counts against the account's limits, and not root's. */
int identity_open_inotify(void);

/* A path by which calls that take no descriptor reach one. Needs the host's /proc. */
struct fd_path {
    char text[32];
};
struct fd_path identity_fd_path(int fd);
