#include "agent/session/files/tracked.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/git.h"
#include "agent/session/files/git_settings.h"
#include "agent/session/files/reserve.h"
#include "managed/gitindex.h"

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
static void add_likeness(struct checkout *checkout, struct node *hidden, const char *path,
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
    checkout->has_likeness = hidden->tracked = true;
    checkout->is_racy |= entry->seconds == checkout->index->status.st_mtim.tv_sec;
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
    if (fstatat(tree_root_of(checkout->git->tree, checkout->git), path + 1, &index, 0) < 0)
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

        if (node && path_is_normal(path))
            add_likeness(checkout, node, path, &entry);
    }
    if (checkout->is_racy)
        age_index(checkout);
    /* That setting makes git miss a file of the same size and time, so no other repository gets it.
     */
    if (checkout->has_likeness) {
        git_settings_add(layout->source.git, GIT_MINIMAL, checkout->git->path);
    } else if (state) {
        if (tracked->untracked.count == REMEMBERED_MAX)
            list_clear(&tracked->untracked);
        list_add(&tracked->untracked, state);
    }
}

static bool matters(const struct node *node)
{
    return node_exists(node) && node->parent && node->parent->effective.access == ACCESS_WRITE &&
           node->effective.access == ACCESS_HIDDEN;
}

void tracked_resolve(struct layout *layout)
{
    CLEANUP(freep) struct covered *covered = NULL;
    size_t count = 0;

    if (!layout->source.tracked || layout->source.only_tidy)
        return;
    for (struct node *node = layout->tree.root, *top; node; node = node->next) {
        if (!matters(node) || !(top = git_top(layout, node)))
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
