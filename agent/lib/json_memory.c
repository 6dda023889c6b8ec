/*
 * Jansson's memory follows the project's rules: a failed allocation ends the process, and a block
 * is wiped when it is freed, since a value may be a secret. The blocks are malloc's own, so free()
 * still takes what json_dumps() gives. The linker adds this file to every program that links
 * `common`.
 */
#include "agent/lib/cleanup.h"

#include <jansson.h>
#include <malloc.h>

void json_memory_install(void);

static void *take_block(size_t size)
{
    return must(malloc(size));
}

static void wipe_block(void *block)
{
    if (block)
        explicit_bzero(block, malloc_usable_size(block));
    free(block);
}

__attribute__((constructor)) void json_memory_install(void)
{
    json_set_alloc_funcs(take_block, wipe_block);
}
