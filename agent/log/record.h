/* From a writer's texts to a record's fields, and from those to the bytes for a sink. Pure. */
#pragma once

#include "agent/lib/audit/queue.h"

#include <stdio.h>

/* Starts zeroed. Each field is NAME=VALUE, in valid UTF-8. */
struct record {
    char *fields[QUEUE_FIELDS_MAX + 16];
    size_t count;
    size_t size; /* of them all */
};

void record_done(struct record *record);

/* Escapes the value. */
void record_add(struct record *record, const char *name, const char *value);
void record_add_number(struct record *record, const char *name, uint64_t value);

/*
 * The fields that the chain covers. The frame's texts must have one more zero after them. What the
 * writer may not write becomes a `refused` record.
 */
void record_read(struct record *record, const struct queue_head *head, const char *texts);

/* Adds the fields that say where it stands in the chain. */
void record_add_place(struct record *record, const struct queue_head *head);

/* In journald's native protocol, and as a line of `journalctl -o json`. The caller frees them. */
char *record_as_datagram(const struct record *record, size_t *size);
char *record_as_line(const struct record *record);
