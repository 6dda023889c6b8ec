/*
 * `exec` records. The sandbox's seccomp filter holds each execve until the account's recorder has
 * written it down. The recorder is paddock-inspect, outside the sandbox. It lasts as long as the
 * base, so a restart of the daemon neither stops commands nor leaves them unrecorded.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* What the records of one join say. Nothing is kept past the call. */
struct recorder_join {
    uid_t uid;
    gid_t gid;
    const char *account;
    const char *session;       /* or NULL */
    const char *policy;        /* the settings' digest */
    const char *const *denied; /* names of variables whose values stay off record; ends with NULL */
    const char *const *secrets; /* values that stay off record; NULL, or ends with NULL */
    int base;                   /* a pidfd of the base's first process */
    ino_t host_mounts; /* programs in this mount namespace are root's, and not recorded; or 0 */
    pid_t service;     /* the PAM service that joins, or 0 */
    const char *command_id; /* or NULL */
    bool is_probe;
};

/*
 * Gives the socket on which the joining process sends its seccomp listener, as a message with one
 * descriptor; the caller closes it. Starts the recorder if there is none, as an orphan.
 * The caller is single-threaded root, with the account's supplementary groups.
 */
int recorder_connect(const struct recorder_join *join);

/* Gives a bare connection, and starts the recorder if need be. Only the ids, account and base
 * count. */
int recorder_reach(const struct recorder_join *join);

/*
 * Gives a blocking stream for a process without privilege, which the caller closes. On it, each
 * RECORDER_CALLER and RECORDER_SOCKET is answered in turn. Any other message ends it, and so does
 * the recorder's end. Starts the recorder if need be.
 */
int recorder_open_questions(const struct recorder_join *join);

/* Sends a message to the recorder of that base, if it has one, and waits for no answer. */
struct wire_message;
int recorder_tell(uid_t uid, int base, struct wire_message *message);
