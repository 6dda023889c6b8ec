/* The steps that a command and a session share: where the caller is, the planner's verdict, the
 * view. */
#pragma once

#include "agent/root/broker/connection.h"
#include "agent/root/mounts/view_table.h"

/* Starts zeroed, with its connection. A step that fails leaves the reason in `error`. */
struct admission {
    struct connection *connection;
    struct wire_message verdict; /* the planner's, and so not to be trusted */
    unsigned flags;              /* of the verdict, with what the ceiling adds */
    unsigned sandbox_version;    /* that the verdict's view is of */
    const char *subject;         /* the command, for the record of a refusal; not owned */
    bool inside;                 /* the caller is in the base */
    ino_t caller_view;
    struct live_view *view;
    char *inner;      /* the verdict's FIELD_INNER with no secret in it, or NULL */
    char *unconfined; /* why there is no view */
    char *error;
};

void admission_done(struct admission *admission);

/*
 * Gets the verdict for the caller's directory, or for the first workspace in place of home. `flags`
 * is 0 or START_ALLOWED. Sets the connection's digest if the settings could be read.
 */
int admission_judge(struct admission *admission, unsigned flags);
/*
 * Finds the view, unless the policy lets things run without, and warns the caller of a failure.
 * `terminal` is one of the host's that must have its name there, or NULL.
 */
int admission_place(struct admission *admission, const char *terminal);
/* Records the refusal and answers with it. */
void admission_refuse(struct admission *admission);

/* For the result of audit_record(): no record, no command. */
int admission_check_record(int result, char **error);

/* The working directory of the process with this folder in /proc, or NULL. The caller frees it. */
char *admission_directory(int process);
/* A new id for a session or a command. */
int admission_new_id(struct admission *admission, char id[SD_ID128_STRING_MAX]);
