#include "agent/session/files/protect.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/git.h"
#include "agent/session/files/marks.h"
#include "agent/session/files/protected_names.h"

enum place {
    IN_ROOT = 1 << 0,
    IN_PARENTS = 1 << 1,
    IN_HOME = 1 << 2,
    FOR_SHELLS = 1 << 3, /* and git, which read it only in a home directory */
};

static const struct {
    const char *name;
    unsigned places;
    enum reservation reservation;
} names[] = {
    {".claude", IN_ROOT | IN_PARENTS | IN_HOME, RESERVE_FOLDER},
    {".mcp.json", IN_ROOT | IN_PARENTS | IN_HOME, RESERVE_LINK},
    {".vscode", IN_ROOT | IN_HOME, RESERVE_FOLDER},
    {".idea", IN_ROOT | IN_HOME, RESERVE_FOLDER},
    {".gitconfig", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".profile", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".bashrc", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".bash_profile", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".bash_login", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".bash_logout", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".zshenv", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".zprofile", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".zshrc", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".zlogin", IN_ROOT | IN_HOME | FOR_SHELLS, RESERVE_LINK},
    {".bash_aliases", IN_HOME, RESERVE_LINK},
    {".zlogout", IN_HOME, RESERVE_LINK},
    {".gitmodules", IN_HOME, RESERVE_NOTHING},
    {".ssh", IN_HOME, RESERVE_FOLDER},
    {".pam_environment", IN_HOME, RESERVE_LINK},
    {".forward", IN_HOME, RESERVE_LINK},
    {".config/systemd", IN_HOME, RESERVE_FOLDER},
    {".config/git", IN_HOME, RESERVE_FOLDER},
    {".claude.json", IN_HOME, RESERVE_LINK},
};

static const struct rule protected_name = {RULE_IMPLIED, true,
                                           "a file that programs outside the sandbox obey"};

static void protect(struct layout *layout, struct node *folder, const char *name,
                    enum reservation reservation)
{
    marks_narrow(layout, folder, name, MARK_PROTECT, &protected_name, reservation);
}

bool protect_would_cover(const char *path, const char *home)
{
    CLEANUP(freep) char *slashed = text_format("%s/", path);

    for (size_t i = 0; i < COUNT(names); i++) {
        CLEANUP(freep) char *in_home = path_join(home, names[i].name);
        CLEANUP(freep) char *anywhere = text_format("/%s/", names[i].name);

        if (path_is_within(in_home, path) || strstr(slashed, anywhere))
            return true;
    }
    return strstr(slashed, "/.git/");
}

void protect_home(struct layout *layout, struct node *home)
{
    if (layout->plan->flags & PLAN_DISABLED)
        return;
    for (size_t i = 0; i < COUNT(names); i++)
        protect(layout, home, names[i].name, names[i].reservation);
    git_protect_shared(layout);
}

void protect_settings_file(struct layout *layout, const char *path)
{
    protect(layout, layout->tree.root, path, RESERVE_NOTHING);
}

static void protect_parents(struct layout *layout, const struct node *root)
{
    for (struct node *parent = root->parent; parent; parent = parent->parent)
        for (size_t i = 0; i < COUNT(names); i++)
            if ((names[i].places & IN_PARENTS) && !plan_excepts(layout->plan, names[i].name))
                protect(layout, parent, names[i].name, RESERVE_NOTHING);
}

/* `git clone URL .` wants an empty folder, and then checks out whatever names it has. */
static bool may_reserve(struct layout *layout, struct node *root)
{
    const struct list *admitted = layout->source.admitted;

    if (layout->plan->flags & PLAN_RESERVE_IN_EMPTY)
        return true;
    if (tree_is_empty(&layout->tree, root))
        return false;
    if (admitted && !list_has(admitted, root->path)) {
        layout->deferred = true;
        return false;
    }
    return layout_admit(layout, root);
}

/* Claude Code checks out its worktrees there, and obeys nothing of theirs for the root. */
static void open_worktrees(struct layout *layout, struct node *root, bool reserve)
{
    struct node *settings = tree_child(&layout->tree, root, ".claude"), *worktrees;

    if (settings->marks[MARK_PROTECT] != &protected_name ||
        (node_exists(settings) && !node_is_folder(settings)))
        return;
    worktrees = tree_child(&layout->tree, settings, "worktrees");
    if (node_exists(worktrees) && !node_is_folder(worktrees))
        return;
    worktrees->unprotected = true;
    if (reserve && (layout->plan->flags & PLAN_RESERVE))
        worktrees->reservation = RESERVE_FOLDER;
}

static void protect_root(struct layout *layout, struct node *root, bool reserve)
{
    struct node *modules = tree_child(&layout->tree, root, ".gitmodules");
    bool unfinished = !git_protect(layout, root) || layout->source.hasty;

    for (size_t i = 0; i < COUNT(names); i++) {
        const struct node *node;

        if (!(names[i].places & IN_ROOT) || plan_excepts(layout->plan, names[i].name))
            continue;
        node = tree_child(&layout->tree, root, names[i].name);
        if (reserve || !unfinished || node->status.st_uid != layout->tree.uid)
            protect(layout, root, names[i].name,
                    reserve && !(names[i].places & FOR_SHELLS) ? names[i].reservation
                                                               : RESERVE_NOTHING);
    }
    if (!plan_excepts(layout->plan, ".gitmodules") && node_exists(modules) &&
        layout_admit(layout, modules))
        protect(layout, root, ".gitmodules", RESERVE_NOTHING);
    open_worktrees(layout, root, reserve);
    protect_parents(layout, root);
}

static void protect_and_reserve(struct layout *layout, struct node *root)
{
    if (!node_is_folder(root))
        return;
    root->checkout = true;
    root->unreserved = !may_reserve(layout, root);
    protect_root(layout, root, !root->unreserved);
}

static bool is_workspace(const struct node *node)
{
    return node->marks[MARK_WRITE] && node->marks[MARK_WRITE]->kind == RULE_WORKSPACE;
}

/* Below a workspace, and no part of that one's own repository or of another owner's. */
static bool is_the_accounts(const struct layout *layout, const struct node *node)
{
    if (!node_exists(node) || node->status.st_uid != layout->tree.uid || is_workspace(node))
        return false;
    for (; node->parent; node = node->parent) {
        if (streq(node->name, ".git") &&
            (node->status.st_uid != layout->tree.uid || is_workspace(node->parent)))
            return false;
        if (is_workspace(node->parent))
            return true;
    }
    return false;
}

/* git refuses another owner's repository, so only the account's own processes obey this one. */
static bool is_own_project(struct layout *layout, struct node *root)
{
    const struct node *entry, *folder;

    if (!is_the_accounts(layout, root))
        return false;
    entry = tree_child(&layout->tree, root, ".git");
    if (!node_exists(entry) || entry->status.st_uid != layout->tree.uid)
        return !node_exists(entry);
    /* A submodule that is being made has its .git file before the tree has seen its folder. */
    folder = git_folder(layout, root);
    return node_exists(folder) ? is_the_accounts(layout, folder) : !folder->unreachable;
}

void protect_project(struct layout *layout, struct node *root)
{
    root->checkout = true;
    if (!is_own_project(layout, root))
        protect_and_reserve(layout, root);
}

static void protect_found(struct layout *layout, struct node *root)
{
    if (layout->plan->flags & PLAN_OWN_PROTECTED)
        protect_and_reserve(layout, root);
    else
        protect_project(layout, root);
}

static void search_repositories(struct layout *layout, struct node *workspace)
{
    CLEANUP(list_clear) struct list paths = {0};

    if (layout->plan->search_depth == 0 || !node_is_folder(workspace) || layout->tree.error ||
        tree_root_of(&layout->tree, workspace) < 0)
        return;
    expand_below(&layout->expansion, &layout->tree, layout->source.walks, workspace, "**/.git",
                 layout->plan->search_depth, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct node *entry = tree_resolve(&layout->tree, layout->tree.root, paths.items[i],
                                          &(struct route){workspace->shadowed, .keep_last = true});

        if (node_exists(entry) && entry->parent != workspace &&
            !strstr(paths.items[i] + strlen(workspace->path), "/.git/"))
            protect_found(layout, entry->parent);
    }
}

void protect_workspace(struct layout *layout, struct node *root)
{
    protect_and_reserve(layout, root);
    search_repositories(layout, root);
}
