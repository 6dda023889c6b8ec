#include "agent/inspect/caller.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#define BLOCK CALLER_BLOCK

/* Points *bytes at the address, and gives how many bytes can be read there. */
static int peek(struct window *window, uint64_t address, const char **bytes)
{
    uint64_t start = address - address % BLOCK;

    if (window->memory < 0)
        return -EPERM;
    if (!window->filled || window->start != start) {
        window->start = start;
        window->filled = pread64(window->memory, window->bytes, BLOCK, (off64_t)start) == BLOCK;
    }
    if (!window->filled)
        return -EFAULT;
    *bytes = window->bytes + (address - start);
    return (int)(start + BLOCK - address);
}

int caller_read_number(struct window *window, uint64_t address, size_t size, uint64_t *number)
{
    union {
        char bytes[8];
        uint32_t narrow;
        uint64_t wide;
    } value = {{0}};

    for (size_t i = 0; i < size; i++) {
        const char *byte;
        int result = peek(window, address + i, &byte);

        if (result < 0)
            return result;
        value.bytes[i] = *byte;
    }
    *number = size == sizeof(value.wide) ? value.wide : value.narrow;
    return 0;
}

int caller_read_string(struct window *window, uint64_t address, char *text, size_t size)
{
    for (size_t length = 0; length < size;) {
        const char *bytes;
        int available = peek(window, address + length, &bytes);
        size_t step = size - length;

        if (available < 0)
            return available;
        if ((size_t)available < step)
            step = available;
        if (memccpy(text + length, bytes, '\0', step))
            return 0;
        length += step;
    }
    return -E2BIG;
}

int caller_open(int root, const char *path, int flags)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    return fd < 0 ? -errno : fd;
}
