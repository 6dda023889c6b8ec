/* What a helper may do by itself. Each gives 0 or a negative errno. */
#pragma once

/* The session process lists folders and looks at names, and neither reads nor writes a file. */
int filter_install(void);

/* paddock-policy opens nothing at all. */
int filter_install_for_policy(void);
