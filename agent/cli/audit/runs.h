/* A set of numbers, as a sorted JSON array of runs, each [first, last]. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Gives false if the number was in the set already. Is quickest for the highest numbers. */
bool runs_add(json_t *runs, json_int_t number);

/* Both give 0 for a run that does not exist. */
json_int_t runs_first(const json_t *runs, size_t index);
json_int_t runs_last(const json_t *runs, size_t index);
