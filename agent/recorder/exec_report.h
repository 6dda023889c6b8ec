/* What the inspector tells the recorder: a held call to record and answer, or the base's end. */
#pragma once

#include "agent/lib/message.h"

#include <sys/types.h>

/* Owns nothing. */
struct exec_report {
    uint64_t id;                              /* of the held call */
    const char *session, *policy, *directory; /* may be NULL */
    const char *program;
    const char *arguments; /* quoted as for a shell */
    int listener;
    pid_t process, parent;
    int n_omitted;
};

int exec_report_send(int fd, const struct exec_report *report);
int exec_report_send_end(int fd);

/*
 * Gives 1 and a report that lasts as long as the message, 0 for the base's end, or a negative
 * errno. Nothing in it is taken on trust, and it has no say in the record's event or account.
 */
int exec_report_receive(int fd, struct wire_message *message, struct exec_report *report);
