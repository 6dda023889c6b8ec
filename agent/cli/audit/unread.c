#include "agent/cli/audit/unread.h"

#include "agent/cli/cli.h"
#include "agent/cli/log_state.h"
#include "agent/lib/audit/queue.h"
#include "agent/lib/text.h"

#include <fnmatch.h>
#include <systemd/sd-id128.h>

#define NAMED_MAX 5

/* Like sd-journal, it also looks into folders that are named by a machine's id. */
static void search(const char *folder, const char *pattern, bool descend, struct list *paths)
{
    CLEANUP(closedirp) DIR *list = opendir(folder);
    const struct dirent *entry;

    if (!list && errno == EACCES)
        list_add(paths, folder);
    while (list && (entry = readdir(list))) {
        CLEANUP(freep) char *path = text_format("%s/%s", folder, entry->d_name);
        sd_id128_t machine;

        if (descend && sd_id128_from_string(entry->d_name, &machine) >= 0)
            search(path, pattern, false, paths);
        else if (fnmatch(pattern, entry->d_name, FNM_EXTMATCH) == 0 && eaccess(path, R_OK) < 0 &&
                 errno == EACCES)
            list_add(paths, path);
    }
}

/* sd-journal passes over these without a word. */
static void find_journals(const char *directory, struct list *paths)
{
    static const char *const roots[] = {"/run/log/journal", "/var/log/journal"};
    sd_id128_t machine;

    if (directory) {
        search(directory, "*.journal?(~)", true, paths);
        return;
    }
    for (size_t i = 0; i < COUNT(roots) && sd_id128_get_machine(&machine) >= 0; i++) {
        CLEANUP(freep)
        char *folder =
            text_format("%s/" SD_ID128_FORMAT_STR, roots[i], SD_ID128_FORMAT_VAL(machine));

        search(folder, "system*.journal?(~)", false, paths);
    }
}

static void tell(const struct list *paths, const char *consequence, struct list *unread)
{
    size_t n_new = 0;

    for (size_t i = 0; i < paths->count; i++) {
        CLEANUP(freep) char *path = text_escape(paths->items[i]);

        if (list_has(unread, path))
            continue;
        list_add(unread, path);
        if (++n_new <= NAMED_MAX)
            cli_fail("no permission to read %s; %s", path, consequence);
    }
    if (n_new > NAMED_MAX)
        cli_fail("no permission to read %zu more such files", n_new - NAMED_MAX);
}

bool unread_tell(const char *directory, const struct reader *reader, struct list *unread)
{
    CLEANUP(list_clear) struct list journals = {0};
    const struct list *files = reader_unread(reader);

    find_journals(directory, &journals);
    tell(&journals, "its records are left out", unread);
    tell(files, "any record that is not in the journal is left out", unread);
    return journals.count == 0 && (!directory || files->count == 0);
}

void unread_await_queue(struct list *unread)
{
    CLEANUP(list_clear) struct list slowed = {0};
    bool is_moving = log_state_await_backlog();

    log_state_list_slowed(&slowed);
    if (is_moving && slowed.count == 0)
        return;
    list_add(unread, QUEUE_DIR);
    cli_fail("%s, so the records that wait in " QUEUE_DIR " are left out; see \"paddock doctor\"",
             is_moving ? "an account is over its budget" : "paddock-log stands still");
}

bool unread_tell_of_damage(const struct reader *reader)
{
    if (reader_unreadable(reader) == 0)
        return false;
    cli_fail("some lines of the fallback files are damaged; see \"paddock audit --verify\"");
    return true;
}
