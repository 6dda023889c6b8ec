/*
 * The verbs that a helper without privilege asks of its holder, the small root process that has
 * started it. They go over the helper's standard input, one at a time, and each answer is made by
 * wire_set_result(). Either process ends with the other.
 */
#pragma once

#include "agent/lib/protocol.h"

#define HOLD_FD 0

enum hold_verb {
    /* Every holder's. PROCESS; gives descriptors of its entries in /proc, with a NAME each. */
    HOLD_OPEN = 112,

    /* paddock-hold's, for paddock-inspect. */
    HOLD_DESCRIPTOR, /* PROCESS, NUMBER; gives the NAME of the file that it has open there */
    HOLD_STORE,      /* PROCESS; gives the NUMBER of the device with its view's stand-ins */
    HOLD_IS_FRESH,   /* PROCESS; fails unless process_is_fresh_from_service() */
    HOLD_SOCKET,     /* NUMBER, an inode; gives the PROCESS that has that socket open */
    HOLD_CALL,       /* PROCESS, WIRE_ARGUMENT...; gives the connection of that WIRE_CALL */

    /* paddock-handles', for paddock-files. */
    HOLD_FOLDER,  /* HANDLE, POINT...; gives the folder's NAME as each of those mounts shows it */
    HOLD_MUTE,    /* HANDLE, POINT: no event for its files; with a NAME, for writes to that one */
    HOLD_EXAMINE, /* NAME, a path; gives its MODE, WRITTEN and CHANGED */

    /* paddock-rounds', for paddock-watch. */
    HOLD_LIST,     /* gives "PID UID" as a PROCESS for each one that is not root's */
    HOLD_KILL,     /* with the descriptor of a designated account's process in /proc */
    HOLD_READ,     /* NAME, a path of the policy or of the records; gives a descriptor */
    HOLD_REMEMBER, /* NAME, an account's: account_remember() */
    HOLD_MARK,     /* NAME, a path: has WATCH_GROUP_FD tell of new files in its file system */
};

#define HOLD_PROCESS WIRE_INSIDE
#define HOLD_NAME WIRE_TEXT
#define HOLD_NUMBER WIRE_NUMBER
#define HOLD_HANDLE WIRE_SERVICE /* a struct file_handle, in hex */
#define HOLD_POINT WIRE_DIRECTORY
#define HOLD_MODE WIRE_NUMBER
#define HOLD_WRITTEN WIRE_RHOST /* in microseconds, like the next */
#define HOLD_CHANGED WIRE_RUSER
