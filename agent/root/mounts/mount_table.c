#include "agent/root/mounts/mount_table.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>

/* The kernel writes a space, tab, newline or backslash as three octal digits. */
static char *unescape(char *start)
{
    char *text = start, *out = start;

    for (; *text; text++) {
        if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
            *out++ = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0'));
            text += 3;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
    return start;
}

/* ID PARENT DEVICE ROOT POINT OPTIONS [TAG]... - TYPE SOURCE OPTIONS */
static bool parse(char *line, struct mount_entry *entry)
{
    char *rest = line, *tail = strstr(line, " - "), *fields[5];

    if (!tail)
        return false;
    tail += strlen(" - ");
    for (size_t i = 0; i < COUNT(fields); i++)
        fields[i] = strsep(&rest, " ");
    if (!rest)
        return false;
    *entry = (struct mount_entry){line, (int)strtol(fields[0], NULL, 10), fields[2], fields[3],
                                  unescape(fields[4])};
    entry->type = strsep(&tail, " ");
    entry->source = strsep(&tail, " ");
    entry->options = strsep(&tail, "\n");
    return entry->options != NULL;
}

int mount_table_read(int proc, struct mount_table *table)
{
    CLEANUP(closep) int fd = openat(proc, "self/mountinfo", O_RDONLY | O_CLOEXEC);
    CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

    if (!file)
        return -errno;
    take_fd(&fd);
    mount_table_clear(table);
    for (;;) {
        CLEANUP(freep) char *line = NULL;
        struct mount_entry *entries;
        size_t size = 0;

        if (getline(&line, &size, file) <= 0)
            return feof(file) ? 0 : -EIO;
        entries = reallocarray(table->entries, table->count + 1, sizeof(*entries));
        if (!entries)
            return -ENOMEM;
        table->entries = entries;
        if (!parse(line, &entries[table->count]))
            return -EBADMSG;
        table->count++;
        take_ptr(&line);
    }
}

void mount_table_clear(struct mount_table *table)
{
    while (table->count > 0)
        free(table->entries[--table->count].line);
    free(take_ptr(&table->entries));
}

bool mount_table_has(const struct mount_table *table, const struct mount_entry *wanted)
{
    MOUNT_TABLE_EACH (entry, table)
        if (streq(entry->device, wanted->device) && streq(entry->point, wanted->point) &&
            streq(entry->root, wanted->root))
            return true;
    return false;
}
