/* Looks into each block as it is freed. The test is linked with --wrap=free. */
#pragma once

#include <malloc.h>
#include <string.h>

#define SECRET "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd"

static size_t n_freed, n_freed_with_secret;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
void __real_free(void *block);
void __wrap_free(void *block);

void __wrap_free(void *block)
{
    n_freed += block != NULL;
    if (block && memmem(block, malloc_usable_size(block), SECRET, strlen(SECRET)))
        n_freed_with_secret++;
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
