/*
 * The fallback for the sockets that the ID map cannot close; see agent/root/mounts/id_map.h. It
 * knows those that the host has bound to an absolute path in this network namespace.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/lib/paths.h"

/*
 * paddock-watch writes to this file when there is a new one outside the folders that a base
 * replaces. It holds a write lock on it for as long as it can miss none.
 */
#define HOST_SOCKETS_BELL PADDOCK_RUN_DIR "/bell"

/* Adds their names, sorted. With `numbered`, "/" and a number tell those of one name apart. */
int host_sockets_list(struct list *paths, bool numbered);
