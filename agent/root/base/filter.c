#include "agent/root/base/filter.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <sys/mman.h>

/* By their flags. filter_rules.c has the rules, and writes this table. */
static const struct variant {
    const struct sock_filter *steps;
    size_t count;
} variants[FILTER_VARIANTS] = {
#include "filter_variants.inc"
};

int filter_compile(unsigned flags)
{
    CLEANUP(closep) int fd = memfd_create("paddock-filter", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    size_t size = variants[flags].count * sizeof(struct sock_filter);
    ssize_t written = fd < 0 ? -1 : write(fd, variants[flags].steps, size);

    if (written < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        return -errno;
    return (size_t)written == size ? take_fd(&fd) : -ENOSPC;
}
