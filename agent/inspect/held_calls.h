/* Reads a held call out of its caller, puts it on record and answers it. */
#pragma once

#include "agent/inspect/owners.h"
#include "agent/lib/message.h"

#include <linux/seccomp.h>

/* What is known of the processes under one filter. Starts zeroed. */
struct callers {
    struct wire_message context; /* root's WIRE_JOIN */
    struct wire_message secrets;
    size_t n_secrets;
    struct owner_group group;
    unsigned n_programs;
};

/* For when the context has come. */
int held_calls_begin(struct callers *callers);
void held_calls_end(struct callers *callers);

void held_calls_answer(struct callers *callers, int listener, const struct seccomp_notif *notice);
