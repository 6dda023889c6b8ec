/* The names and journal ids of the audit events. Static. */
#pragma once

#include <stdint.h>

enum audit_event {
    AUDIT_SETTINGS,
    AUDIT_SETTING_IGNORED,
    AUDIT_SESSION_OPEN,
    AUDIT_SESSION_CLOSE,
    AUDIT_COMMAND,
    AUDIT_EXIT,
    AUDIT_EXEC,
    AUDIT_REFUSED,
    AUDIT_EGRESS,
    AUDIT_DAEMON_START,
    AUDIT_DAEMON_STOP,
    AUDIT_HEARTBEAT,
    AUDIT_POLICY_LOADED,
    AUDIT_POLICY_INVALID,
    AUDIT_ENROLL,
    AUDIT_RELEASE,
    AUDIT_CREDENTIAL,
    AUDIT_APPROVAL,
    AUDIT_STRAY,
    AUDIT_KILLED,
    AUDIT_CREDENTIAL_CHANGED,
    AUDIT_FINDING,
    AUDIT_EGRESS_CLOSE,
    AUDIT_FILE,
    AUDIT_APPLY,
    AUDIT_STOP,
    AUDIT_FREEZE,
    AUDIT_THAW,
    AUDIT_EVIDENCE,
    AUDIT_REQUEST,
    AUDIT_PUSH,
    AUDIT_TASK,
    AUDIT_EVENT_COUNT,
};

/* The shell and the PAM module write this one themselves when there is no daemon. */
#define AUDIT_REFUSED_ID "7c1e5a0d94b84f0b8e6a3d52c1f09a08"

#define AUDIT_BIT(event) ((uint64_t)1 << (event))

struct audit_event_info {
    const char *name;
    const char *message_id;
    int priority;
};

extern const struct audit_event_info audit_events[AUDIT_EVENT_COUNT];
