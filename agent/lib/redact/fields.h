/* The secrets that one word shows by itself: fields, headers, URLs, and tokens of a known shape. */
#pragma once

#include "agent/lib/redact/words.h"

enum field_flag {
    FIELD_IN_DOUBT = 1 << 0,   /* a shell may read the word, so a value ends at any of its syntax */
    FIELD_IS_WHOLE = 1 << 1,   /* the word is one field, so a value runs to its end */
    FIELD_IS_CARRIED = 1 << 2, /* an option such as -H says so */
};

void fields_hide(const struct word *word, unsigned flags);

/* Hides a value, unless it is a path, an address, a truth value or an expansion. */
void fields_hide_value(const struct word *word, const char *start, const char *end, unsigned flags);
