/* Long output on a terminal goes through a pager, as journalctl's does. */
#pragma once

#include "agent/cli/cli.h"

/* From here on, stdout and a terminal's stderr lead to the pager, if there is to be one. */
void pager_start(const struct cli_call *call);

/* Whether the reader has left the pager before the end of the output, which is no failure. */
bool pager_was_left(void);

/* Waits until the reader has left it. Gives false if it could not be started, which it has said. */
bool pager_finish(void);
