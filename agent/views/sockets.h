/* The Unix sockets that processes in this network namespace have bound to absolute paths. */
#pragma once

#include "agent/views/list.h"

/* A descriptor for sockets_list(), or a negative errno. */
int sockets_open(void);

/* Adds the paths, sorted. After a failure the descriptor is of no more use. */
int sockets_list(int diag, struct list *paths);
