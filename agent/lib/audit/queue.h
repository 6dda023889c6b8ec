/*
 * What writers and paddock-log share: a folder in memory, for root only, with a file for each
 * record that is not yet known to be kept. Each step in a record's life is one write or rename, so
 * a crash at any point neither loses it nor numbers it twice.
 *
 * Root puts a record there itself. A helper writes into its channel, a named pipe in that folder,
 * which bounds what it can pile up. A write succeeds only while paddock-log has the pipe open too,
 * and the kernel keeps a pipe's content for as long as either side does.
 */
#pragma once

#include "agent/lib/audit/chain.h"
#include "agent/lib/paths.h"

#include <limits.h>
#include <stdbool.h>

#define QUEUE_DIR PADDOCK_STATE_DIR "/log"
#define QUEUE_SPILL_DIR PADDOCK_DATA_DIR "/log" /* takes records while /run is full */
#define QUEUE_LOCK QUEUE_DIR "/lock"            /* paddock-log holds a POSIX lock on it */
#define QUEUE_FAILING QUEUE_DIR "/failing"      /* exists while a record has found no sink */
#define QUEUE_COUNTER PADDOCK_STATE_DIR "/sequence"
#define QUEUE_JOURNAL "/run/systemd/journal/socket"

/* The first letter of a name in the folder. */
enum queue_kind {
    QUEUE_DRAFT = '.',   /* root is still making it */
    QUEUE_RECORD = 'r',  /* from root */
    QUEUE_CHANNEL = 'c', /* then an id, the allowed events in hex, and the account, with dots */
    QUEUE_PART = 'p',    /* what has come so far of the next record of the channel so named */
    QUEUE_TAKEN = 't',   /* a whole record from a channel */
    QUEUE_NUMBERED = 'n',
    QUEUE_SLOWED = 's', /* then an account, which is slowed until this file's time */
};

#define QUEUE_ALL_EVENTS UINT64_MAX
#define QUEUE_ANY_ACCOUNT "*"
#define QUEUE_FIELDS_MAX 24
#define QUEUE_CHANNEL_RECORD_MAX ((size_t)8 << 20)
#define QUEUE_CHANNEL_SIZE (256 << 10)
#define QUEUE_FILE_COST 4096 /* the memory that the smallest record takes */

/* A writer's word. Texts follow, each with its zero: the message, then names and values in turn. */
struct queue_frame {
    uint32_t size;  /* of the texts */
    uint32_t event; /* from root, AUDIT_EVENT_COUNT is no record, and only keeps its place */
    uint64_t stamp; /* by CLOCK_MONOTONIC. It orders the records of one account */
};

/* How a record's file begins. No helper can write to anything but the frame. */
struct queue_head {
    uint64_t events;            /* those that the writer may write */
    char account[NAME_MAX + 1]; /* whose budget pays, and the only one that it may name; or empty */

    struct chain_link link; /* the number is 0 until paddock-log has filled in these four */
    uint64_t delay;
    char chain[CHAIN_SIZE];
    char boot[33];

    struct queue_frame frame;
};

_Static_assert(offsetof(struct queue_head, frame) + sizeof(struct queue_frame) ==
                   sizeof(struct queue_head),
               "the texts follow the frame");

/* The counter's file. Each release goes on from the one that it finds, so this layout is fixed. */
struct queue_counter {
    uint64_t last;
    uint64_t unused[5];
    uint64_t chained;       /* the last record that has a digest, or 0 */
    char chain[CHAIN_SIZE]; /* and that digest */
};

/* QUEUE_DIR, QUEUE_SPILL_DIR and NULL. */
extern const char *const queue_folders[];

void queue_make_folders(void);

/* Writes a new file in the first folder that has room. Gives its path, which the caller frees. */
char *queue_create(const char *name, const void *bytes, size_t size);

/* Gives a file another first letter, also in `path`. */
int queue_rename(char *path, enum queue_kind kind);

/* Queues one of root's records, whose texts follow its head. Gives what queue_create() does. */
char *queue_add(const struct queue_head *head);

/* Opens the fallback file, to append. */
int queue_open_fallback(void);
