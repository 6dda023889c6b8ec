#include "agent/cli/audit/store.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <sys/param.h>

#define CHUNK_SIZE ((size_t)4 << 20)

struct store_chunk {
    struct store_chunk *earlier;
    size_t size, used;
};

const char *store_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/var/tmp";
}

/* Blocks are reserved, since a full disk would otherwise show as SIGBUS. */
static int grow_file(struct store *store, size_t size)
{
    if (store->fd < 0) {
        CLEANUP(freep) char *name = text_format("%s/paddock-tree.XXXXXX", store_folder());

        if ((store->fd = mkostemp(name, O_CLOEXEC)) < 0 || unlink(name) < 0)
            return -errno;
    }
    return -posix_fallocate(store->fd, (off_t)store->file_size, (off_t)size);
}

static int add_chunk(struct store *store, size_t size)
{
    bool in_file = store->chunk != NULL;
    int result = in_file ? grow_file(store, size) : 0;
    struct store_chunk *chunk;

    if (result < 0)
        return result;
    chunk =
        mmap(NULL, size, PROT_READ | PROT_WRITE, in_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS,
             store->fd, (off_t)store->file_size);
    if (chunk == MAP_FAILED)
        return -errno;
    *chunk = (struct store_chunk){store->chunk, size, sizeof(*chunk)};
    store->chunk = chunk;
    store->file_size += in_file ? size : 0;
    return 0;
}

int store_take(struct store *store, size_t size, void **block)
{
    size = roundup(size, alignof(struct store_chunk));
    if (!store->chunk || store->chunk->size - store->chunk->used < size) {
        int result = add_chunk(store, roundup(sizeof(struct store_chunk) + size, CHUNK_SIZE));

        if (result < 0 || !store->chunk)
            return result < 0 ? result : -ENOMEM;
    }
    *block = (char *)store->chunk + store->chunk->used;
    store->chunk->used += size;
    return 0;
}

void store_done(struct store *store)
{
    while (store->chunk) {
        struct store_chunk *chunk = store->chunk;

        store->chunk = chunk->earlier;
        munmap(chunk, chunk->size);
    }
    closep(&store->fd);
}
