/* The worker's own confinement. */
#pragma once

/* From now on it can use sockets and read files, but not write one, run a program or signal. */
int filter_install(void);
