/* Every request that the session process may make, and what each needs. */
#pragma once

#include "agent/lib/message.h"

/* As in struct helper_kind, with the broker. */
int verbs_serve(void *data, struct wire_message *request, struct wire_message *answer,
                char **error);
