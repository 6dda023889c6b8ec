/* The records that an account's broker writes about settings and refusals. */
#pragma once

#include "agent/root/broker/broker.h"

int ledger_new(struct broker *broker);

/* Writes what is still owed. */
void ledger_free(struct broker *broker);

/* Sees to it that the settings, and what they ignore, are on record for today. */
int ledger_settings(struct broker *broker, struct settings *settings);

/* The account is another now, whose settings are not on record. */
void ledger_forget(struct broker *broker);

/* For refusals that cost the caller nothing: past a few each second, one record counts them. */
void ledger_refusal_in_flood(struct broker *broker, const char *reason);
