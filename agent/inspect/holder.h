/* A helper's side of agent/lib/hold_protocol.h. */
#pragma once

#include "agent/lib/hold_protocol.h"
#include "agent/lib/message.h"

/* Without this, as in the `paddock` command, every request fails with -ENOTCONN. */
void holder_use(int fd);

/* Waits for the answer, and gives its result. Clears the request. Exits if the holder has ended. */
int holder_ask(struct wire_message *request, struct wire_message *answer);
/* The same for a request with one field. */
int holder_ask_number(enum hold_verb verb, char tag, uint64_t number, struct wire_message *answer);
int holder_ask_name(enum hold_verb verb, const char *name, struct wire_message *answer);

/* Opens a file or folder, through HOLD_READ if need be. Gives a descriptor, which the caller
 * closes. */
int holder_read(const char *path);
