/*
 * The checks of `paddock doctor`. They need root. Each appends to `report`, the caller's array, one
 * or more objects of {check, status, detail, fix}. The status is "ok", "warning" or "problem".
 */
#pragma once

#include "agent/lib/account.h"
#include "agent/lib/cleanup.h"

#include <jansson.h>

void doctor_check_host(json_t *report);

/* The mounts on which the host's sockets and pipes are not closed by the ID map. */
void doctor_check_id_map(json_t *report);

/* For one account, or with NULL for the host. */
void doctor_check_sshd(json_t *report, const char *account);

/* Profiles for nobody, and valueFiles that supply nothing. */
struct rules;
void doctor_check_policy_rules(json_t *report, const struct rules *rules);

/* The account's file rules that are skipped, and what no rule can cover. */
void doctor_check_account_rules(json_t *report, const struct account *account);

/* Whether its changes can have `file` records. Silent if the policy turns those off. */
struct settings;
void doctor_check_file_records(json_t *report, const struct account *account,
                               const struct settings *settings);

/* Whether the loaded policy lets sshd, cron and login join. Silent without SELinux. */
void doctor_check_selinux(json_t *report);

/* The designated accounts' services, asked for once. NULL if the report says why there are none. */
json_t *doctor_find_units(json_t *report);
void doctor_check_units(json_t *report, const json_t *services, const struct account *account);

/* Enrollment, units and strays. */
void doctor_check_account(json_t *report, const json_t *units, const struct account *account);

/* Runs a command as the account through PAM and the shell, and tests the sandbox from within. */
void doctor_probe(json_t *report, const struct account *account);

/* With no fix the status is "ok". The texts are copied and escaped. */
void doctor_problem(json_t *report, const char *check, const char *fix, const char *format, ...)
    PRINTF_LIKE(4);
void doctor_warning(json_t *report, const char *check, const char *fix, const char *format, ...)
    PRINTF_LIKE(4);
#define doctor_ok(report, check, ...) doctor_problem(report, check, NULL, __VA_ARGS__)
