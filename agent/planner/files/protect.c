#include "agent/planner/files/protect.h"

#include "agent/lib/cleanup.h"
#include "agent/planner/files/git.h"

enum place {
    IN_ROOT = 1 << 0,
    IN_PARENTS = 1 << 1,
    IN_HOME = 1 << 2,
};

/* In the home directory, programs fail on a folder where they expect a file. */
static const struct {
    const char *name;
    unsigned places;
    enum reservation in_home;
} names[] = {
    {".claude", IN_ROOT | IN_PARENTS | IN_HOME, RESERVE_FOLDER},
    {".mcp.json", IN_ROOT | IN_PARENTS | IN_HOME, RESERVE_FOLDER},
    {".vscode", IN_ROOT | IN_HOME, RESERVE_FOLDER},
    {".idea", IN_ROOT | IN_HOME, RESERVE_FOLDER},
    {".gitconfig", IN_ROOT | IN_HOME, RESERVE_FILE},
    {".profile", IN_ROOT | IN_HOME, RESERVE_FILE},
    {".bashrc", IN_ROOT | IN_HOME, RESERVE_FILE},
    {".bash_profile", IN_ROOT | IN_HOME, RESERVE_PROFILE_LINK},
    {".bash_login", IN_ROOT | IN_HOME, RESERVE_PROFILE_LINK},
    {".bash_logout", IN_ROOT | IN_HOME, RESERVE_FILE},
    {".zshenv", IN_ROOT | IN_HOME, RESERVE_FILE},
    {".zprofile", IN_ROOT | IN_HOME, RESERVE_FILE},
    {".zshrc", IN_ROOT | IN_HOME, RESERVE_FILE},
    {".zlogin", IN_ROOT | IN_HOME, RESERVE_FILE},
    {".bash_aliases", IN_HOME, RESERVE_FILE},
    {".zlogout", IN_HOME, RESERVE_FILE},
    {".gitmodules", IN_HOME, RESERVE_NOTHING},
    {".ssh", IN_HOME, RESERVE_FOLDER},
    {".pam_environment", IN_HOME, RESERVE_FILE},
    {".forward", IN_HOME, RESERVE_FILE},
    {".config/systemd", IN_HOME, RESERVE_FOLDER},
    {".config/git", IN_HOME, RESERVE_FOLDER},
    {".claude.json", IN_HOME, RESERVE_FILE},
};

static const struct rule protected_name = {RULE_IMPLIED, true,
                                           "a file that programs outside the sandbox obey"};

static void protect(struct layout *layout, struct node *folder, const char *name,
                    enum reservation reservation)
{
    layout_narrow(layout, folder, name, MARK_PROTECT, &protected_name, reservation);
}

void protect_home(struct layout *layout, struct node *home)
{
    if (layout->plan->flags & PLAN_DISABLED)
        return;
    for (size_t i = 0; i < COUNT(names); i++)
        protect(layout, home, names[i].name, names[i].in_home);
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
            if (names[i].places & IN_PARENTS)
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

static void protect_root(struct layout *layout, struct node *root, bool reserve)
{
    struct node *modules = tree_child(&layout->tree, root, ".gitmodules");
    bool being_cloned = !git_protect(layout, root);

    for (size_t i = 0; i < COUNT(names); i++) {
        const struct node *node;

        if (!(names[i].places & IN_ROOT))
            continue;
        node = tree_child(&layout->tree, root, names[i].name);
        if (reserve || !being_cloned || node->status.st_uid != layout->tree.uid)
            protect(layout, root, names[i].name, reserve ? RESERVE_FOLDER : RESERVE_NOTHING);
    }
    if (node_exists(modules) && layout_admit(layout, modules))
        protect(layout, root, ".gitmodules", RESERVE_NOTHING);
    protect_parents(layout, root);
}

void protect_project(struct layout *layout, struct node *root)
{
    if (!node_is_folder(root))
        return;
    root->unreserved = !may_reserve(layout, root);
    protect_root(layout, root, !root->unreserved);
}

static void search_repositories(struct layout *layout, struct node *folder, unsigned depth)
{
    CLEANUP(list_clear) struct list entries = {0};

    if (depth == 0)
        return;
    tree_list(&layout->tree, folder, DT_DIR, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        struct node *child = tree_child(&layout->tree, folder, entries.items[i]);

        if (!node_is_folder(child) || child->own != folder->own || streq(child->name, ".git"))
            continue;
        if (node_exists(tree_child(&layout->tree, child, ".git")))
            protect_root(layout, child, false);
        search_repositories(layout, child, depth - 1);
    }
}

void protect_workspace(struct layout *layout, struct node *root)
{
    protect_project(layout, root);
    search_repositories(layout, root, layout->plan->search_depth);
}
