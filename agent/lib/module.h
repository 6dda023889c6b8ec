/*
 * A helper that meets files as an account, and has no other right of that account's. An exec resets
 * the file-system uid, so root cannot start it that way. It starts agent/root/become.c instead,
 * which gives up root and only then loads the helper's code.
 */
#pragma once

/* The helper keeps the supplementary groups of the process that starts it. */
enum module_argument {
    MODULE_VERSION = 1, /* MODULE_RELEASE */
    MODULE_USER,        /* the uid to run as */
    MODULE_UID,         /* the account's */
    MODULE_GID,
    MODULE_OWN_ARGUMENTS,
};

/* A broker can outlive the helpers of its release by a moment. This changes with their messages. */
#define MODULE_RELEASE "5"

/* Called with no capability, and with all of the program's arguments. Gives the exit status. */
__attribute__((visibility("default"))) int module_main(int argc, char **argv);
