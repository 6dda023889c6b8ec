/* A temporary folder that stands for the host's root, and settings from a policy's text. */
#pragma once

#include "managed/settings.h"

/* Whoever runs the test, with the home directory "/home". */
const struct settings_account *scratch_account(void);

/* Makes the folder, enters it, and gives a descriptor that scratch_close() closes. */
int scratch_open(void);
void scratch_close(void);

/* Makes "folder/", "link -> target", "file = text" or "file", and the folders above it. */
void scratch_make(const char *entry);
void scratch_remove(const char *path);

/* The caller owns the reference. */
struct settings *scratch_settings(const char *policy_text);
