/* What a service does, from the properties that bus_describe_service() gives. */
#pragma once

#include "agent/lib/account.h"

#include <jansson.h>
#include <stdbool.h>

/* Points into the service. */
struct service_command {
    const char *property; /* such as "ExecStartEx" */
    const char *program;
    const json_t *argv, *flags;
};

/* Whether the property lists commands. Without its last two letters, it is the unit file's key. */
bool service_is_command_list(const char *property);

struct service_command service_command(const json_t *service, const char *property, size_t index);

/* One of systemd's words for the prefixes, such as "ignore-failure". */
bool service_has_flag(const struct service_command *command, const char *flag);

/* Whether it runs as the service's user, and not through Paddock's shell. */
bool service_is_unconfined(const json_t *service, const struct service_command *command);

/* The program of the first such command of one list, or with NULL of all. NULL if none is. */
const char *service_first_unconfined(const json_t *service, const char *property);

/* Its name, which for a template has no instance. The caller frees it. */
char *service_name(const json_t *service);

/* The account that a User= names, by name or by number, or NULL. The caller frees it. */
struct account *service_find_account(const char *user);

/* A copy of the text with each `old` replaced. The caller frees it. */
char *service_replace(const char *text, const char *old, const char *new);
