/*
 * Synthetic addresses, from CHANNEL_STAND_INS, and the names that they stand for. The table is a
 * file that outlasts the worker, since programs keep addresses. It grants nothing: a name is
 * checked again for each connection.
 */
#pragma once

#include "managed/domain.h"

struct names;

/* Maps the file for good. NULL on failure, with errno set. */
struct names *names_map(int fd);

/* When the table is full, the address that was given out first stops working. */
struct in_addr names_assign(struct names *names, const struct domain_host *host);

/* Sets *host only if the address stands for a name. */
bool names_find(const struct names *names, const struct in6_addr *address,
                struct domain_host *host);
