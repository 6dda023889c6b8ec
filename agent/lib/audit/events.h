/* The names and journal ids of the audit events. Static. */
#pragma once

#include "agent/lib/audit/audit.h"

/* The shell and the PAM module write this one themselves when there is no daemon. */
#define AUDIT_REFUSED_ID "7c1e5a0d94b84f0b8e6a3d52c1f09a08"

struct audit_event_info {
    const char *name;
    const char *message_id;
    int priority;
};

extern const struct audit_event_info audit_events[AUDIT_EVENT_COUNT];
