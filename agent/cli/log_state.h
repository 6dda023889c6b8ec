/* What paddock-log's queue tells of it. Only root may look, and for anyone else nothing is amiss.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/lib/rate.h"

#include <stdbool.h>
#include <stdint.h>

/* By then a numbered record is in the journal, or copied. */
#define LOG_STATE_CONFIRM_PATIENCE (6 * SECOND)

/* Waits briefly for the records that were written before this call to be numbered and sent. */
void log_state_catch_up(void);

/* The same, for as long as paddock-log gets ahead. Gives false if it stands still. */
bool log_state_await_backlog(void);

/* The number of this boot's latest record. */
int log_state_last_number(uint64_t *last);

/* Whether a numbered record has yet to be found in the journal, or copied. */
bool log_state_has_unconfirmed(void);

/* Whether a record has found no sink. */
bool log_state_is_failing(void);

/* Whether the account is over its budget, or was a moment ago. */
bool log_state_is_slowed(const char *account);
void log_state_list_slowed(struct list *accounts);
