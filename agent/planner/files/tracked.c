#include "agent/planner/files/tracked.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/planner/files/git.h"
#include "agent/planner/files/protect.h"
#include "agent/planner/files/reserve.h"
#include "agent/planner/link.h"
#include "managed/gitindex.h"
#include "managed/pattern.h"

#include <fcntl.h>
#include <time.h>

#define INDEX_SIZE_MAX (64 << 20)
#define REMEMBERED_MAX 4096
#define GITLINK 0160000

/* A node that a rule covers, and the top of its working tree. */
struct covered {
    struct node *top, *node;
};

/* One working tree. */
struct checkout {
    struct layout *layout;
    const struct covered *covered; /* sorted by path */
    size_t count;
    struct node *git, *index;
    char *bytes;
    size_t size;
    bool has_likeness, is_racy;
};

void tracked_clear(struct tracked *tracked)
{
    list_clear(&tracked->untracked);
    list_clear(&tracked->repositories);
}

static int compare(const void *a, const void *b)
{
    const struct covered *left = a, *right = b;

    return left->top != right->top ? strcmp(left->top->path, right->top->path)
                                   : strcmp(left->node->path, right->node->path);
}

static struct node *find_covering(const struct checkout *checkout, const char *path)
{
    CLEANUP(freep) char *above = copy_text(path);
    const struct covered key = {checkout->covered->top, &(struct node){.path = above}},
                         *found = NULL;

    for (char *end = above + strlen(above); !found && end > above + strlen(key.top->path);
         end = strrchr(above, '/')) {
        *end = '\0';
        found = bsearch(&key, checkout->covered, checkout->count, sizeof(key), compare);
    }
    return found ? found->node : NULL;
}

/* A link gets a file that nobody may read, on which git fails. It would commit any target of ours.
 */
static void add_likeness(struct checkout *checkout, const struct node *hidden, const char *path,
                         const struct gitindex *entry)
{
    struct file_operation operation = {OPERATION_LIKENESS, 0, hidden->status.st_dev,
                                       hidden->status.st_ino, .path = path};
    struct layout *layout = checkout->layout;
    mode_t mode = entry->mode == GITLINK ? S_IFDIR : S_IFREG | (entry->mode & S_IXUSR);

    if (node_is_folder(hidden) == streq(path, hidden->path) ||
        layout->key.count >= OPERATIONS_MAX ||
        tree_nearest(&layout->tree, path)->effective.access != ACCESS_HIDDEN)
        return;
    snprintf(operation.source, sizeof(operation.source), "%zu %u %u %u", strlen(hidden->path), mode,
             entry->size, entry->seconds);
    operation_add(&layout->likenesses, &operation);
    list_take(&layout->key, text_format("like %s", path));
    checkout->has_likeness = true;
    checkout->is_racy |= entry->seconds == checkout->index->status.st_mtim.tv_sec;
}

static void report(struct node *node)
{
    if (node->substitute) {
        node->finding = "it is masked and tracked by git, which would commit the placeholder";
        node->remedy = "deny it instead, or take it out of the repository";
    } else {
        node->finding = "it is protected and tracked by git, so a checkout cannot change it, and a "
                        "later commit may undo the change";
        node->remedy = "list its name in sandbox.protectedPaths.except";
    }
}

/* Whether a file was written again within the second in which git took its size and time. */
static bool hides_a_change(const struct checkout *checkout)
{
    const struct node *top = checkout->covered->top;
    struct gitindex entry;
    struct stat now;

    for (gitindex_open(&entry, checkout->bytes, checkout->size); gitindex_next(&entry);) {
        CLEANUP(freep) char *path = path_join(top->path, entry.path);

        if (entry.seconds >= checkout->index->status.st_mtim.tv_sec &&
            fstatat(tree_root_of(top->tree, top), path + 1, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
            now.st_mtim.tv_sec == entry.seconds && (uint32_t)now.st_size == entry.size &&
            now.st_mtim.tv_nsec != entry.nanoseconds && entry.mode != GITLINK)
            return true;
    }
    return false;
}

/*
 * git reads every file that is as new as its index, as all are after a quick clone. A later time on
 * the index ends that, and is true once that second is over. A running command is not made to wait.
 */
static void age_index(struct checkout *checkout)
{
    const struct timespec later = {checkout->index->status.st_mtim.tv_sec + 1, 20000000};
    struct layout *layout = checkout->layout;
    struct timespec now = layout->tree.started;

    if (later.tv_sec > now.tv_sec + 1)
        return;
    if (later.tv_sec > now.tv_sec && layout->source.admitted) {
        layout->tree.unsettled = true;
        return;
    }
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &later, NULL);
    if (!hides_a_change(checkout))
        reserve_touch(layout, checkout->index);
}

/* These settings make git miss a file of the same size and time, so no other repository gets them.
 */
static void relax_git(struct tracked *tracked, const char *folder)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_STORE);
    CLEANUP(freep) char *text = NULL;
    FILE *out;

    if (list_has(&tracked->repositories, folder) || strchr(folder, '\n') ||
        tracked->repositories.count == REMEMBERED_MAX)
        return;
    list_add(&tracked->repositories, folder);
    out = must(open_memstream(&text, &(size_t){0}));
    for (size_t i = 0; i < tracked->repositories.count; i++) {
        CLEANUP(freep) char *pattern = must(pattern_quote(tracked->repositories.items[i]));

        fputs("[includeIf \"gitdir:", out);
        for (const char *p = pattern; *p; p++)
            fprintf(out, strchr("\"\\", *p) ? "\\%c" : "%c", *p);
        fputs("\"]\n\tpath = gitconfig-minimal\n", out);
    }
    fclose(out);
    wire_add(&request, FIELD_PATH, STORE_GIT);
    wire_add(&request, WIRE_TEXT, text);
    link_ask(&request, NULL, NULL);
}

/*
 * NULL unless only files are hidden. Most of those are untracked, and a view is not made anew each
 * time that their index changes: a checkout that brings such a file in also replaces it.
 */
static char *describe_state(const struct checkout *checkout)
{
    CLEANUP(freep) char *path = path_join(checkout->git->path, "index");
    uintmax_t sum = 0;
    struct stat index;

    for (size_t i = 0; i < checkout->count; i++) {
        if (node_is_folder(checkout->covered[i].node))
            return NULL;
        sum = sum * 31 + checkout->covered[i].node->status.st_ino;
    }
    if (!checkout->layout->source.tracked ||
        fstatat(tree_root_of(checkout->git->tree, checkout->git), path + 1, &index, 0) < 0)
        return NULL;
    return text_format("%jx %jx %jx.%lx %s", sum, (uintmax_t)index.st_ino,
                       (uintmax_t)index.st_ctim.tv_sec, index.st_ctim.tv_nsec, path);
}

static void resolve_checkout(struct checkout *checkout)
{
    struct layout *layout = checkout->layout;
    struct tracked *tracked = layout->source.tracked;
    CLEANUP(freep) char *state = describe_state(checkout), *bytes = NULL;
    struct gitindex entry;

    if (state && list_has(&tracked->untracked, state))
        return;
    checkout->index = tree_child(&layout->tree, checkout->git, "index");
    checkout->size = INDEX_SIZE_MAX;
    checkout->bytes = bytes = tree_read_bytes(&layout->tree, checkout->index, &checkout->size);
    for (gitindex_open(&entry, bytes, bytes ? checkout->size : 0); gitindex_next(&entry);) {
        CLEANUP(freep) char *path = path_join(checkout->covered->top->path, entry.path);
        struct node *node = entry.is_unchecked ? NULL : find_covering(checkout, path);

        if (node && !tracked)
            report(node);
        else if (node && path_is_normal(path))
            add_likeness(checkout, node, path, &entry);
    }
    if (checkout->is_racy)
        age_index(checkout);
    if (checkout->has_likeness) {
        relax_git(tracked, checkout->git->path);
    } else if (state) {
        if (tracked->untracked.count == REMEMBERED_MAX)
            list_clear(&tracked->untracked);
        list_add(&tracked->untracked, state);
    }
}

static bool matters(const struct layout *layout, const struct node *node)
{
    if (!node_exists(node) || !node->parent || node->parent->effective.access != ACCESS_WRITE)
        return false;
    if (layout->source.tracked)
        return node->effective.access == ACCESS_HIDDEN;
    return node->effective.access == ACCESS_READ && (node->substitute || protect_is_by_name(node));
}

static struct node *find_top(struct layout *layout, const struct node *node)
{
    for (struct node *top = node->parent; top && top->effective.access == ACCESS_WRITE;
         top = top->parent)
        if (node_exists(tree_child(&layout->tree, top, ".git")))
            return top;
    return NULL;
}

void tracked_resolve(struct layout *layout)
{
    CLEANUP(freep) struct covered *covered = NULL;
    size_t count = 0;

    if (layout->source.for_ceiling || layout->source.only_tidy)
        return;
    for (struct node *node = layout->tree.root, *top; node; node = node->next) {
        if (!matters(layout, node) || !(top = find_top(layout, node)))
            continue;
        covered = grow(covered, count, sizeof(*covered));
        covered[count++] = (struct covered){top, node};
    }
    if (covered)
        qsort(covered, count, sizeof(*covered), compare);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && covered[end].top == covered[first].top)
            end++;
        resolve_checkout(&(struct checkout){layout, covered + first, end - first,
                                            git_folder(layout, covered[first].top)});
    }
}
