/* In a task, has root put its layer over the writable roots. See agent/root/mounts/layer.h. */
#pragma once

#include "agent/session/files/layout_state.h"

/*
 * Both give 1 if that has changed what the paths lead to. The first is for the roots that a plan
 * spells out, so that a layout rarely has to be made twice. The second leaves out those `asked`
 * for.
 */
int layer_ask_for_plan(const struct plan *plan, struct list *asked, char **error);
int layer_ask_for_layout(const struct layout *layout, const struct list *asked, char **error);
