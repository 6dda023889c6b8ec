/* The files that masking needs: some last beside the sandbox, and the others show inside it. */
#pragma once

#include "agent/lib/message.h"
#include "agent/root/network/egress.h"

/* Serves ASK_STORE and ASK_LOAD. */
int store_serve(struct egress *egress, const struct wire_message *request,
                struct wire_message *answer);
