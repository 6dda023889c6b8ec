/* A process's files in /proc, by its id. */
#pragma once

#include "agent/lib/process.h"

/* Enough of a status file for the name, the ids and the owners. */
#define PROC_STATUS_SIZE 512

int proc_status(pid_t pid, char status[PROC_STATUS_SIZE]);

/* The target of a link such as "exe" or "fd/3", or NULL. The caller frees it. */
char *proc_link(pid_t pid, const char *name);

/* Gives an O_PATH descriptor, which the caller closes, or a negative errno. */
int proc_open(pid_t pid, const char *name);
