/* The steps that a command and a session share: where the caller is, the session's verdict, the
 * view. */
#pragma once

#include "agent/root/broker/connection.h"
#include "agent/root/mounts/view_table.h"

/* Starts zeroed, with its first two. A step that fails leaves the reason in `error`.
 * One that gives -EINPROGRESS has parked the connection, which starts from the top in a later turn.
 */
struct admission {
    struct connection *connection;
    connection_fn *step;                /* what it starts from */
    const struct wire_message *verdict; /* the connection's */
    bool is_fresh;                      /* it came in this turn, so its view can still be had */
    unsigned flags;                     /* of the verdict, with what the ceiling adds */
    const char *subject;                /* the command, for the record of a refusal; not owned */
    bool inside;                        /* the caller is in the base */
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

/*
 * Adds the descriptors and socket paths of a WIRE_JOIN. The secrets, or NULL, stay off record.
 * `host_mounts` is the mount namespace to which a PAM service will step out, or 0.
 */
int admission_join(struct admission *admission, const char *const *secrets, ino_t host_mounts,
                   struct wire_message *answer);
/* A new id for a session or a command. */
int admission_new_id(struct admission *admission, char id[SD_ID128_STRING_MAX]);
