/*
 * Reads on in the journal from where an earlier reader stopped. One journal cursor will not do: it
 * passes over a host's late upload, and over a new boot whose clock starts behind. The monotonic
 * clock orders a boot's entries whatever happens to the files, so each boot has its own position.
 */
#pragma once

#include <jansson.h>
#include <systemd/sd-journal.h>

struct resume;

/* `positions` starts as an empty object. It and the settled journal must outlive the result. */
int resume_open(sd_journal *journal, json_t *positions, struct resume **resume);
void resume_free(struct resume *resume);

/* Like sd_journal_next(), for Paddock's new entries. They come boot by boot, the earliest first. */
int resume_next(struct resume *resume);

/* Moves the position past the entry that resume_next() gave last. */
void resume_pass(struct resume *resume);
