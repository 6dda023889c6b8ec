/*
 * Where an account's settings files are, and whether they have changed. This only calls stat, and
 * with the account's file credentials, so root learns nothing that the account could not.
 */
#pragma once

#include "managed/file.h"
#include "managed/settings.h"

#include <limits.h>

#define LOCATE_SETTINGS ".claude/settings.json"
#define LOCATE_LOCAL_SETTINGS ".claude/settings.local.json"

struct locate_file {
    bool present;
    bool fixed; /* as in struct merge_layer */
    struct file_stamp stamp;
};

struct locate_result {
    char root[PATH_MAX];                     /* the project's; empty for none */
    struct locate_file files[SCOPE_DEFAULT]; /* by scope, without the managed one */
};

/*
 * The project root is the nearest folder, from cwd upwards and short of the home directory, that
 * has a .git or a settings file. cwd and flag_file may be NULL. With `own_tmp`, cwd is a path in a
 * sandbox, whose /tmp and the like are not the host's.
 */
int locate_settings(const struct settings_account *account, const char *cwd, bool own_tmp,
                    const char *flag_file, struct locate_result *result);
