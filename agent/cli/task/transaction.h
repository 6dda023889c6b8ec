/*
 * Puts a task's changes into the real folders: all of them, or none.
 *
 * Each new file is first made whole under a spare name beside its place. Then each spare trades
 * places with the real file, by one rename that needs no room and can be undone. A journal in the
 * task's notes has those steps before any is taken, so that another process can finish them.
 *
 * *error is one line that the caller frees.
 */
#pragma once

#include "agent/cli/task/changes.h"

/* What a transaction that has gone through was for. */
struct transaction_result {
    size_t n_files;
    bool is_partial; /* the layer has more, and stays */
};

/* Why the sandbox would not let this change be made, or NULL. */
const char *transaction_objection(const struct changes *changes, const struct change *change);

/*
 * Both leave the journal for transaction_close() after a success. After a failure the folders are
 * as they were, unless the journal is still there.
 */
int transaction_run(const struct changes *changes, int notes, const char *task,
                    struct transaction_result what, char **error);
/* Gives 1 if one that was cut off has now gone through, and 0 if there was none or it is undone. */
int transaction_finish(int notes, struct transaction_result *what, char **error);
void transaction_close(int notes);

/* A rename changes a file's time. These are the fingerprints of those that were put back, sorted.
 */
void transaction_read_restored(int notes, struct list *fingerprints);
