#include "agent/lib/operation.h"

#include "agent/lib/path.h"

#include <limits.h>

void operation_add(struct wire_message *message, const struct file_operation *operation)
{
    wire_add_format(message, FIELD_OPERATION, "%x %x %jx %jx %s:%s", operation->kind,
                    operation->flags, (uintmax_t)operation->device, (uintmax_t)operation->inode,
                    operation->source, operation->path);
}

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
    const struct file_operation *left = a, *right = b;
    int order = strcmp(left->path, right->path);

    return order != 0 ? order : (int)(left->flags & FILE_OWN) - (int)(right->flags & FILE_OWN);
}

void operations_sort(struct operations *table)
{
    if (table->all)
        qsort(table->all, table->count, sizeof(*table->all), compare);
}

size_t operations_seek(const struct operations *table, const char *path, bool own)
{
    const struct file_operation key = {.flags = own ? FILE_OWN : 0, .path = path};
    size_t low = 0, high = table->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare(&table->all[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct file_operation *operations_find(const struct operations *table, const char *path,
                                             bool own)
{
    size_t at = operations_seek(table, path, own);

    return at < table->count && streq(table->all[at].path, path) &&
                   own == ((table->all[at].flags & FILE_OWN) != 0)
               ? &table->all[at]
               : NULL;
}

unsigned operations_flags_at(const struct operations *table, const char *path, bool own)
{
    const struct file_operation *found = operations_find(table, path, own);
    char above[PATH_MAX];

    if (found)
        return found->flags;
    snprintf(above, sizeof(above), "%s", path);
    for (char *slash; !found && above[1] && (slash = strrchr(above, '/'));) {
        slash[slash == above] = '\0';
        found = operations_find(table, above, own);
    }
    return found ? found->flags & GRANT_INHERITED : 0;
}
