/* How a new connection says where it wants to go, for each kind of listener. */
#pragma once

#include "agent/proxy/request.h"

/* Takes the socket. */
void fronts_accept(struct worker *worker, enum channel_role role, int fd);
