/*
 * Which texts stay out of records. The account must not be able to choose them, or it could blank
 * a part of a command: so only the policy names the variables, and only the outside gives values.
 */
#pragma once

#include "agent/root/broker/connection.h"

/* The variables that the managed policy denies or masks, and under START_SCRUB envScrub's. The
 * caller frees the array. */
const char **redaction_names(const struct broker *broker, unsigned flags);

/* Their values in a command's environment, which keeps the texts. The caller frees the array. */
const char **redaction_secrets(const struct connection *caller, unsigned flags, bool is_inside,
                               const char *const *environment);
