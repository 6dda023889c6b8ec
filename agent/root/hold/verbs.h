/* What the three holders of agent/lib/hold_protocol.h have in common. */
#pragma once

#include "agent/lib/confine_rules.h"
#include "agent/lib/hold_protocol.h"
#include "agent/lib/message.h"
#include "agent/lib/spawn.h"

/* A list of these ends with one that has no function. */
struct verb {
    enum hold_verb type;
    int (*serve)(const struct wire_message *request, struct wire_message *answer);
};

struct holder {
    const struct verb *verbs;
    unsigned capabilities; /* that it keeps */
    const struct confine_rule *rules;
    int kept_fd; /* the one of the helper's descriptors that it needs too, or 0 */
};

/* Starts the helper, confines this process, and serves the helper until that ends. */
_Noreturn void verbs_serve(const struct holder *holder, struct spawn helper);

/* The folder in /proc of the request's process, which the caller closes. */
int verbs_open_process(const struct wire_message *request);

/* Adds an entry of such a folder to an answer to HOLD_OPEN, unless it is gone. */
void verbs_lend(struct wire_message *answer, int process, const char *name, int flags);
