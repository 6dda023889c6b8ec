/* The steps of a transaction, and the file in which they outlast its process. See transaction.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum journal_phase {
    PHASE_STAGING = 's', /* spares are being made; a successor removes them */
    PHASE_TRADING = 't', /* a successor goes on */
    PHASE_UNDOING = 'u', /* a successor trades the rest back */
    PHASE_TIDYING = 'd', /* it has gone through */
};

/* Enough to tell a file from what may have taken its place. The inode is 0 for none. */
struct sighting {
    uintmax_t inode, written;
};

struct step {
    char *path;
    char *spare; /* NULL if the step is a folder's mode */
    struct sighting old, new;
    unsigned old_mode, new_mode;
};

struct journal {
    int notes; /* the caller's */
    enum journal_phase phase;
    size_t n_files;
    bool is_partial;
    struct step *steps;
    size_t count;
};

/* Takes the step's texts. */
void journal_add(struct journal *journal, struct step step);

/* Both have it on disk when they return. The second needs no room. */
int journal_write(struct journal *journal, enum journal_phase phase);
int journal_set_phase(struct journal *journal, enum journal_phase phase);

int journal_read(struct journal *journal);
void journal_done(struct journal *journal);

/* Replaces a file in the notes in one step. */
struct list;
int journal_put(int notes, const char *name, const struct list *items);
