/* What every fuzzer shares. Besides memory errors, each looks for a broken promise of its parser.
 */
#pragma once

#include "agent/lib/cleanup.h"

#include <stdint.h>

#define REQUIRE(condition) fuzz_require((condition), #condition, __LINE__)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void fuzz_require(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: expected %s\n", line, condition);
    abort();
}

/* The input up to its first NUL. The caller frees it. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);

    REQUIRE(text);
    return text;
}

/* Ends the text at its first newline, and gives the rest. */
static inline char *fuzz_cut(char *text)
{
    char *end = strchrnul(text, '\n');

    if (*end)
        *end++ = '\0';
    return end;
}
