/*
 * The addresses of the hosts that have rules on requests. A server there answers to those names
 * whatever a connection was opened for, so such a connection has to be read too.
 */
#pragma once

#include "agent/proxy/resolver.h"
#include "managed/network_rules.h"

struct neighbours;

/* `on_news` is called from the event loop after each round of look-ups. NULL on failure. */
struct neighbours *neighbours_new(sd_event *event, struct resolver *resolver,
                                  void (*on_news)(void *data), void *data);

void neighbours_follow(struct neighbours *neighbours, const struct rules *rules);

/* False until the first round for these names is over. Starts another if the last one is old. */
bool neighbours_are_known(struct neighbours *neighbours);

/* For an address that was dialled for such a host, which may have been named by a pattern. */
void neighbours_add(struct neighbours *neighbours, const struct in6_addr *address);

bool neighbours_have(const struct neighbours *neighbours, const struct in6_addr *address);
