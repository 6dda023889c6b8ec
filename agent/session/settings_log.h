/* The records about an account's settings. */
#pragma once

#include "managed/settings.h"

#include <time.h>

/* All zeroes at first. */
struct settings_log {
    time_t day;
    json_t *written;       /* a set of digests, and of ignored values as JSON */
    struct settings *last; /* known to be in that set */
};

/* Sees to it that the settings, and what they ignore, are on record for today. */
int settings_log_add(struct settings_log *log, const struct settings_account *account,
                     struct settings *settings, char **error);
