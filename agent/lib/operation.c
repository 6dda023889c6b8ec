#include "agent/lib/operation.h"

#include "agent/lib/path.h"

#include <limits.h>

static bool parse(const char *text, struct file_operation *operation)
{
    char *rest;
    unsigned long kind = strtoul(text, &rest, 16);
    size_t length;

    *operation = (struct file_operation){kind, strtoul(rest, &rest, 16)};
    operation->device = strtoull(rest, &rest, 16);
    operation->inode = strtoull(rest, &rest, 16);
    if (kind > OPERATION_NONE || *rest++ != ' ' ||
        (length = strcspn(rest, ":/")) >= sizeof(operation->source) || rest[length] != ':')
        return false;
    memcpy(operation->source, rest, length);
    operation->path = rest + length + 1;
    return path_is_normal(operation->path) &&
           (!(operation->flags & FILE_OWN) || path_own_folder(operation->path));
}

int operations_read(const struct wire_message *message, struct operations *operations)
{
    WIRE_EACH (text, message, FIELD_OPERATION) {
        operations->all = grow(operations->all, operations->count, sizeof(*operations->all));
        if (!parse(text, &operations->all[operations->count]))
            return -EBADMSG;
        operations->count++;
    }
    return 0;
}

void operations_clear(struct operations *operations)
{
    free(operations->all);
    *operations = (struct operations){0};
}

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct file_operation *)a)->path,
                  ((const struct file_operation *)b)->path);
}

void operations_sort(struct operations *table)
{
    if (table->all)
        qsort(table->all, table->count, sizeof(*table->all), compare);
}

static const struct file_operation *find(const struct operations *table, const char *path)
{
    return table->all ? bsearch(&(struct file_operation){.path = path}, table->all, table->count,
                                sizeof(*table->all), compare)
                      : NULL;
}

unsigned operations_flags_at(const struct operations *table, const char *path)
{
    const struct file_operation *found = find(table, path);
    char above[PATH_MAX];

    if (found)
        return found->flags;
    snprintf(above, sizeof(above), "%s", path);
    for (char *slash; !found && above[1] && (slash = strrchr(above, '/'));) {
        slash[slash == above] = '\0';
        found = find(table, above);
    }
    return found ? found->flags & GRANT_INHERITED : 0;
}
