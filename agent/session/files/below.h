/*
 * In a task, the real files below its layer. The task sees what the host makes there, but the
 * overlay tells no watch of it, and can leave it out of a listing.
 */
#pragma once

#include <stdbool.h>

/* Takes a descriptor of the real root. Until then, this is no task. */
void below_start(int real_root);
bool below_is_task(void);

/* The real file at this path, or a negative errno. With `to_list`, a folder that can be read. */
int below_open(const char *path, bool to_list);
/* The same for a file that is open. Gives -ENOENT unless that is on an overlay. */
int below_open_twin(int fd, bool to_list);
