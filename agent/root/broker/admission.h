/* The steps that a command and a session share: where the caller is, its settings, its view. */
#pragma once

#include "agent/planner/files/views.h"
#include "agent/root/broker/connection.h"

/* Starts zeroed, with its connection. A step that fails leaves the reason in `error`. */
struct admission {
    struct connection *connection;
    struct settings *settings;
    bool scrub;
    const char *subject;  /* the command, for the record of a refusal; not owned */
    const char *terminal; /* one of the host's that the session brings, or NULL; not owned */
    bool inside;          /* the caller is in the base */
    ino_t caller_view;
    struct view view;
    char *unconfined; /* why there is no view */
    char *error;
};

void admission_done(struct admission *admission);

/* Finds the settings for the caller's directory, or for the first workspace in place of home. */
int admission_read(struct admission *admission, bool from_home);

/* Finds the view, unless the policy lets things run without. Warns the caller of a failure. */
int admission_place(struct admission *admission);

/* Makes the view count as in use for as long as the connection lasts. */
int admission_hold_view(struct admission *admission);

/* Puts the settings on record. */
int admission_record(struct admission *admission);

/* Records the refusal and answers with it. */
void admission_refuse(struct admission *admission);

/* For the result of audit_record(): no record, no command. */
int admission_check_record(struct admission *admission, int result);

/* The working directory of the process with this folder in /proc, or NULL. The caller frees it. */
char *admission_directory(int process);

/* A new id for a session or a command. */
int admission_new_id(struct admission *admission, char id[SD_ID128_STRING_MAX]);
