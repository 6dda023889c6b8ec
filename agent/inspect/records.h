/* The recorder's two kinds of record. Writing one waits while the account is over its budget. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Owns its texts. */
struct exec_report {
    char *session, *policy, *directory, *command_id; /* may be NULL */
    char *program;
    char *arguments; /* quoted as for a shell */
    pid_t process, parent;
    uid_t uid;
    size_t n_omitted;
    bool is_probe;
};

/* Owns nothing. Any text but the action may be NULL. */
struct file_report {
    const char *action, *path, *session, *reason;
    pid_t process, parent; /* or 0 */
    uint64_t count;
    const char *access, *program; /* of one that is denied */
};

/* The name must last. */
void records_start(const char *account, int channel);

/* Lets the held call go on once it is on record, and fails it otherwise. */
void records_release_call(int listener, uint64_t id, const struct exec_report *call);
void exec_report_clear(struct exec_report *report);

void records_write_file(const struct file_report *change);
