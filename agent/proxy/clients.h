/* Finds the process behind a connection: the kernel names its socket, and the inspector its holder.
 */
#pragma once

#include "agent/lib/channel.h"
#include "agent/lib/message.h"

/* Takes the descriptor of a CHANNEL_FINDER or CHANNEL_DIAGNOSTICS order. */
void clients_take(enum channel_type type, int fd);

/*
 * Sets the packet's CLIENT_ texts, as far as they are known; they point into `answer`, which the
 * caller clears. `ends` is the address and port of a TCP socket in the sandbox, and then its
 * peer's.
 */
void clients_find(const char *ends, struct channel_packet *packet, struct wire_message *answer);
