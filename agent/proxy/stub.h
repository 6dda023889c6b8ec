/* The sandbox's resolver. It answers from the rules alone, and never passes a query on. */
#pragma once

#include "agent/proxy/worker.h"

/* Answers one query from the socket. Gives false if none was waiting. */
bool stub_serve(struct worker *worker, int fd);
