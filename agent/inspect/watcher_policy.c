/*
 * A policy file may be for root alone to read. The linker puts this function in place of the one by
 * which the watcher would read it, so that the holder opens such a file.
 */
#include "agent/inspect/holder.h"
#include "managed/file.h"

#include <libgen.h>
#include <sys/stat.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(file_read_guarded) __real_file_read_guarded, __wrap_file_read_guarded;

int __wrap_file_read_guarded(const char *path, uid_t owner, char **text, char **error)
{
    int result = __real_file_read_guarded(path, owner, text, error);
    CLEANUP(closep) int fd = result == -EACCES ? holder_read(path) : -1;
    CLEANUP(freep) char *copy = copy_text(path);
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != owner ||
        (status.st_mode & (S_IWGRP | S_IWOTH)))
        return result;
    free(take_ptr(error));
    result = file_check_folder(dirname(copy), owner, error);
    return result < 0 ? result : file_read(fd, path, text, error);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
