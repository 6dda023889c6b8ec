/*
 * Preparing a host, and making accounts designated or ordinary. All but enrollment_list() need
 * root. Each change may be repeated, and one that was cut short is completed by running it again.
 * *error is one line that the caller frees.
 */
#pragma once

#include "agent/lib/account.h"

#include <jansson.h>

/* The environment of the system's tools. */
#define TOOL_PATH "PATH=/usr/sbin:/usr/bin:/sbin:/bin"

struct enrollment_outcome {
    bool is_dry; /* the caller's: only find out whether anything would change */
    bool changed;
    json_t *warnings; /* the caller's array; texts are appended */
};

/* Keeps other changes out until the descriptor, which the caller closes, is closed. */
int enrollment_lock(char **error);

/* Makes Paddock's group and service user, and checks that the PAM module loads. */
int enrollment_prepare(struct enrollment_outcome *outcome, char **error);

/*
 * The names of the designated accounts, as an array that the caller owns; NULL with errno set.
 * Only `enumerate` finds one that has its shell from a directory and has never had a process.
 * For root, it also drops the note of an account that is no longer designated.
 */
json_t *enrollment_list(bool enumerate);

/* Changes nothing if the account, the host or the policy is unfit. */
int enrollment_enroll(const struct account *account, struct enrollment_outcome *outcome,
                      char **error);

int enrollment_release(const struct account *account, struct enrollment_outcome *outcome,
                       char **error);

/* Whether the account's systemd user manager is masked. */
bool enrollment_manager_is_masked(uid_t uid);
