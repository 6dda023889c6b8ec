/* A service as it would be without the drop-in of `paddock wrap`, which hides its own commands. */
#pragma once

#include "agent/cli/units/bus.h"

#define WRAPPER_NAME "zz-paddock.conf"

/*
 * Gives a new reference to `service` if it has no such drop-in. Otherwise systemd loads a copy of
 * its other files under another name, which needs root. The service itself is not touched.
 */
int unwrapped_describe(sd_bus *bus, json_t *service, json_t **unwrapped, char **error);
