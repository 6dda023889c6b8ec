/*
 * One end of a connection: a non-blocking socket with a queue in each direction. Events are
 * edge-triggered, so the stream remembers whether a call is worth making.
 */
#pragma once

#include "agent/proxy/parse/buffer.h"

#include <netinet/in.h>
#include <openssl/types.h>
#include <systemd/sd-event.h>

/* Reading from one end pauses while this much waits to be written to the other. */
#define STREAM_BACKLOG ((size_t)64 << 10)

struct stream {
    sd_event_source *source; /* NULL while closed */
    int fd;
    SSL *tls; /* owned; if set, the queues hold plain text */
    bool readable, writable;
    bool ended;  /* nothing more will arrive */
    bool reset;  /* and what did arrive may be cut short */
    bool broken; /* nothing more can be sent */
    bool shut;   /* we have said that nothing more will be */
    struct buffer in, out;
    uint64_t n_read, n_written;
};

/* Starts to connect a non-blocking socket of the address's family. Leaves errno set on failure. */
int stream_connect(int fd, const struct in6_addr *address, uint16_t port);

/* Takes the socket, even on failure. The handler passes its events to stream_note(). */
int stream_open(struct stream *stream, sd_event *event, int fd, sd_event_io_handler_t handler,
                void *userdata);
void stream_note(struct stream *stream, uint32_t events);

/* Leaves the stream zeroed. With `abort` the peer sees a reset, not an orderly end. */
void stream_close(struct stream *stream, bool abort);

/* These two give true if anything changed: bytes moved, or the stream ended or broke. */
bool stream_fill(struct stream *stream);
bool stream_flush(struct stream *stream);

/* Records the outcome of a read or a write that was made elsewhere, and gives the same. */
bool stream_did_read(struct stream *stream, ssize_t size);
bool stream_did_write(struct stream *stream, ssize_t size);

/* Half-closes, once the queue has gone out. */
void stream_shut(struct stream *stream);

/* Makes the handler run again soon, if the socket is ready for anything. */
void stream_rearm(struct stream *stream);
