/* What the files behind enrollment.h share. */
#pragma once

#include "agent/enrollment/enrollment.h"
#include "agent/lib/text.h"
#include "managed/settings.h"

/* Runs a system tool with a fixed PATH and its output on stderr. */
int enrollment_run(const char *const *argv, char **error);
#define ENROLLMENT_RUN(error, ...) enrollment_run((const char *const[]){__VA_ARGS__, NULL}, error)

/* Whether one of Paddock's helpers runs under this name. */
bool enrollment_is_own_user(const char *name);

void enrollment_warn(struct enrollment_outcome *outcome, const char *format, ...) PRINTF_LIKE(2);

/* 1 if /etc/group lists the account as a member of Paddock's group. */
int enrollment_is_member(const struct account *account);

/* Whether the account and the host's wiring allow enrollment. */
int enrollment_check_account(const struct account *account, char **error);

/* Whether a sandbox can be built and joined here, if the settings insist on one. */
int enrollment_check_sandbox(const struct settings *settings, char **error);

/* Makes missing workspaces, and missing writable folders in the home directory, as the account. */
int enrollment_make_folders(const struct account *account, const struct settings *settings,
                            struct enrollment_outcome *outcome, char **error);
