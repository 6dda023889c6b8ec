#include "agent/session/files/git_settings.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/session/files/excludes.h"
#include "agent/session/files/git.h"
#include "agent/session/files/reserve.h"
#include "agent/session/link.h"
#include "managed/pattern.h"

#define REMEMBERED_MAX 20000

enum file {
    FILE_FIRST,
    FILE_LAST,
    FILE_ATTRIBUTES,
    FILE_IGNORE
};

void git_settings_clear(struct git_settings *settings)
{
    for (size_t i = 0; i < GIT_LISTS; i++)
        list_clear(&settings->lists[i]);
    for (size_t i = 0; i < COUNT(settings->stored); i++)
        free(settings->stored[i]);
}

void git_settings_add(struct git_settings *settings, enum git_list list, const char *text)
{
    if (settings->lists[list].count < 2 * (size_t)REMEMBERED_MAX && !strchr(text, '\n'))
        list_add(&settings->lists[list], text);
}

static void keep_only(struct list *list, bool (*keeps)(const char *text, struct layout *layout),
                      struct layout *layout)
{
    struct list kept = {0};

    for (size_t i = 0; i < list->count; i++)
        if (keeps(list->items[i], layout))
            list_add(&kept, list->items[i]);
    list_move(list, &kept);
}

/* A path as a pattern between double quotes. The caller frees it. */
static char *quote(const char *path)
{
    CLEANUP(freep) char *pattern = must(pattern_quote(path));
    char *quoted = allocate(2 * strlen(pattern) + 1, 1), *out = quoted;

    for (const char *p = pattern; *p; *out++ = *p++)
        if (strchr("\"\\", *p))
            *out++ = '\\';
    return quoted;
}

static void include(FILE *out, const char *folder, const char *more, const char *name)
{
    CLEANUP(freep) char *pattern = quote(folder);

    fprintf(out, "[includeIf \"gitdir:%s%s\"]\n\tpath = " PADDOCK_LIBEXEC_DIR "/git/%s.conf\n",
            pattern, more, name);
}

static void add_filter(struct layout *layout, struct node *top, const struct node *node)
{
    CLEANUP(freep) char *pattern = quote(node->path + strlen(top->path));
    CLEANUP(freep)
    char *line = text_format("\"%s%s\" filter=paddock%s", pattern,
                             node_is_folder(node) ? "/**" : "", node->substitute ? "-masked" : "");

    git_settings_add(layout->source.git, GIT_ATTRIBUTES, line);
    if (!top->filtered)
        git_settings_add(layout->source.git, GIT_FILTERED, git_folder(layout, top)->path);
    top->filtered = true;
}

/* A checkout cannot add a file to such a folder, nor one of such a name. */
static void consider(struct layout *layout, struct node *node)
{
    bool is_read_only = node->effective.access == ACCESS_READ;
    bool needs_guard = node->reserved || (node_is_folder(node) && (is_read_only || node->tracked));
    struct node *top;

    if (!node_exists(node) || !node->parent || node->parent->effective.access != ACCESS_WRITE ||
        (!is_read_only && !needs_guard) || git_is_internal(node))
        return;
    top = git_top(layout, node);
    if (top && is_read_only && !node->reserved)
        add_filter(layout, top, node);
    if (top && needs_guard)
        git_common_folder(layout, top)->guarded = true;
    if (!top && node->reserved && S_ISLNK(node->status.st_mode))
        git_settings_add(layout->source.git, GIT_UNBORN, node->path);
}

static bool is_unborn(const char *path, struct layout *layout)
{
    const struct node *node = reserve_find(layout, path);

    return node && !git_top(layout, node);
}

static bool can_be_guarded(const char *path, struct layout *layout)
{
    const struct node *known = tree_nearest(&layout->tree, path);

    return !streq(known->path, path) || !known->rare_hooks;
}

/* The settings put these two in place of the account's own, which git finds without a setting. */
static void add_own(FILE *out, struct layout *layout, const char *path)
{
    CLEANUP(freep)
    char *text = tree_read(&layout->tree, tree_find(&layout->tree, layout->home, path));

    fprintf(out, "%s\n", text ? text : "");
}

static void write_unborn(FILE *first, FILE *ignore, struct layout *layout, const char *path)
{
    CLEANUP(freep) char *parent = path_parent(path);

    for (const struct node *top = layout_look_up(layout, parent);
         top && top->effective.access == ACCESS_WRITE; top = top->parent) {
        CLEANUP(freep) char *pattern = excludes_pattern(top, path);

        include(first, top->path, "/.git", "unborn");
        fprintf(ignore, "%s\n", pattern);
    }
}

static void write_files(FILE **out, struct layout *layout)
{
    const struct list *lists = layout->source.git->lists;

    for (size_t i = 0; i < lists[GIT_MINIMAL].count; i++)
        include(out[FILE_FIRST], lists[GIT_MINIMAL].items[i], "", "minimal");
    for (size_t i = 0; i < lists[GIT_FILTERED].count; i++)
        include(out[FILE_FIRST], lists[GIT_FILTERED].items[i], "", "filters");
    for (size_t i = 0; i < lists[GIT_GUARDED].count; i++) {
        include(out[FILE_LAST], lists[GIT_GUARDED].items[i], "", "hooks");
        include(out[FILE_LAST], lists[GIT_GUARDED].items[i], "/worktrees/*", "hooks");
    }
    if (lists[GIT_ATTRIBUTES].count > 0)
        add_own(out[FILE_ATTRIBUTES], layout, ".config/git/attributes");
    for (size_t i = 0; i < lists[GIT_ATTRIBUTES].count; i++)
        fprintf(out[FILE_ATTRIBUTES], "%s\n", lists[GIT_ATTRIBUTES].items[i]);
    if (lists[GIT_UNBORN].count > 0)
        add_own(out[FILE_IGNORE], layout, ".config/git/ignore");
    for (size_t i = 0; i < lists[GIT_UNBORN].count; i++)
        write_unborn(out[FILE_FIRST], out[FILE_IGNORE], layout, lists[GIT_UNBORN].items[i]);
}

/* The last two are stored first, and never emptied: a git that is under way may yet read them. */
static void store(struct layout *layout)
{
    static const char *const names[] = {STORE_GIT, STORE_GIT_LAST, STORE_GIT_ATTRIBUTES,
                                        STORE_GIT_IGNORE};
    char **stored = layout->source.git->stored, *texts[COUNT(names)];
    FILE *out[COUNT(names)];
    size_t sizes[COUNT(names)];

    for (size_t i = 0; i < COUNT(names); i++)
        out[i] = must(open_memstream(&texts[i], &sizes[i]));
    write_files(out, layout);
    for (size_t i = COUNT(names); i-- > 0;) {
        CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_STORE);

        fclose(out[i]);
        wire_add(&request, FIELD_PATH, names[i]);
        wire_add(&request, WIRE_TEXT, texts[i]);
        if ((i <= FILE_LAST || *texts[i]) && !streq(texts[i], stored[i] ? stored[i] : "") &&
            link_ask(&request, NULL, NULL) == 0) {
            free(stored[i]);
            stored[i] = take_ptr(&texts[i]);
        }
        free(texts[i]);
    }
}

void git_settings_resolve(struct layout *layout)
{
    struct git_settings *settings = layout->source.git;

    if (!settings)
        return;
    for (struct node *node = layout->tree.root; node; node = node->next)
        consider(layout, node);
    for (struct node *node = layout->tree.root; node; node = node->next) {
        if (!node->guarded && !(node->repository && node->effective.access == ACCESS_WRITE))
            continue;
        node->rare_hooks |= git_has_rare_hooks(layout, tree_find(&layout->tree, node, "hooks"));
        git_settings_add(settings, GIT_GUARDED, node->path);
    }
    for (size_t i = 0; i < GIT_LISTS; i++)
        list_sort(&settings->lists[i]);
    keep_only(&settings->lists[GIT_GUARDED], can_be_guarded, layout);
    keep_only(&settings->lists[GIT_UNBORN], is_unborn, layout);
    store(layout);
    /* What is still needed comes back with the next layout of its view. */
    if (settings->lists[GIT_ATTRIBUTES].count > REMEMBERED_MAX)
        list_clear(&settings->lists[GIT_ATTRIBUTES]);
}
