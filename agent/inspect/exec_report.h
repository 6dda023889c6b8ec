/* What the inspector tells the recorder: a held call to record and answer, changed files, or the
 * base's end. */
#pragma once

#include "agent/lib/message.h"

#include <sys/types.h>

/* Owns nothing. */
struct exec_report {
    uint64_t id;                                           /* of the held call */
    const char *session, *policy, *directory, *command_id; /* may be NULL */
    const char *program;
    const char *arguments; /* quoted as for a shell */
    int listener;
    pid_t process, parent;
    int n_omitted;
    uid_t uid;
    bool is_probe;
    const char *const *words; /* only to be sent: all of them if a rule may apply, or else NULL */
};

#define EXEC_REPORT_WORD WIRE_VARIABLE

int exec_report_send(int fd, const struct exec_report *report);
/* Owns nothing. Any text but the action may be NULL. */
struct file_report {
    const char *action, *path, *session, *reason;
    pid_t process, parent; /* or 0 */
    uint64_t count;
    const char *access, *program; /* of one that is denied */
};

int file_report_send(int fd, const struct file_report *report);
/* For a message on which exec_report_receive() has given EXEC_REPORT_FILE. */
struct file_report file_report_read(const struct wire_message *message);

#define EXEC_REPORT_FILE 2

int exec_report_send_end(int fd);

/*
 * Gives 1 and a report that lasts as long as the message, 0 for the base's end, EXEC_REPORT_FILE,
 * or a negative errno. Nothing in it is taken on trust, and it has no say in the record's event or
 * account.
 */
int exec_report_receive(int fd, struct wire_message *message, struct exec_report *report);
