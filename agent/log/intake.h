/* Finds root's records in the queue, and moves those of each channel there, one at a time. */
#pragma once

#include "agent/log/entry.h"

/*
 * Takes up all that a predecessor has left, and then closes every descriptor but `lock`. Records
 * go into `to_number`, now and later, and those that have a number into `to_keep`.
 */
int intake_open(struct entries *to_number, struct entries *to_keep, int lock);

/* Waits for news, until a time of CLOCK_MONOTONIC or UINT64_MAX. Gives 1 after a SIGTERM. */
int intake_wait(uint64_t until);

bool intake_has_channels(void);
bool intake_has_news(void);

/* Before the process ends: moves what the channels hold into files, for a successor. */
void intake_drain(void);
