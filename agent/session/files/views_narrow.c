#include "agent/session/files/views_narrow.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/link.h"

static unsigned find_losses(struct layout *before, struct layout *after, const char *path)
{
    enum access had = layout_look_up(before, path)->effective.access;
    enum access has = layout_look_up(after, path)->effective.access;

    return has >= had ? 0 : has <= ACCESS_HIDDEN ? LOSES_READ | LOSES_WRITE : LOSES_WRITE;
}

static void list_paths(const struct layout *layout, struct list *paths)
{
    for (const struct node *node = layout->tree.root; node; node = node->next)
        if (!S_ISLNK(node->status.st_mode))
            list_add(paths, node->path);
}

/* A path that is not in the table loses what the nearest one above it does. */
static int evict_losers(ino_t id, struct layout *before, struct layout *after, char **error)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_EVICT);
    CLEANUP(list_clear) struct list paths = {0};

    for (size_t i = 0; i < OWN_FOLDER_COUNT; i++)
        list_add(&paths, own_folders[i].path);
    list_paths(before, &paths);
    list_paths(after, &paths);
    list_sort(&paths);
    wire_add_bits(&request, FIELD_VIEW, id);
    wire_add(&request, WIRE_TEXT, "they had a file or folder open that the policy now denies");
    wire_add(&request, FIELD_FLAGS, "");
    for (size_t i = 0; i < paths.count; i++) {
        CLEANUP(freep) char *parent = path_parent(paths.items[i]);
        unsigned losses = find_losses(before, after, paths.items[i]);

        if (i == 0 || losses != find_losses(before, after, parent))
            operation_add(&request,
                          &(struct file_operation){OPERATION_NONE, losses, .path = paths.items[i]});
    }
    return link_ask(&request, NULL, error);
}

/* Through a folder that it holds, a process would get past the mount to matches that have none. */
void views_evict_from_crowded(const struct entry *entry, const struct layout *before)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_EVICT);

    for (const struct node *node = entry->layout->tree.root; node; node = node->next)
        if (node->crowded && node->effective.access == ACCESS_HIDDEN &&
            (!before || tree_nearest(&before->tree, node->path)->effective.access > ACCESS_HIDDEN))
            operation_add(&request,
                          &(struct file_operation){OPERATION_NONE, LOSES_READ | LOSES_WRITE,
                                                   .path = node->path});
    if (!wire_get(&request, FIELD_OPERATION))
        return;
    wire_add_bits(&request, FIELD_VIEW, entry->id);
    wire_add(&request, WIRE_TEXT, "they were in a folder that is hidden for its many matches");
    wire_add(&request, FIELD_FLAGS, "");
    link_ask(&request, NULL, NULL);
}

void views_evict(ino_t id, const char *reason)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_EVICT);

    wire_add_bits(&request, FIELD_VIEW, id);
    wire_add(&request, WIRE_TEXT, reason);
    link_ask(&request, NULL, NULL);
}

bool views_boundary_narrows(const struct views *views, const struct plan *before)
{
    CLEANUP(plan_unrefp) struct plan *narrowed = NULL;

    return plan_cannot_narrow(before, views->boundary) ||
           plan_narrow(before, views->boundary, views->boundary, &narrowed) < 0 || narrowed;
}

static int narrow(struct views *views, struct entry *entry, const struct view_use *use,
                  views_repair_fn *repair, char **error)
{
    CLEANUP(plan_unrefp) struct plan *own = NULL, *narrowed = NULL;
    CLEANUP(layout_freep) struct layout *before = NULL;
    int result = plan_new(&views->options.account,
                          use->settings ? use->settings : views->boundary_settings, &own);

    /* Under the same boundary, a project can still have lost what an unlock let it add. */
    if (result == 0)
        result = plan_narrow(entry->plan, use->old_rules ? views->boundary : own, own, &narrowed);
    if (result < 0 || !narrowed)
        return result;
    entry->offered = false;
    plan_unref(entry->plan);
    entry->plan = take_ptr(&narrowed);
    before = take_ptr(&entry->layout);
    if ((result = repair(views, entry, before, error)) < 0)
        return result;
    return evict_losers(entry->id, before, entry->layout, error);
}

void views_narrow(struct views *views, struct entry *entry, const struct view_use *use,
                  views_repair_fn *repair)
{
    CLEANUP(freep) char *error = NULL;

    if (entry->narrowed_for == views->boundary_version)
        return;
    if (plan_cannot_narrow(entry->plan, views->boundary))
        views_evict(entry->id, "the policy took back a setting that only a new command can lose");
    else if (narrow(views, entry, use, repair, &error) < 0)
        views_evict(entry->id, error ? error : "the narrower policy cannot be applied");
    else
        entry->narrowed_for = views->boundary_version;
}
