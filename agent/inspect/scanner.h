/*
 * paddock-scan: the watcher's child that reads the accounts' processes and records, through
 * strays.h. If it ends or talks nonsense, the watcher ends too, and the daemon starts both anew.
 */
#pragma once

#include "agent/inspect/confinement.h"
#include "agent/inspect/strays.h"

/* Gives the socket that the other functions take. The child ends when that is closed. */
int scanner_start(struct confinement_ids user);

/* Whatever the child says, only a process that belongs to this uid is visited. */
void scanner_find(int scanner, uid_t uid, strays_visit_fn *visit, void *data);

/* Of the stray that is being visited. */
bool scanner_is_excused(int scanner, const char *account);

/* The child's side: names one stray. */
int scanner_report(int watcher, const struct stray *stray);
