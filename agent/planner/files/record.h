/*
 * What a later daemon needs to look after a view that still has processes: its plan and what it
 * has admitted. One file for each view in the state folder, named after the view's id.
 */
#pragma once

#include "agent/planner/files/plan.h"

int record_save(int state, ino_t id, const struct plan *plan, const struct list *admitted);

/* -ENOENT if the id is no view's. The caller frees *plan and clears `admitted`. */
int record_load(int state, ino_t id, struct plan **plan, struct list *admitted);

/* Removes the records of the views that `keep` does not ask for. */
void record_prune(int state, bool (*keep)(ino_t id, void *userdata), void *userdata);
