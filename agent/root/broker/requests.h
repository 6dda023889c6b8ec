/* Every request that a broker answers: who may send it, how large and how often. */
#pragma once

#include "agent/root/broker/connection.h"

void request_dispatch(struct connection *connection);
