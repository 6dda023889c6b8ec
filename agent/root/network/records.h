/*
 * What the worker reports: audit records, and the recent denials that `why --last` and the note
 * after a failed command are made from. In a flood, equal reports share one record with a count.
 */
#pragma once

#include "agent/lib/channel.h"
#include "agent/root/network/flows.h"

#include <jansson.h>
#include <systemd/sd-event.h>

struct records;

/*
 * Copies the name. `on_loss` is called when traffic that was counted, and
 * let through, cannot be put on record.
 */
struct records *records_new(sd_event *event, const char *account, void (*on_loss)(void *data),
                            void *data);

/* Writes what is still being counted. Accepts NULL. */
void records_free(struct records *records);

/* The digest that later records carry. */
void records_set_policy(struct records *records, const char *digest);

/*
 * Takes a CHANNEL_ALLOWED, CHANNEL_DENIED or CHANNEL_INJECTED packet that names a host. Gives a
 * negative errno if its record cannot be written.
 */
int records_add(struct records *records, const struct channel_packet *packet);

/* The same for a CHANNEL_REQUEST or CHANNEL_PUSH packet. */
int records_add_request(struct records *records, const struct channel_packet *packet);

struct flows *records_flows(struct records *records);

/* The number of denials so far: take it when a command starts, for `since` below. */
uint64_t records_denial_count(const struct records *records);

/*
 * A new array of the latest denials after the first `since`, oldest first: {time, host, port,
 * route, reason, count}, with key, rule, source and line where a rule decided. `time` is in seconds
 * since the epoch, and the port of a look-up is 0. Every string is safe to print.
 */
json_t *records_recent_denials(const struct records *records, uint64_t since);
