/* Fills a screen: a folder of ours that covers one of the host's. See agent/session/files/screen.h.
 */
#pragma once

#include "agent/lib/operation.h"

/*
 * Gives it these names, as links and as empty files and folders. `visible` is the screen in the
 * current namespace, and `original` is the folder in the mirror.
 */
int screen_fill(int visible, int original, const struct operations *names);
