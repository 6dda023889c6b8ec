/* What the worker knows of the host's network: names, through c-ares, and its own addresses. */
#pragma once

#include "managed/address.h"

#include <stdbool.h>
#include <systemd/sd-event.h>

#define LOOKUP_ADDRESSES_MAX 16

struct resolver;

/* IPv4 addresses come first. */
struct lookup {
    bool finished;
    const char *failure; /* static; set if there is no address */
    struct in6_addr addresses[LOOKUP_ADDRESSES_MAX];
    size_t count;
    void (*wake)(void *userdata);
    void *userdata;
    struct resolver *resolver;
    bool released;
};

int resolver_new(sd_event *event, struct resolver **resolver);

/*
 * Resolves exactly this name, with no search list. If the result is not finished on return, `wake`
 * is called when it is. The caller releases it, finished or not.
 */
struct lookup *resolver_look_up(struct resolver *resolver, const char *name,
                                void (*wake)(void *userdata), void *userdata);
void resolver_release(struct lookup *lookup);

/* As they are now; valid until the next call. The worker exits if it cannot tell. */
const struct address_set *resolver_own_addresses(struct resolver *resolver);
