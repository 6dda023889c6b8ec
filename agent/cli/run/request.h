/* What `paddock run` has been asked to do. */
#pragma once

#include "managed/settings.h"

/* Everything here stays the caller's. */
struct run {
    const struct settings_account *account;
    struct settings *settings;
    const char *directory;
    const char *settings_file; /* absolute, or NULL; the command cannot change it */
    char *const *argv;
};
