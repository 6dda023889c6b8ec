#include "agent/session/files/excludes.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/git.h"
#include "agent/session/files/reserve.h"
#include "managed/pattern.h"

#define ENTRIES_MAX 4096

char *excludes_pattern(const struct node *top, const char *path)
{
    CLEANUP(freep) char *pattern = must(pattern_quote(path + strlen(top->path)));
    int length = (int)strlen(pattern);

    return pattern[length - 1] == ' ' ? text_format("%.*s[ ]", length - 1, pattern)
                                      : take_ptr(&pattern);
}

/* NULL if the account could not write it in the sandbox. */
static struct node *find_file(struct layout *layout, struct node *top)
{
    struct node *common = git_common_folder(layout, top);
    CLEANUP(freep) char *path = path_join(common->path, "info/exclude");
    struct node *file = node_is_folder(common) ? layout_look_up(layout, path) : NULL;

    return file && file->effective.access == ACCESS_WRITE && reserve_can_write(file) ? file : NULL;
}

bool excludes_can_cover(struct layout *layout, const struct node *node)
{
    struct node *top = git_is_internal(node) ? NULL : git_top(layout, node);

    return !strchr(node->path, '\n') && (!top || find_file(layout, top));
}

/*
 * An entry is a comment with the reservation's whole path, and then its pattern. Other views and
 * other accounts have entries too, so the disk says which of them still hold.
 */
static void read_entries(struct layout *layout, const char *lines, struct list *entries)
{
    const char *middle, *end;

    for (size_t i = 0; i < ENTRIES_MAX && starts_with(lines, "# /") &&
                       (middle = strchr(lines, '\n')) && (end = strchr(middle + 1, '\n'));
         i++, lines = end + 1) {
        CLEANUP(freep) char *path = must(strndup(lines + 2, middle - lines - 2));

        if (reserve_find(layout, path))
            list_take(entries, must(strndup(lines, end + 1 - lines)));
    }
}

static void update(struct layout *layout, struct node *top)
{
    struct node *file = find_file(layout, top);
    CLEANUP(freep) char *text = file ? tree_read(&layout->tree, file) : NULL, *wanted = NULL;
    char *start = text ? strstr(text, EXCLUDE_START) : NULL;
    char *end = start ? strstr(start, EXCLUDE_END) : NULL;
    const char *present = end ? start + strlen(EXCLUDE_START) : "";
    CLEANUP(list_clear) struct list entries = {0};
    size_t size;
    FILE *out;

    if (!file)
        return;
    if (end)
        *end = '\0';
    read_entries(layout, present, &entries);
    for (struct node *node = top; node; node = node->next) {
        CLEANUP(freep) char *pattern = NULL;

        if (node->top != top || S_ISSOCK(node->status.st_mode))
            continue;
        pattern = excludes_pattern(top, node->path);
        list_take(&entries, text_format("# %s\n%s\n", node->path, pattern));
    }
    list_sort(&entries);
    out = must(open_memstream(&wanted, &size));
    for (size_t i = 0; i < entries.count && i < ENTRIES_MAX; i++)
        fputs(entries.items[i], out);
    fclose(out);
    if (!streq(wanted, present))
        reserve_exclude(layout, file, wanted);
}

/* A name that was reserved still has a mark, so its repository is looked at once more. */
void excludes_resolve(struct layout *layout)
{
    if (layout->source.dry)
        return;
    for (struct node *node = layout->tree.root, *top; node; node = node->next) {
        if ((!node->marks[MARK_PROTECT] && !node->marks[MARK_DENY_WRITE] && !node->unprotected) ||
            git_is_internal(node) || strchr(node->path, '\n') || !(top = git_top(layout, node)))
            continue;
        top->has_marks = true;
        node->top = reserve_holds(layout, node) ? top : NULL;
    }
    for (struct node *node = layout->tree.root; node; node = node->next)
        if (node->has_marks)
            update(layout, node);
}
