/* The seccomp filter of the planner and the resolver. They can list folders and look at names, and
 * open no file. */
#pragma once

int filter_install(void);
