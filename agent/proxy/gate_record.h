/* The `request` and `push` records of a gate. No query, header or body is in them. */
#pragma once

#include "agent/proxy/gate_state.h"

/* METHOD HOST:PORT/PATH, with no secret of a known form. The caller frees it. */
char *gate_describe(const struct gate *gate);

void gate_record(const struct gate *gate, const struct rules_decision *decision);
void gate_record_push(const struct gate *gate, const struct push_command *command,
                      const struct rules_decision *decision);

/* HOST/PATH of the repository that it pushes to. The caller frees it. */
char *gate_repository(const struct gate *gate);
