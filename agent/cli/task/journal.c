/* The file is a list: the phase with two numbers, and for each step its numbers and its two paths.
 */
#include "agent/cli/task/journal.h"

#include "agent/lib/identity.h"
#include "agent/lib/list.h"
#include "agent/lib/path.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"

#include <inttypes.h>

#define DRAFT "draft"

void journal_add(struct journal *journal, struct step step)
{
    journal->steps = grow(journal->steps, journal->count, sizeof(step));
    journal->steps[journal->count++] = step;
}

int journal_put(int notes, const char *name, const struct list *items)
{
    CLEANUP(closep) int folder = openat(notes, ".", O_RDONLY | O_CLOEXEC);
    CLEANUP(closep) int fd = openat(notes, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : list_write(items, fd);

    if (result == 0 &&
        (fsync(fd) < 0 || renameat(notes, DRAFT, notes, name) < 0 || fsync(folder) < 0))
        result = -errno;
    unlinkat(notes, DRAFT, 0);
    return result;
}

int journal_write(struct journal *journal, enum journal_phase phase)
{
    CLEANUP(list_clear) struct list items = {0};
    int result;

    list_take(&items, text_format("%c %zu %d", phase, journal->n_files, journal->is_partial));
    for (const struct step *step = journal->steps; step != journal->steps + journal->count;
         step++) {
        list_take(&items,
                  text_format("%ju %ju %ju %ju %u %u", step->old.inode, step->old.written,
                              step->new.inode, step->new.written, step->old_mode, step->new_mode));
        list_add(&items, step->path);
        list_add(&items, step->spare ? step->spare : "");
    }
    if ((result = journal_put(journal->notes, TASK_JOURNAL, &items)) == 0)
        journal->phase = phase;
    return result;
}

int journal_set_phase(struct journal *journal, enum journal_phase phase)
{
    CLEANUP(closep) int fd = identity_open(journal->notes, TASK_JOURNAL, O_WRONLY);

    if (pwrite(fd, &(char){(char)phase}, 1, 0) != 1 || fsync(fd) < 0)
        return -errno;
    journal->phase = phase;
    return 0;
}

int journal_read(struct journal *journal)
{
    CLEANUP(closep) int fd = identity_open(journal->notes, TASK_JOURNAL, O_RDONLY);
    CLEANUP(list_clear) struct list items = {0};
    int result = fd < 0 ? fd : list_read(&items, fd);
    char *rest;

    if (result < 0 || items.count % 3 != 1 || !*items.items[0])
        return result < 0 ? result : -EBADMSG;
    journal->phase = (enum journal_phase)(unsigned char)*items.items[0];
    journal->n_files = strtoumax(items.items[0] + 1, &rest, 10);
    journal->is_partial = strtoumax(rest, NULL, 10);
    for (char **item = items.items + 1; *item; item += 3) {
        uintmax_t numbers[6];

        rest = *item;
        for (size_t i = 0; i < COUNT(numbers); i++)
            numbers[i] = strtoumax(rest, &rest, 10);
        if (!path_is_normal(item[1]) || (*item[2] && !path_is_normal(item[2])))
            return -EBADMSG;
        journal_add(journal, (struct step){copy_text(item[1]),
                                           *item[2] ? copy_text(item[2]) : NULL,
                                           {numbers[0], numbers[1]},
                                           {numbers[2], numbers[3]},
                                           numbers[4],
                                           numbers[5]});
    }
    return 0;
}

void journal_done(struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++) {
        free(journal->steps[i].path);
        free(journal->steps[i].spare);
    }
    free(journal->steps);
}
