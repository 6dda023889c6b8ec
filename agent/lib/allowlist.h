/*
 * The seccomp filter of a root process that only waits. There can be one for each command, so the
 * program is put together here, which costs far less than libseccomp's compiler.
 */
#pragma once

#include <stddef.h>
#include <sys/syscall.h>

/*
 * From here on the calling thread may make only these calls, and end. Any other gives ENOSYS, as
 * does a call through another ABI.
 */
int allowlist_load(const int *calls, size_t count);

#define ALLOWLIST_LOAD(...) \
    allowlist_load((const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))
