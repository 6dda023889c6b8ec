/* User namespaces with one user and one group in them. */
#pragma once

#include <sys/types.h>

/* Enters a new one, in which the caller has these ids and, until it executes, every capability. */
int users_unshare(uid_t uid, gid_t gid);
