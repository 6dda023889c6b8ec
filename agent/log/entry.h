/* A record's file in the queue, as paddock-log remembers it. */
#pragma once

#include "agent/log/record.h"

#include <sys/queue.h>

struct log_entry {
    TAILQ_ENTRY(log_entry) links;
    char *path;
    struct queue_head head;
    struct log_entry **source; /* where its channel remembers it until it has a number; or NULL */
    uint64_t sent_at;          /* when journald may have got it, or 0 if it has not */
};

TAILQ_HEAD(entries, log_entry);

/* Gives NULL if the file is no record. */
struct log_entry *entry_load(const char *path);

/* Keeps the list in the order of the numbers, or if there are none, of the stamps. */
void entry_insert(struct entries *list, struct log_entry *entry);

int entry_read(const struct log_entry *entry, struct record *record);

/* Removes the file too. */
void entry_drop(struct entries *list, struct log_entry *entry);
