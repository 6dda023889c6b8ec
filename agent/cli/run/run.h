/*
 * `paddock run`: one command in a sandbox of its own, with no daemon and no root.
 *
 * The calling process stays outside, serves the network and waits. One child, the builder, makes
 * the base and the view in a user namespace and keeps the rules holding. The other is the command.
 */
#pragma once

#include "agent/cli/run/request.h"

/*
 * Gives the command's status as a shell would report it, or a negative errno and one line that the
 * caller frees. Takes over the process's signals and its standard input and output.
 */
int run_sandboxed(const struct run *run, char **error);
