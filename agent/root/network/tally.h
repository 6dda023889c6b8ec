/* Lists of the worker's reports, in which equal ones are counted together. */
#pragma once

#include "agent/lib/channel.h"

#include <stdbool.h>
#include <time.h>

#define TARGET_MAX (CHANNEL_TEXT_MAX + sizeof("[]:65535"))

/* A packet that owns its texts. */
struct tally {
    struct tally *next;
    struct channel_packet packet;
    uint64_t count;
    uint64_t serial; /* of the latest denial that it stands for */
    time_t time;
    uint64_t bytes_in, bytes_out; /* of the closed connections that it stands for */
    char texts[];
};

/* NULL if memory ran out. */
struct tally *tally_new(const struct channel_packet *packet);
bool tally_is_same(const struct channel_packet *a, const struct channel_packet *b);
/* Counts the packet in the list, and moves its tally to the front. NULL if memory ran out. */
struct tally *tally_count(struct tally **list, const struct channel_packet *packet);
void tally_cut(struct tally **list, size_t kept);
bool tally_is_denial(const struct channel_packet *packet);

/* HOST:PORT, for a message. */
const char *tally_target(const struct channel_packet *packet, char target[TARGET_MAX]);
