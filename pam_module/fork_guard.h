/*
 * The guard keeps a service from starting anything: while it lasts, the process ends instead of
 * forking. It covers what a stack cannot express, since sudo carries on after some errors, and
 * since a line may be skipped. Other modules can still fork.
 */
#pragma once

#include <security/pam_modules.h>
#include <stdbool.h>

enum guard {
    GUARD_NONE,
    GUARD_FOR_JOIN, /* a later line is to join the sandbox */
    GUARD_REFUSED,  /* the account hook has refused, and let the service go on */
};

/* It lasts until it is set to GUARD_NONE, or until pam_end(). False if it could not be set. */
bool guard_set(pam_handle_t *pamh, enum guard guard);

enum guard guard_get(const pam_handle_t *pamh);

/* Logs the reason, tells it unless a refusal was told, and ends with Paddock's status. */
_Noreturn void guard_exit(pam_handle_t *pamh, const char *reason);
