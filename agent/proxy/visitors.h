/* Connections that come in through a published port. The end inside counts as the client. */
#pragma once

#include "agent/proxy/connection.h"

/* Takes one of the three orders about them, and its descriptor if it has one. */
void visitors_hear(struct worker *worker, const struct channel_header *order, int fd);
