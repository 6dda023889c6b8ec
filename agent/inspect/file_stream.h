/*
 * What the file reader sends an account's recorder: packets, so that a new recorder can take over
 * in the middle. Each has one or more notes, and after each note its path, which may be empty.
 *
 * The recorder sends a time of the monotonic clock, and gets a NOTE_REACHED with that once it has
 * all that happened before. When it shuts its side down, it gets what is left and then the end.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define FILE_PACKET_MAX (32 << 10)

enum change_kind {
    CHANGE_CREATE,
    CHANGE_WRITE,
    CHANGE_ATTRIBUTES,
    CHANGE_DELETE,
    CHANGE_RENAME,
    CHANGE_LOST,
};

enum note_type {
    NOTE_CHANGE,
    NOTE_NAMELESS, /* a change of a file without a name; the path is its folder's */
    NOTE_MAPPED,   /* a file has the time `number`, which no event explains */
    NOTE_DOUBTFUL, /* the same, but an event may have been forgotten */
    NOTE_ORPHANS,  /* `number` changes were in folders that have gone */
    NOTE_GAP,      /* the folder was muted when it came into a root */
    NOTE_OVERFLOW, /* of the kernel's queue */
    NOTE_DROPPED,  /* the stream was full */
    NOTE_REACHED,
};

struct file_note {
    uint64_t number;
    pid_t process, parent;
    uint16_t root_length; /* of the part of the path that is a writable root */
    uint8_t type, kind;   /* enum note_type, enum change_kind */
    uint8_t is_folder;
    uint8_t was_alive; /* so the process is the account's. Otherwise it may be anyone's */
    uint16_t unused;
};
