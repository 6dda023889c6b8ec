#include "agent/views/layout.h"

#include "agent/base/paths.h"
#include "agent/base/text.h"
#include "agent/views/identity.h"
#include "agent/views/operations.h"
#include "agent/views/path.h"
#include "agent/views/protect.h"
#include "agent/views/reserve.h"
#include "agent/views/services.h"
#include "agent/views/standing.h"

static const struct rule all_sockets = {RULE_IMPLIED, false, "allowAllUnixSockets"};
static const struct rule directory = {RULE_IMPLIED, false, "it answers look-ups of accounts"};

const char layout_not_the_accounts[] =
    "below the managed scope, a deny counts only in the home directory, in the writable roots and "
    "on the account's own files";

static void set_mark(struct node *node, enum mark mark, const struct rule *rule)
{
    const struct rule *old = node->marks[mark];

    if (!old || (rule->managed && !old->managed))
        node->marks[mark] = rule;
}

bool layout_admit(struct layout *layout, const struct node *node)
{
    const struct list *admitted = layout->source.admitted;

    if (admitted && node->status.st_uid == layout->tree.uid && !list_has(admitted, node->path)) {
        layout->deferred = true;
        return false;
    }
    tree_fail(&layout->tree, list_add(&layout->admitted, node->path), node->path);
    return true;
}

/* The sandbox cannot work without these, and the host's must not come in. */
static bool is_machinery(const struct node *node, const struct rule *rule)
{
    if (!node->parent)
        return !streq(rule->pattern, "/");
    return streq(node->path, "/run") || streq(node->path, "/dev") || streq(node->path, "/proc") ||
           path_is_within(node->path, PADDOCK_RUN_DIR) ||
           path_is_within(node->path, "/run/sandbox");
}

/* A link that the account made must not take the system's files away, from root or from its tools.
 */
static bool is_public_system_file(const struct node *node)
{
    static const char *const folders[] = {"/bin", "/dev",  "/etc",  "/lib", "/lib64",
                                          "/run", "/proc", "/sbin", "/usr"};

    for (size_t i = 0; i < COUNT(folders); i++)
        if (path_is_within(node->path, folders[i]))
            return node->for_services || (node->status.st_mode & S_IROTH);
    return node->for_services;
}

static bool is_below(const struct node *node, const struct node *folder)
{
    while (node && node != folder)
        node = node->parent;
    return node != NULL;
}

/* Under filesystem.disabled the whole tree is a writable root, and still not the account's. */
bool layout_is_the_accounts(const struct layout *layout, const struct node *node)
{
    const struct node *existing = node;

    while (existing->parent && !node_exists(existing))
        existing = existing->parent;
    if (layout->tree.unprivileged || existing->status.st_uid == layout->tree.uid ||
        (layout->home->parent && is_below(node, layout->home)))
        return true;
    for (; node->parent; node = node->parent)
        if (node->marks[MARK_WRITE] || (node->own && path_is_temporary(node->path)))
            return true;
    return false;
}

/* A deny above the home directory holds from there down, unless a longer rule opens it. */
static void hide_home_below(struct layout *layout, const struct node *folder, enum mark mark,
                            const struct rule *rule)
{
    const struct node *node = layout->home;

    while (node && node != folder && !node->marks[MARK_READ] && !node->marks[MARK_WRITE])
        node = node->parent;
    if (node == folder && layout->home->parent)
        set_mark(layout->home, mark, rule);
}

static void mark_narrowing(struct layout *layout, struct node *node, enum mark mark,
                           const struct rule *rule)
{
    if (rule->managed || !rule_hides(rule) || layout_is_the_accounts(layout, node)) {
        set_mark(node, mark, rule);
    } else if (!node->shadowed || (node_exists(node) && !path_is_temporary(node->path))) {
        layout->skipped[rule - layout->plan->rules] = layout_not_the_accounts;
        hide_home_below(layout, node, mark, rule);
    }
}

static struct node *narrow_side(struct layout *layout, struct node *from, const char *path,
                                enum mark mark, const struct rule *rule, bool host_side)
{
    enum pin pin = mark == MARK_PROTECT ? PIN_IF_SHARED : PIN_ALWAYS;
    struct route route = {.host_side = host_side};
    struct node *node = tree_resolve(&layout->tree, from, path, &route);

    if (node_exists(node) || route.links > 0)
        tree_resolve(&layout->tree, from, path, &(struct route){host_side, pin});
    /* Such a link could give one credential's file the stand-in and the hosts of another. */
    if (mark == MARK_MASK && route.planted_link)
        mark = MARK_HIDE;
    if ((!is_machinery(node, rule) || node->shadowed) &&
        !(rule_hides(rule) && route.foreign_link && is_public_system_file(node)))
        mark_narrowing(layout, node, mark, rule);
    return node;
}

/* A hook is often a link to a script in the working tree. */
static void protect_link_targets(struct layout *layout, struct node *folder,
                                 const struct rule *rule)
{
    CLEANUP(list_clear) struct list links = {0};

    tree_list(&layout->tree, folder, DT_LNK, &links);
    for (size_t i = 0; i < links.count; i++)
        narrow_side(layout, folder, links.items[i], MARK_PROTECT, rule, folder->shadowed);
}

void layout_narrow(struct layout *layout, struct node *from, const char *path, enum mark mark,
                   const struct rule *rule, enum reservation reservation)
{
    for (int host_side = 0; host_side <= 1; host_side++) {
        struct node *node = narrow_side(layout, from, path, mark, rule, host_side);

        if (!node_exists(node) && node->reservation == RESERVE_NOTHING &&
            (layout->plan->flags & PLAN_RESERVE))
            node->reservation = reservation;
        if (mark == MARK_PROTECT)
            protect_link_targets(layout, node, rule);
        if (!node->own)
            break;
    }
}

/* Where a rule that widens takes effect, or NULL with the reason. */
static struct node *find_opening(struct layout *layout, const struct rule *rule, const char *path,
                                 const char **reason)
{
    struct route route = {.host_side = expand_means_host(&layout->tree, rule)};
    struct node *node = tree_resolve(&layout->tree, layout->tree.root, path, &route);
    bool writes = rule->kind == RULE_WRITE || rule->kind == RULE_WORKSPACE;
    mode_t mode = node->status.st_mode;

    if (route.foreign_link || route.planted_link)
        *reason = "it leads through a symbolic link that the account could have made";
    else if (is_machinery(node, rule) || path_is_within(node->path, "/proc") ||
             (node->shadowed && streq(node->path, path_frame_folder(node->path))) ||
             (node->shadowed && writes && path_is_temporary(node->path) &&
              !layout->tree.unprivileged))
        *reason = "the sandbox has its own";
    else if (node->unreachable)
        *reason = "the account cannot reach it";
    else if (!node_exists(node) && !(node->own && writes))
        *reason = "it does not exist";
    else if (rule->kind == RULE_DEVICE && !S_ISCHR(mode) && !S_ISBLK(mode) && !S_ISDIR(mode))
        *reason = "it is not a device";
    else if (rule->kind == RULE_SOCKET && !S_ISSOCK(mode) && !S_ISDIR(mode))
        *reason = "it is not a socket";
    else
        return node;
    return NULL;
}

static enum mark opening_mark(const struct rule *rule)
{
    switch (rule->kind) {
    case RULE_WORKSPACE:
    case RULE_WRITE:
        return MARK_WRITE;
    case RULE_READ:
        return MARK_READ;
    case RULE_SOCKET:
    case RULE_DEVICE:
        return MARK_PASS;
    default:
        return MARK_COUNT;
    }
}

static void mark_openings(struct layout *layout, bool final)
{
    for (size_t i = 0; i < layout->plan->n_rules; i++) {
        const struct rule *rule = &layout->plan->rules[i];
        const struct list *paths = &layout->expansion.paths[i];
        enum mark mark = opening_mark(rule);

        for (size_t j = 0; j < paths->count && mark != MARK_COUNT; j++) {
            struct node *node = find_opening(layout, rule, paths->items[j], &layout->skipped[i]);

            if (node && (final || mark == MARK_WRITE))
                set_mark(node, mark, rule);
        }
    }
}

/*
 * Whether a link can be trusted depends on the writable roots, which depend on links. The first
 * round finds every root that there might be, and the second keeps those that hold up against them.
 */
static void open_up(struct layout *layout)
{
    mark_openings(layout, false);
    for (struct node *node = layout->tree.root; node; node = node->next)
        node->maybe_writable = take_ptr(&node->marks[MARK_WRITE]) != NULL;
    mark_openings(layout, true);
}

static void apply_rule(struct layout *layout, const struct rule *rule, const char *path)
{
    struct node *root = layout->tree.root, *node;
    const char *unused;

    if (rule->kind == RULE_HIDE || rule->kind == RULE_SEAL)
        layout_narrow(layout, root, path, MARK_HIDE, rule, RESERVE_NOTHING);
    else if (rule->kind == RULE_MASK)
        layout_narrow(layout, root, path, MARK_MASK, rule, RESERVE_NOTHING);
    else if (rule->kind == RULE_DENY_WRITE)
        layout_narrow(layout, root, path, MARK_DENY_WRITE, rule, RESERVE_FOLDER);
    else if (rule->kind == RULE_HOME)
        protect_home(layout, layout->home = tree_find(&layout->tree, root, path));
    else if (rule->kind == RULE_PROJECT)
        protect_project(layout, tree_resolve(&layout->tree, root, path,
                                             &(struct route){layout->tree.unprivileged}));
    else if (rule->kind == RULE_WORKSPACE && (node = find_opening(layout, rule, path, &unused)))
        protect_workspace(layout, node);
}

static bool opens_shadowed_folder(const struct layout *layout)
{
    for (const struct node *node = layout->tree.root; node; node = node->next)
        if (node->shadowed && node_is_folder(node) &&
            (node->marks[MARK_WRITE] || node->marks[MARK_READ]))
            return true;
    return false;
}

static void mark_host_sockets(struct layout *layout)
{
    const struct list *paths = layout->source.host_sockets;
    bool all = layout->plan->flags & PLAN_ALL_SOCKETS;
    bool shadowed_matter = all || opens_shadowed_folder(layout);

    for (size_t i = 0; i < paths->count; i++) {
        struct route route = {.host_side = true};
        struct node *node;

        if (!shadowed_matter && path_frame_folder(paths->items[i]) &&
            !services_is_directory_socket(paths->items[i]))
            continue;
        node = tree_resolve(&layout->tree, layout->tree.root, paths->items[i], &route);
        if (!S_ISSOCK(node->status.st_mode) || is_machinery(node, &all_sockets))
            continue;
        if (all || services_is_directory_socket(node->path))
            set_mark(node, MARK_PASS, all ? &all_sockets : &directory);
        else
            node->host_socket = true;
    }
}

static void mark_substitutes(struct layout *layout)
{
    static const char *const files[][2] = {
        {"/etc/resolv.conf", "/run/sandbox/resolv.conf"},
        {"/etc/hosts", "/run/sandbox/hosts"},
    };

    for (size_t i = 0; i < COUNT(files); i++) {
        struct route route = {.keep_last = true};

        tree_resolve(&layout->tree, layout->tree.root, files[i][0], &route)->substitute =
            files[i][1];
    }
}

static const char *ask_for_stand_in(struct layout *layout, struct node *file)
{
    const struct views_options *options = layout->source.options;
    CLEANUP(freep) char *content = tree_read(&layout->tree, file);
    CLEANUP(identity_restore) struct identity before = identity_suspend();

    return options->mask(options->userdata, file->marks[MARK_MASK]->pattern, file->path, content);
}

/* A masked file that any other rule hides stays hidden. */
static void decide(struct layout *layout, struct node *node)
{
    bool private_home = (layout->plan->flags & PLAN_PRIVATE_HOME) && node == layout->home &&
                        !layout->tree.unprivileged;

    standing_derive(node, private_home);
    if (!node->marks[MARK_MASK] || node->standing.access <= ACCESS_HIDDEN)
        return;
    if (S_ISREG(node->status.st_mode) && layout->source.options->mask)
        node->substitute = ask_for_stand_in(layout, node);
    if (!node->substitute) {
        node->marks[MARK_HIDE] = node->marks[MARK_MASK];
        standing_derive(node, private_home);
    }
}

static void resolve(struct layout *layout)
{
    const struct plan *plan = layout->plan;

    expand_plan(&layout->expansion, plan, &layout->tree, layout->source.walks);
    if (layout->tree.error)
        return;
    /* A rule for /var would cover it. */
    tree_find(&layout->tree, layout->tree.root, "/var/tmp");
    open_up(layout);
    services_claim(layout);
    for (size_t i = 0; i < plan->n_rules; i++)
        for (size_t j = 0; j < layout->expansion.paths[i].count; j++)
            apply_rule(layout, &plan->rules[i], layout->expansion.paths[i].items[j]);
    if (layout->source.options->settings_file)
        protect_settings_file(layout, layout->source.options->settings_file);
    services_open(layout);
    mark_host_sockets(layout);
    mark_substitutes(layout);
    for (struct node *node = layout->tree.root; node; node = node->next)
        decide(layout, node);
}

int layout_new(struct plan *plan, const struct layout_source *source, struct layout **layout,
               char **error)
{
    CLEANUP(layout_freep) struct layout *made = calloc(1, sizeof(*made));
    int result;

    if (made) {
        *made = (struct layout){plan_ref(plan), *source};
        made->skipped = calloc(plan->n_rules, sizeof(*made->skipped));
    }
    if (!made || !made->skipped)
        return text_fail(error, -ENOMEM, "out of memory");
    made->tree = (struct tree){source->options->account.uid, source->options->unprivileged,
                               source->host_root, source->frame_root};
    if (tree_init(&made->tree) == 0)
        resolve(made);
    result = made->tree.error;
    if (result < 0)
        return text_fail(error, result, "cannot examine %s for the file rules: %s",
                         made->tree.failed_path, strerror(-result));
    result = reserve_missing(made, error);
    if (result == 0)
        result = operations_derive(made, error);
    if (result == 0)
        *layout = take_ptr(&made);
    return result;
}

const struct node *layout_look_up(struct layout *layout, const char *path)
{
    struct node *known = layout->tree.last;
    struct node *host = tree_resolve(&layout->tree, layout->tree.root, path, &(struct route){true});
    struct node *own = tree_find(&layout->tree, layout->tree.root, path);

    for (struct node *node = known->next; node; node = node->next)
        standing_derive(node, false);
    for (const struct node *node = host; node && node->shadowed; node = node->parent)
        if (node->standing.access > ACCESS_HIDDEN)
            return host;
    return own;
}

bool layout_is_current(const struct layout *layout)
{
    return tree_is_current(&layout->tree) && expand_is_current(&layout->expansion);
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    expand_clear(&layout->expansion);
    tree_clear(&layout->tree);
    list_clear(&layout->key);
    list_clear(&layout->socket_paths);
    list_clear(&layout->admitted);
    free(layout->operations);
    free(layout->skipped);
    plan_unref(layout->plan);
    free(layout);
}

void layout_freep(struct layout **layout)
{
    layout_free(*layout);
}
