/*
 * Marks the protected paths: files that programs outside the sandbox run or obey, and that stay
 * read-only inside a writable root. Failures are left in the layout's tree.
 */
#pragma once

#include "agent/session/files/layout_state.h"

void protect_home(struct layout *layout, struct node *home);
void protect_settings_file(struct layout *layout, const char *path);
void protect_project(struct layout *layout, struct node *root);

/* Also the repositories within searchDepth. */
void protect_workspace(struct layout *layout, struct node *root);
