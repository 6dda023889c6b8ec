/*
 * Audit records. Any of Paddock's root processes may write one: they share the sequence counter.
 * A record goes to journald and the spool (spool.h), or else to the fallback file. What exceeds an
 * account's budget (budget.h) goes to that account's overflow file.
 */
#pragma once

#include "agent/lib/cleanup.h"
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
    AUDIT_EVENT_COUNT,
};

/* The name lacks its PADDOCK_ prefix. A field with a NULL value is left out. */
struct audit_field {
    const char *name;
    const char *value;
};

#define AUDIT_FIELDS(...) ((const struct audit_field[]){__VA_ARGS__, {NULL, NULL}})

/*
 * Writes one record; `fields` may be NULL. The format gives its MESSAGE. Values may hold any bytes:
 * control characters and invalid UTF-8 are written as escapes. Gives a negative errno if the
 * record might not be kept. Waits for journald for a fifth of a second at most.
 */
int audit_record(enum audit_event event, const struct audit_field *fields, const char *format, ...)
    PRINTF_LIKE(3);

#define AUDIT_BIT(event) ((uint64_t)1 << (event))

/*
 * For root: a descriptor, which the caller closes, through which one helper can write these events
 * in this account's name and no others. With a NULL account it may name any, or none. It outlasts
 * the daemon and the log's process.
 */
int audit_open_channel(const char *account, uint64_t events);

/* For that helper, before it loads its filter: from now on its records go there. */
void audit_use_channel(int fd);

/* Gives a negative errno if a record would find no sink now. Writes none. */
int audit_check_sinks(void);
