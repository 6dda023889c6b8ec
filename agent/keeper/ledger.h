/* The records that an account's keeper writes about settings and refusals. */
#pragma once

#include "agent/keeper/keeper.h"

int ledger_new(struct keeper *keeper);

/* Writes what is still owed. */
void ledger_free(struct keeper *keeper);

/* Sees to it that the settings, and what they ignore, are on record for today. */
int ledger_settings(struct keeper *keeper, struct settings *settings);

/* The account is another now, whose settings are not on record. */
void ledger_forget(struct keeper *keeper);

/* For refusals that cost the caller nothing: past a few each second, one record counts them. */
void ledger_refusal_in_flood(struct keeper *keeper, const char *reason);
