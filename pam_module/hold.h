/*
 * A hold keeps a service from starting anything: while it lasts, the process ends instead of
 * forking. It covers what a stack cannot express, since sudo carries on after some errors, and
 * since a line may be skipped. Other modules can still fork.
 */
#pragma once

#include <security/pam_modules.h>
#include <stdbool.h>

enum hold {
    HOLD_NONE,
    HOLD_FOR_JOIN, /* a later line is to join the sandbox */
    HOLD_REFUSED,  /* the account hook has refused, and let the service go on */
};

/* It lasts until it is set to HOLD_NONE, or until pam_end(). False if it could not be set. */
bool hold_set(pam_handle_t *pamh, enum hold hold);

enum hold hold_get(const pam_handle_t *pamh);

/* Logs the reason, and ends the process with Paddock's status. */
_Noreturn void hold_exit(pam_handle_t *pamh, const char *reason);
