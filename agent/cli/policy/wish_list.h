/* Suggestions in the making: an object of entries by their value, each with its evidence. */
#pragma once

#include <jansson.h>

/* Counts the attempt for that value, and gives its entry, which the list owns. */
json_t *wish_list_count(json_t *list, const char *value, const json_t *attempt);

/* The same, in the list of what is not suggested. */
void wish_list_decline(json_t *declined, const char *value, const json_t *attempt,
                       const char *reason);

void wish_list_add_count(json_t *entry, const json_t *more);

/* A new array of the entries. */
json_t *wish_list_sorted(json_t *list);
