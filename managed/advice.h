/* Warnings about managed rules that are valid, but do nothing or more than was likely meant. Pure.
 */
#pragma once

#include "managed/rules.h"

/* Appends texts, "FILE:LINE: what; fix", to an array. */
int advice_collect(const struct rules *rules, json_t *warnings);
