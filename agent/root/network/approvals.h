/* The hosts that wait for approval, and those that have it for a time. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Both map a host to {id}, the approved ones with `until` too. */
struct approvals {
    json_t *waiting;
    json_t *approved;
};

int approvals_init(struct approvals *approvals);
void approvals_done(struct approvals *approvals);

/* The id of the request that waits for this host, or NULL. */
const char *approvals_waiting(const struct approvals *approvals, const char *host);
bool approvals_have_room(const struct approvals *approvals);
int approvals_wait(struct approvals *approvals, const char *host, const char *id);

/* Ends the host's request. It is approved until that time, which may have passed. */
void approvals_settle(struct approvals *approvals, const char *host, const char *id,
                      uint64_t until);

/* Forgets what has run out. Gives a new list of rules, and the time when the next one runs out. */
json_t *approvals_describe(struct approvals *approvals, uint64_t now, uint64_t *next);
