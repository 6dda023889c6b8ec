/* Opens the account's files for a helper, which can open none for reading by itself. */
#pragma once

#include "agent/root/mounts/ceiling.h"

/*
 * Serves ASK_OPEN, with no more rights than the account has or could give itself. `base_root` may
 * be -1.
 */
int files_open(const struct settings_account *account, int base_root, struct file_ceiling *ceiling,
               const struct wire_message *request, struct wire_message *answer);
