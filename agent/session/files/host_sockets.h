/*
 * The fallback for the sockets that the ID map cannot close; see agent/root/mounts/id_map.h. It
 * knows those that the host has bound to an absolute path in this network namespace.
 */
#pragma once

#include "agent/lib/list.h"

/* Adds their names, sorted. */
int host_sockets_list(struct list *paths);
