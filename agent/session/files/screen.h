/*
 * A mount that hides a file goes when the host replaces the file, and none can hide a file that is
 * yet to come. So a read-only folder with a denied name in it is covered by a screen: a folder of
 * ours that has the same names, with each allowed one mounted in. The host cannot change that.
 */
#pragma once

#include "agent/session/files/layout_state.h"

/* After the nodes have their effective access: flags such folders, and adds a node for each entry.
 */
void screen_choose(struct layout *layout);
