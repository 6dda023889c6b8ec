#include "agent/lib/list.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>

int list_take(struct list *list, char *item)
{
    list->items = grow(list->items, list->count, sizeof(*list->items));
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
    return 0;
}

int list_add(struct list *list, const char *item)
{
    return list_take(list, copy_text(item));
}

bool list_has(const struct list *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (streq(list->items[i], item))
            return true;
    return false;
}

bool list_equal(const struct list *a, const struct list *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!streq(a->items[i], b->items[i]))
            return false;
    return true;
}

void list_sort(struct list *list)
{
    size_t kept = 1;

    if (list->count == 0)
        return;
    qsort(list->items, list->count, sizeof(*list->items), compare_texts);
    for (size_t i = 1; i < list->count; i++) {
        if (streq(list->items[i], list->items[kept - 1]))
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    list->items[kept] = NULL;
}

void list_clear(struct list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct list){0};
}

void list_move(struct list *to, struct list *from)
{
    list_clear(to);
    *to = *from;
    *from = (struct list){0};
}

static FILE *open_stream(int fd, const char *mode)
{
    CLEANUP(closep) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *file = copy < 0 ? NULL : fdopen(copy, mode);

    if (file)
        take_fd(&copy);
    return file;
}

int list_write(const struct list *list, int fd)
{
    CLEANUP(fclosep) FILE *file = open_stream(fd, "w");

    if (!file)
        return -errno;
    for (size_t i = 0; i < list->count; i++)
        if (fwrite(list->items[i], strlen(list->items[i]) + 1, 1, file) != 1)
            return -errno;
    return fflush(file) == 0 ? 0 : -errno;
}

int list_read(struct list *list, int fd)
{
    CLEANUP(fclosep) FILE *file = open_stream(fd, "r");
    CLEANUP(freep) char *item = NULL;
    size_t size = 0;
    ssize_t length;

    if (!file)
        return -errno;
    /* An item that was cut short is left out. */
    while ((length = getdelim(&item, &size, '\0', file)) > 0 && item[length - 1] == '\0')
        list_add(list, item);
    return ferror(file) ? -EIO : 0;
}
