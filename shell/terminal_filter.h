/* The seccomp filter of paddock-terminal. */
#pragma once

int terminal_filter_load(void);
