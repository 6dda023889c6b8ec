/* Names the mutations of a GraphQL request. Pure. */
#pragma once

#include "agent/lib/list.h"

#define GRAPHQL_SIZE_MAX ((size_t)1 << 20)

/*
 * Takes the JSON body of one request or of a batch. Adds the fields of every mutation in it,
 * sorted, whichever operation the request chooses. False for all in which a server might find
 * another, such as a stored query or a fragment at the top of a mutation.
 */
bool graphql_read(const char *body, size_t size, struct list *mutations);
