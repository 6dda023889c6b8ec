/*
 * Sending to journald. sd_journal_sendv() will not do: it reports success when the socket is
 * missing, and blocks when nobody reads it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* Gives a descriptor. */
int journal_connect(void);

/* Waits for room in journald's queue, until a time of CLOCK_MONOTONIC. */
bool journal_await_room(int fd, uint64_t deadline);

/* Adds the number to the datagram. Never blocks: gives -EAGAIN if the queue is full. */
int journal_send(int fd, struct iovec datagram, const char *stamp);
