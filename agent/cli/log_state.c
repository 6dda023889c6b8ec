#include "agent/cli/log_state.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/audit/queue.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

/* A slowed account is within its budget again before each record. */
#define SLOWED_AFTERGLOW_SECONDS 5

/* Adds the names of that kind, without their first letter. */
static void list_kind(enum queue_kind kind, struct list *names)
{
    for (const char *const *folder = queue_folders; *folder; folder++) {
        CLEANUP(closedirp) DIR *list = opendir(*folder);

        for (const struct dirent *file; list && (file = readdir(list));)
            if (*file->d_name == (char)kind)
                list_add(names, file->d_name + 1);
    }
}

static bool has_kind(enum queue_kind kind)
{
    CLEANUP(list_clear) struct list names = {0};

    list_kind(kind, &names);
    return names.count > 0;
}

void log_state_catch_up(void)
{
    if (has_kind(QUEUE_CHANNEL) || has_kind(QUEUE_TAKEN) || has_kind(QUEUE_RECORD))
        audit_flush();
}

int log_state_last_number(uint64_t *last)
{
    CLEANUP(closep) int fd = open(QUEUE_COUNTER, O_RDONLY | O_CLOEXEC);
    struct queue_counter counter = {0};

    if (fd < 0 || read(fd, &counter, sizeof(counter)) < 0)
        return -errno;
    *last = counter.last;
    return 0;
}

bool log_state_has_unconfirmed(void)
{
    return has_kind(QUEUE_NUMBERED);
}

bool log_state_is_failing(void)
{
    return access(QUEUE_FAILING, F_OK) == 0;
}

bool log_state_is_slowed(const char *account)
{
    CLEANUP(freep) char *path = text_format(QUEUE_DIR "/%c%s", QUEUE_SLOWED, account);
    struct stat mark;

    return stat(path, &mark) == 0 && time(NULL) <= mark.st_mtime + SLOWED_AFTERGLOW_SECONDS;
}

void log_state_list_slowed(struct list *accounts)
{
    CLEANUP(list_clear) struct list marked = {0};

    list_kind(QUEUE_SLOWED, &marked);
    for (size_t i = 0; i < marked.count; i++)
        if (log_state_is_slowed(marked.items[i]))
            list_add(accounts, marked.items[i]);
}
