#include "agent/session/files/git.h"

#include "agent/lib/text.h"
#include "agent/session/files/marks.h"
#include "managed/gitconfig.h"

#define INCLUDE_DEPTH_MAX 10 /* git's own limit */
#define CONFIG_FILES_MAX 1000
#define MODULE_DEPTH_MAX 16

static const struct rule protected_git = {RULE_IMPLIED, true, "a repository's hooks or settings"};
static const struct rule unseen_worktree = {RULE_IMPLIED, true,
                                            "its worktree is out of the sandbox's sight"};
static const struct rule linked_repository = {RULE_IMPLIED, false,
                                              "the repository of a linked worktree or submodule"};

/* What a repository's configuration says. */
struct repository {
    struct layout *layout;
    struct node *folder;
    struct list hooks_paths;
    struct node *worktree;
    bool worktree_config;
    unsigned depth;
    struct list read; /* each file with the depth at which it was read */
};

/* What follows "~/", or the account's "~NAME/"; or NULL. */
static const char *below_home(const struct layout *layout, const char *path)
{
    const char *name = layout->source.options->account.name;
    size_t length = *path == '~' && name && starts_with(path + 1, name) ? strlen(name) : 0;

    return *path == '~' && path[length + 1] == '/' ? path + length + 2 : NULL;
}

static void protect(struct layout *layout, struct node *from, const char *path,
                    enum reservation reservation)
{
    const char *rest = below_home(layout, path);

    marks_narrow(layout, rest ? layout->home : from, rest ? rest : path, MARK_PROTECT,
                 &protected_git, reservation);
}

/*
 * Newer git drops this prefix from a path, and older git takes it for part of the name, so both
 * readings count. NULL if there is no second one.
 */
static const char *without_optional(const char *path)
{
    static const char prefix[] = ":(optional)";
    const char *rest = starts_with(path, prefix) ? path + strlen(prefix) : "";

    return *rest ? rest : NULL;
}

static struct node *find(struct layout *layout, struct node *from, const char *path)
{
    const char *rest = below_home(layout, path);

    return tree_find(&layout->tree, rest ? layout->home : from, rest ? rest : path);
}

/* The path that a one-line file holds after `prefix`, or NULL. The caller frees it. */
static char *read_pointer(struct layout *layout, struct node *folder, const char *name,
                          const char *prefix)
{
    char *text = tree_read(&layout->tree, find(layout, folder, name));
    size_t length = text ? strlen(text) : 0, skip = strlen(prefix);

    while (length > 0 && (text[length - 1] == '\n' || text[length - 1] == '\r'))
        text[--length] = '\0';
    if (length > skip && starts_with(text, prefix))
        return memmove(text, text + skip, length - skip + 1);
    free(text);
    return NULL;
}

/* Files can include each other many times over. */
static bool is_new(struct repository *repository, const struct node *file)
{
    CLEANUP(freep) char *mark = text_format("%u %s", repository->depth, file->path);
    int result = !mark ? -ENOMEM : repository->read.count >= CONFIG_FILES_MAX ? -E2BIG : 0;

    if (!node_exists(file) || (mark && list_has(&repository->read, mark)))
        return false;
    if (result == 0)
        result = list_add(&repository->read, mark);
    tree_fail(&repository->layout->tree, result, file->path);
    return result == 0;
}

static void read_config(struct repository *repository, struct node *from, const char *path,
                        enum reservation reservation)
{
    struct layout *layout = repository->layout;
    struct node *file = find(layout, from, path);
    CLEANUP(freep) char *text = is_new(repository, file) ? tree_read(&layout->tree, file) : NULL;
    struct gitconfig config = {.rest = text};

    if (!(layout->plan->flags & PLAN_GIT_CONFIG))
        protect(layout, from, path, reservation);
    repository->depth++;
    while (text && gitconfig_next(&config)) {
        bool core = streq(config.section, "core");

        if (!*config.value)
            continue;
        if (core && streq(config.key, "hookspath"))
            tree_fail(&layout->tree, list_add(&repository->hooks_paths, config.value), file->path);
        else if (core && streq(config.key, "worktree"))
            repository->worktree = find(layout, repository->folder, config.value);
        else if (streq(config.section, "extensions") && streq(config.key, "worktreeconfig"))
            repository->worktree_config = true;
        else if (starts_with(config.section, "include") && streq(config.key, "path") &&
                 repository->depth <= INCLUDE_DEPTH_MAX)
            for (const char *name = config.value; name; name = without_optional(name))
                read_config(repository, file->parent, name, RESERVE_LINK);
    }
    repository->depth--;
}

static void repository_done(struct repository *repository)
{
    list_clear(&repository->hooks_paths);
    list_clear(&repository->read);
}

/* These hold for every repository. Of people's own files, only the account's can be known. */
static void read_shared_config(struct repository *repository)
{
    static const char *const files[] = {"/etc/gitconfig", "~/.config/git/config", "~/.gitconfig"};
    struct layout *layout = repository->layout;

    for (size_t i = 0; i < COUNT(files); i++)
        if (node_exists(find(layout, layout->tree.root, files[i])))
            read_config(repository, layout->tree.root, files[i], RESERVE_NOTHING);
    repository->worktree = NULL;
}

/* An empty folder in the place of an optional one would turn off the hooks that git falls back on.
 */
static enum reservation hooks_reservation(const char *written, const char *reading)
{
    return reading == written ? RESERVE_FOLDER : RESERVE_LINK;
}

void git_protect_shared(struct layout *layout)
{
    CLEANUP(repository_done) struct repository all = {layout, layout->tree.root};

    read_shared_config(&all);
    for (size_t i = 0; i < all.hooks_paths.count; i++)
        for (const char *path = all.hooks_paths.items[i]; path; path = without_optional(path))
            if (strchr("/~", *path))
                protect(layout, layout->tree.root, path,
                        hooks_reservation(all.hooks_paths.items[i], path));
}

/* Some run at each change of a ref or of the index, and git acts differently if the others exist.
 */
bool git_has_rare_hooks(struct layout *layout, struct node *hooks)
{
    static const char *const names[] = {"post-index-change", "proc-receive", "push-to-checkout",
                                        "reference-transaction"};

    for (size_t i = 0; i < COUNT(names) && node_is_folder(hooks); i++)
        if (node_exists(tree_child(&layout->tree, hooks, names[i])))
            return true;
    return false;
}

/* A relative core.hooksPath is taken from the top of each working tree. */
static void protect_checkout(struct repository *repository, struct node *top)
{
    struct layout *layout = repository->layout;

    if (!node_is_folder(top))
        return;
    if (!node_is_folder(find(layout, top, ".git")))
        protect(layout, top, ".git", RESERVE_NOTHING);
    for (size_t i = 0; i < repository->hooks_paths.count; i++) {
        const char *written = repository->hooks_paths.items[i];

        for (const char *path = written; path; path = without_optional(path)) {
            protect(layout, top, path, hooks_reservation(written, path));
            repository->folder->rare_hooks |= git_has_rare_hooks(layout, find(layout, top, path));
        }
    }
}

static void protect_repository(struct layout *layout, struct node *folder, struct node *top);

/* A submodule's name may have slashes in it. */
static void protect_modules(struct layout *layout, struct node *folder, unsigned depth)
{
    CLEANUP(list_clear) struct list names = {0};

    tree_list(&layout->tree, folder, DT_DIR, &names);
    for (size_t i = 0; i < names.count && depth < MODULE_DEPTH_MAX; i++) {
        struct node *module = tree_child(&layout->tree, folder, names.items[i]);

        if (!S_ISREG(tree_child(&layout->tree, module, "config")->status.st_mode))
            protect_modules(layout, module, depth + 1);
        else if (layout_admit(layout, module))
            protect_repository(layout, module, NULL);
    }
}

static void protect_worktrees(struct repository *repository)
{
    struct layout *layout = repository->layout;
    struct node *all = tree_child(&layout->tree, repository->folder, "worktrees");
    CLEANUP(list_clear) struct list names = {0};

    tree_list(&layout->tree, all, DT_DIR, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct node *folder = tree_child(&layout->tree, all, names.items[i]), *top;
        CLEANUP(freep) char *link = read_pointer(layout, folder, "gitdir", "");

        if (!node_is_folder(folder) || !layout_admit(layout, folder))
            continue;
        protect(layout, folder, "commondir", RESERVE_NOTHING);
        protect(layout, folder, "gitdir", RESERVE_NOTHING);
        if (repository->worktree_config)
            read_config(repository, folder, "config.worktree", RESERVE_LINK);
        if (link && (top = find(layout, folder, link)->parent))
            protect_checkout(repository, top);
        protect_modules(layout, tree_child(&layout->tree, folder, "modules"), 0);
    }
}

/* `folder` is a git folder that is no linked worktree's. `top` is its working tree, if known. */
static void protect_repository(struct layout *layout, struct node *folder, struct node *top)
{
    CLEANUP(repository_done) struct repository repository = {layout, folder};

    if (!node_is_folder(folder) || folder->repository)
        return;
    folder->repository = true;
    protect(layout, folder, "hooks", RESERVE_FOLDER);
    /* git would take hooks and settings from where this file says. It cannot be reserved. */
    tree_child(&layout->tree, folder, "commondir")->unwanted = true;
    read_shared_config(&repository);
    read_config(&repository, folder, "config", RESERVE_LINK);
    if (repository.worktree_config)
        read_config(&repository, folder, "config.worktree", RESERVE_LINK);
    else if (!(layout->plan->flags & PLAN_GIT_CONFIG))
        protect(layout, folder, "config.worktree", RESERVE_NOTHING);
    protect_checkout(&repository, top ? top : repository.worktree ? repository.worktree : folder);
    protect_worktrees(&repository);
    protect_modules(layout, tree_child(&layout->tree, folder, "modules"), 0);
}

static bool is_linked_worktree(const struct node *folder)
{
    return folder->parent && streq(folder->parent->name, "worktrees");
}

/* Whether the git folder names `root` as its working tree. */
static bool points_back(struct layout *layout, struct node *folder, struct node *root)
{
    CLEANUP(repository_done) struct repository repository = {layout, folder};

    if (is_linked_worktree(folder)) {
        CLEANUP(freep) char *link = read_pointer(layout, folder, "gitdir", "");

        return link && find(layout, folder, link) == tree_child(&layout->tree, root, ".git");
    }
    read_config(&repository, folder, "config", RESERVE_NOTHING);
    return repository.worktree == root;
}

/*
 * The account can write anything in a .git file, so that proves nothing. What counts is that the
 * repository, which the account cannot write, points back.
 */
static void follow_git_file(struct layout *layout, struct node *root)
{
    CLEANUP(freep) char *link = read_pointer(layout, root, ".git", "gitdir: ");
    struct node *folder = link ? find(layout, root, link) : NULL, *common = folder;

    if (!folder || !node_is_folder(folder))
        return;
    if (is_linked_worktree(folder))
        common = folder->parent->parent;
    if (!node_exists(find(layout, common, "HEAD")) && !node_exists(find(layout, common, "hooks")))
        return;
    tree_resolve(&layout->tree, root, link, &(struct route){root->shadowed, .pin = PIN_IF_SHARED});
    if (tree_in_writable_root(root) && !tree_in_writable_root(folder) &&
        node_is_folder(find(layout, common, "objects")) && points_back(layout, folder, root))
        common->marks[MARK_WRITE] = &linked_repository;
    if (common == folder)
        protect_repository(layout, common, root);
    else
        protect_repository(layout, common, streq(common->name, ".git") ? common->parent : NULL);
}

/* In a person's repository, `git status` obeys the settings of each one that is nested in it. */
static void look_for_nested(struct layout *layout, struct node *root)
{
    CLEANUP(list_clear) struct list paths = {0};

    if (layout->tree.error)
        return;
    expand_below(&layout->expansion, &layout->tree, layout->source.walks, root, "**/.git", 0,
                 &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct node *node = tree_resolve(&layout->tree, layout->tree.root, paths.items[i],
                                         &(struct route){root->shadowed, .keep_last = true});

        if (node_exists(node) && node->status.st_uid == layout->tree.uid && node->parent != root)
            node->finding = "the account made this repository inside someone else's, whose git "
                            "commands can run what its settings name";
    }
}

struct node *git_folder(struct layout *layout, struct node *root)
{
    struct node *entry = find(layout, root, ".git");
    CLEANUP(freep) char *link = read_pointer(layout, root, ".git", "gitdir: ");

    return link ? find(layout, root, link) : entry;
}

struct node *git_common_folder(struct layout *layout, struct node *root)
{
    struct node *folder = git_folder(layout, root);

    return is_linked_worktree(folder) ? folder->parent->parent : folder;
}

bool git_is_internal(const struct node *node)
{
    return streq(node->name, ".git") || strstr(node->path, "/.git/");
}

struct node *git_top(struct layout *layout, const struct node *node)
{
    for (struct node *top = node->parent; top && tree_in_writable_root(top); top = top->parent)
        if (node_exists(tree_child(&layout->tree, top, ".git")))
            return top;
    return NULL;
}

static bool is_unseen(struct layout *layout, struct node *folder)
{
    CLEANUP(freep) char *link = read_pointer(layout, folder, "gitdir", "");
    struct node *host =
        link ? tree_resolve(&layout->tree, folder, link, &(struct route){true}) : NULL;
    const struct node *inside = host ? layout_look_up(layout, host->path) : NULL;

    if (!host || !*host->path)
        return false;
    return host->unreachable || (node_exists(host) && (!node_exists(inside) ||
                                                       inside->effective.access <= ACCESS_HIDDEN));
}

void git_protect_unseen_worktrees(struct layout *layout)
{
    for (struct node *root = layout->tree.root; root; root = root->next) {
        CLEANUP(list_clear) struct list names = {0};
        struct node *all;

        if (!root->checkout || !tree_in_writable_root(root))
            continue;
        all = tree_child(&layout->tree, git_common_folder(layout, root), "worktrees");
        tree_list(&layout->tree, all, DT_DIR, &names);
        for (size_t i = 0; i < names.count; i++)
            if (is_unseen(layout, tree_child(&layout->tree, all, names.items[i])))
                marks_narrow(layout, all, names.items[i], MARK_PROTECT, &unseen_worktree,
                             RESERVE_NOTHING);
    }
}

bool git_protect(struct layout *layout, struct node *root)
{
    struct node *entry = tree_child(&layout->tree, root, ".git"), *git;

    if (!node_exists(entry))
        return true;
    if (!layout_admit(layout, entry))
        return false;
    git = tree_resolve(&layout->tree, root, ".git",
                       &(struct route){root->shadowed, .pin = PIN_IF_SHARED});
    if (node_is_folder(git)) {
        protect_repository(layout, git, root);
    } else {
        protect(layout, root, ".git", RESERVE_NOTHING);
        follow_git_file(layout, root);
    }
    if (entry->status.st_uid != layout->tree.uid && tree_in_writable_root(root))
        look_for_nested(layout, root);
    return true;
}
