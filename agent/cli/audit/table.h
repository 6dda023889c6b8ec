/* The readable forms of `paddock audit`, on stdout. Every text from a record is escaped. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

void audit_table_record(const json_t *record, bool with_heading);

/* These take the reports of agent/lib/reader. */
void audit_table_gaps(const json_t *report);
void audit_table_summary(const json_t *report);
