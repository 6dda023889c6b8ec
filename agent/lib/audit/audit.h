/*
 * Audit records. A writer hands each one to paddock-log, which alone numbers, chains and keeps
 * them; queue.h says how. Root writes any record, and a helper only what its channel allows.
 */
#pragma once

#include "agent/lib/audit/events.h"
#include "agent/lib/cleanup.h"
#include <stdint.h>

/* The name lacks its PADDOCK_ prefix. A field with a NULL value is left out. */
struct audit_field {
    const char *name;
    const char *value;
};

#define AUDIT_FIELDS(...) ((const struct audit_field[]){__VA_ARGS__, {NULL, NULL}})

/*
 * Writes one record; `fields` may be NULL. The format gives its MESSAGE. Values may hold any bytes:
 * control characters and invalid UTF-8 are written as escapes. After a negative errno, refuse what
 * the record stands for. A task's broker and its helpers add TASK to each.
 *
 * On a channel this waits for as long as the account is slowed or paddock-log is away. A broker
 * never waits: a command or a login gets -EDQUOT while audit_is_behind(). The records of the
 * `paddock` command, and of the daemon's start and stop, wait two seconds at most for their number.
 */
int audit_record(enum audit_event event, const struct audit_field *fields, const char *format, ...)
    PRINTF_LIKE(3);

/*
 * For root: a descriptor, which the caller closes, through which one helper can write these events
 * in this account's name and no others. With a NULL account it may name any, or none. It outlasts
 * the daemon and the log's process, and polls as an error while the latter is away.
 */
int audit_open_channel(const char *account, uint64_t events);

/*
 * For that helper, before it loads its filter: from now on its records go there, and it ignores
 * SIGPIPE. Its threads may all write, but no second process may.
 */
void audit_use_channel(int fd);
/* What that has put in place of root's queue, or NULL. */
struct queue_frame;
extern int (*audit_send)(const struct queue_frame *frame);

/* Gives a negative errno if a record would find no sink now. Writes none. */
int audit_check_sinks(void);

/* For root: whether paddock-log has yet to take megabytes of what this process has written. */
bool audit_is_behind(void);

/* For root: starts paddock-log with this stderr, unless it runs. So does each record and channel.
 */
void audit_start_log(int errors);
