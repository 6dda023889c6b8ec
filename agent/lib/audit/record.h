/* A record in memory, and its forms for journald and for files. */
#pragma once

#include "agent/lib/cleanup.h"

#include <stdint.h>
#include <sys/uio.h>

#define RECORD_FIELDS_MAX 24

/* Starts zeroed. Each field is NAME=VALUE, in valid UTF-8. */
struct record {
    char *fields[RECORD_FIELDS_MAX];
    size_t count;
    bool incomplete; /* a field could not be added */
};

void record_done(struct record *record);

/* Escapes the value. */
void record_add(struct record *record, const char *prefix, const char *name, const char *value);
void record_add_number(struct record *record, const char *name, uint64_t value);

size_t record_size(const struct record *record);

/* Shortens each field to at most `limit` bytes. Gives the number of bytes that went. */
size_t record_cut(struct record *record, size_t limit);

/* In journald's native protocol, without its number. The caller frees iov_base. */
int record_as_datagram(const struct record *record, struct iovec *datagram);

/*
 * A line of a file is a head, which RECORD_HEAD formats from the number and the time, and a body.
 * The names are those of `journalctl -o json`. The caller frees the body, which is NULL on failure.
 */
#define RECORD_HEAD_START "{\"PADDOCK_SEQ\":\""
#define RECORD_HEAD_TIME "\",\"__REALTIME_TIMESTAMP\":\""
#define RECORD_HEAD RECORD_HEAD_START "%" PRIu64 RECORD_HEAD_TIME "%" PRIu64 "\","
char *record_as_body(const struct record *record);

/* Goes between the head and the body of a line that the journal may have too. */
#define RECORD_COPY "\"PADDOCK_COPY\":\"yes\","
