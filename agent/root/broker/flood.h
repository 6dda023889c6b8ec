/* Refusals that cost the caller nothing. Past a few each second, one record counts them. */
#pragma once

#include "agent/root/broker/broker.h"

void flood_record_refusal(struct broker *broker, const char *reason);

/* Writes what is still owed. */
void flood_end(struct broker *broker);
