/*
 * journald. sd_journal_sendv() will not do: it reports success when the socket is missing, and
 * blocks when nobody reads it.
 */
#pragma once

#include "agent/log/entry.h"

/* Waits a fifth of a second at most, and not at all soon after a failure. */
int journal_send(const struct record *record);

/* Drops the entries that the journal has. A failure leaves some, which get a needless copy. */
void journal_confirm(struct entries *numbered);
