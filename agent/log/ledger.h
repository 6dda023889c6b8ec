/*
 * Numbers records and keeps them. journald drops records without a word: past its rate limit, below
 * its storage level, or on a full disk. So each one's file stays in the queue until the record has
 * been read back from the journal, or copied to the fallback file.
 */
#pragma once

#include "agent/log/entry.h"

/* The records that have a number, and are not known to be kept. */
extern struct entries ledger;

/* Brings the counter up to those that a predecessor has left there. */
void ledger_recover(void);

/* Takes the entry off the list, and gives the record's size. After a failure it is still there. */
ssize_t ledger_add(struct entries *waiting, struct log_entry *entry);

/* Reads back or copies what is due. Gives the time of the next call, or UINT64_MAX. */
uint64_t ledger_settle(bool in_haste);
