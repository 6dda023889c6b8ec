#include "agent/lib/replace.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/stat.h>

int replace_with(int folder, const char *path, mode_t mode, const char *const *texts, bool as_list)
{
    CLEANUP(freep)
    char *draft = text_format("%.*s.%d", (int)(basename(path) - path), path, getpid());
    int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    CLEANUP(fclosep) FILE *out = fd < 0 ? NULL : must(fdopen(fd, "w"));
    int result;

    if (out && !as_list)
        setbuf(out, NULL); /* which would keep a copy of a secret */
    for (; out && *texts; texts++)
        fwrite(*texts, 1, strlen(*texts) + as_list, out);
    if (out && fflush(out) == 0 && !ferror(out) && fchmod(fd, mode) == 0 && fsync(fd) == 0 &&
        renameat(folder, draft, folder, path) == 0)
        return 0;
    result = -errno;
    unlinkat(folder, draft, 0);
    return result;
}

int replace_file(int folder, const char *path, mode_t mode, const char *text)
{
    return replace_with(folder, path, mode, (const char *[]){text, NULL}, false);
}
