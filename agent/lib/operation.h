/* One step towards a view, as the planner asks for it and the broker carries it out. Pure. */
#pragma once

#include "agent/lib/message.h"
#include "agent/lib/plan_protocol.h"

/* The kernel allows 100,000 mounts in a namespace, and a pin takes two. */
#define OPERATIONS_MAX 20000

enum operation_kind {
    OPERATION_WRITE,   /* the original, writable */
    OPERATION_SHOW,    /* the original, read-only */
    OPERATION_DEVICE,  /* the original, usable as a device */
    OPERATION_SOCKET,  /* the original, read-only but with no ID map */
    OPERATION_PRIVATE, /* the private home */
    OPERATION_SUBSTITUTE,
    OPERATION_READ_ONLY,
    OPERATION_MISSING, /* a symbolic link that leads nowhere, over a file */
    OPERATION_HIDE,
    OPERATION_PIN,      /* cannot be renamed or removed */
    OPERATION_DATABASE, /* a link to the original, in a writable folder that only root can reach */
    OPERATION_SCREEN,   /* a folder of ours, with the names that follow as OPERATION_NAME */
    OPERATION_ENTRY,    /* the original, read-only, in such a folder */
    /*
     * Makes what hides a file look to git like the file. The device and inode are those of what is
     * hidden, at or above the path. The source has the length of that one's path, and the file's
     * mode, size and time.
     */
    OPERATION_LIKENESS,
    OPERATION_NAME,
    OPERATION_NONE,
};

enum operation_flag {
    FILE_OWN = 1 << 0,    /* the sandbox's, in one of its own folders */
    FILE_FOLDER = 1 << 1, /* of a name in a screen, */
    FILE_LINK = 1 << 2,   /* as is this */
    FILE_IN_SCREEN = 1 << 3,
    FILE_RULED_BELOW = 1 << 4, /* another mount lies below it */
    FILE_WAS_OPEN = 1 << 5,    /* a live view has a mount there that it must lose */
    FILE_PASSABLE = 1 << 6,    /* a hidden folder can be entered, */
    FILE_LISTABLE = 1 << 7,    /* and even listed */
    FILE_LEFT_OUT = 1 << 14,   /* its screen lacks the name */

    /* Of a rule of the ceiling's. These hold from there down, */
    GRANT_READ = 1 << 8,
    GRANT_WRITE = 1 << 9,
    GRANT_DEVICE = 1 << 10,
    GRANT_SOCKET = 1 << 11,
    GRANT_PATTERNS = 1 << 12, /* a pattern starts here, and no deny lies between */
    GRANT_OWN_MASK = 1 << 13, /* a mask from below the managed scope */
    DENY_READ = 1 << 20,
    DENY_WRITE = 1 << 21,
    DENY_OPENING = 1 << 22,
    GRANT_INHERITED = GRANT_READ | GRANT_WRITE | GRANT_DEVICE | GRANT_SOCKET | GRANT_PATTERNS |
                      GRANT_OWN_MASK | DENY_READ | DENY_WRITE | DENY_OPENING,
    /* and these at that very path. */
    GRANT_MASK = 1 << 16,
    GRANT_HOME = 1 << 17,
    GRANT_DATABASE = 1 << 18,
    GRANT_LIFTS = 1 << 23,    /* a DENY_READ above */
    GRANT_AFRESH = 1 << 24,   /* nothing above counts */
    GRANT_FOR_ROOT = 1 << 25, /* only if the file's mode keeps the account out */

    /* What a process loses, from there down. */
    LOSES_READ = GRANT_READ,
    LOSES_WRITE = GRANT_WRITE,
};

struct file_operation {
    enum operation_kind kind;
    unsigned flags;
    uint64_t device, inode; /* of the file that was seen there */
    char source[80];        /* a stand-in's name */
    const char *path;       /* absolute and normal, with no link in it but the last component */
};

/* Its paths point into the message that it was read from. */
struct operations {
    struct file_operation *all;
    size_t count;
};

#define OPERATIONS_EACH(one, operations) \
    for (const struct file_operation *(one) = (operations)->all; \
         (one) && (one) < (operations)->all + (operations)->count; (one)++)

void operation_add(struct wire_message *message, const struct file_operation *operation);

/* Gives -EBADMSG for a malformed one. The caller clears them, also then. */
int operations_read(const struct wire_message *message, struct operations *operations);
void operations_clear(struct operations *operations);

/* Makes them a table for the next one. Parents come first. */
void operations_sort(struct operations *table);
/* The flags that hold at a path: those of the nearest entry at or above it. */
unsigned operations_flags_at(const struct operations *table, const char *path);

/* Whether it brings in something that the base alone would not give. */
static inline bool operation_widens(enum operation_kind kind)
{
    return kind <= OPERATION_PRIVATE;
}
