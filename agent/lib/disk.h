/* Opening the files that the rules are about, with no more rights than the account could give
 * itself. */
#pragma once

enum open_flag {
    OPEN_OWN = 1 << 0, /* in one of the sandbox's own folders; else it is the host's */
    OPEN_FOLDER = 1 << 1,
    OPEN_LISTING = 1 << 2,    /* a folder, for reading */
    OPEN_UNLISTABLE = 1 << 3, /* also one that the account can only pass through */
    OPEN_CONTENT = 1 << 4,    /* a regular file, for reading */
};

/*
 * Opens a normal path below `root` and follows no link; with O_PATH, unless the flags ask for more.
 * The caller has assumed the account's identity. Gives a descriptor or a negative errno.
 */
int disk_open(int root, const char *path, unsigned flags);
