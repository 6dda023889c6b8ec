#include "agent/lib/audit/queue.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

const char *const queue_folders[] = {QUEUE_DIR, QUEUE_SPILL_DIR, NULL};

void queue_make_folders(void)
{
    if (mkdir(PADDOCK_RUN_DIR, 0755) == 0)
        chmod(PADDOCK_RUN_DIR, 0755);
    mkdir(PADDOCK_STATE_DIR, 0700);
    mkdir(QUEUE_DIR, 0700);
    mkdir(QUEUE_SPILL_DIR, 0700);
}

char *queue_create(const char *name, const void *bytes, size_t size)
{
    if (access(QUEUE_DIR, F_OK) < 0)
        queue_make_folders();
    for (const char *const *folder = queue_folders; *folder; folder++) {
        CLEANUP(freep) char *path = text_format("%s/%s", *folder, name);
        CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

        if (fd < 0)
            continue;
        if (write(fd, bytes, size) == (ssize_t)size)
            return take_ptr(&path);
        unlink(path);
        errno = ENOSPC;
    }
    return NULL;
}

int queue_rename(char *path, enum queue_kind kind)
{
    CLEANUP(freep) char *before = copy_text(path);

    strrchr(path, '/')[1] = (char)kind;
    if (rename(before, path) == 0)
        return 0;
    memcpy(path, before, strlen(before) + 1);
    return -errno;
}

char *queue_add(const struct queue_head *head)
{
    CLEANUP(freep) char *name = text_format(".%" PRIu64 "-%d", head->frame.stamp, getpid());
    CLEANUP(freep) char *path = queue_create(name, head, sizeof(*head) + head->frame.size);

    return path && queue_rename(path, QUEUE_RECORD) == 0 ? take_ptr(&path) : NULL;
}

int queue_open_fallback(void)
{
    mkdir(PADDOCK_LOG_DIR, 0750);
    return open(PADDOCK_LOG_DIR "/audit.jsonl", O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0640);
}
