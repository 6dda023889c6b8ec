#include "agent/session/files/marks.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/lib/trust_stores.h"
#include "agent/session/files/reserve.h"
#include "agent/session/files/services.h"

#include <sys/param.h>

static const struct rule all_sockets = {RULE_IMPLIED, false, "allowAllUnixSockets"};
static const struct rule directory = {RULE_IMPLIED, false, "it answers look-ups of accounts"};

const char marks_not_the_accounts[] =
    "below the managed scope, a deny counts only in the home directory, in the writable roots and "
    "on the account's own files";

static void set_mark(struct node *node, enum mark mark, const struct rule *rule)
{
    const struct rule *old = node->marks[mark];

    if (!old || (rule->managed && !old->managed))
        node->marks[mark] = rule;
    if (rule->kind == RULE_FORBID)
        node->forbid = rule;
}

static unsigned count_slashes(const char *text, size_t length)
{
    unsigned count = 0;

    for (size_t i = 0; i < length; i++)
        count += text[i] == '/';
    return count;
}

/* Of two rules of equal rank, the one with the shorter wildcard opens more. */
static void set_opening(struct node *node, enum mark mark, const struct rule *rule,
                        const char *path)
{
    const struct rule *old = node->marks[mark];
    unsigned wild = count_slashes(path, strlen(path)) -
                    count_slashes(rule->pattern, path_literal_length(rule->pattern));

    if (!old || rule->managed > old->managed ||
        (rule->managed == old->managed && old->kind != RULE_WORKSPACE && wild < node->wild[mark])) {
        node->marks[mark] = rule;
        node->wild[mark] = wild;
    }
}

/* The sandbox cannot work without these, and the host's must not come in. */
static bool is_machinery(const struct node *node, const struct rule *rule)
{
    if (!node->parent)
        return !streq(rule->pattern, "/");
    return streq(node->path, "/run") || streq(node->path, "/dev") || streq(node->path, "/proc") ||
           path_is_within(node->path, PADDOCK_RUN_DIR) ||
           path_is_within(node->path, SANDBOX_FILES_DIR);
}

bool marks_is_the_systems(const struct node *node)
{
    static const char *const folders[] = {"/bin", "/dev",  "/etc",  "/lib", "/lib64",
                                          "/run", "/proc", "/sbin", "/usr"};

    for (size_t i = 0; i < COUNT(folders); i++)
        if (path_is_within(node->path, folders[i]))
            return node->for_services || (node->status.st_mode & S_IROTH);
    return node->for_services || !node->parent;
}

static bool is_below(const struct node *node, const struct node *folder)
{
    while (node && node != folder)
        node = node->parent;
    return node != NULL;
}

/* Under filesystem.disabled the whole tree is a writable root, and still not the account's. */
bool marks_is_the_accounts(const struct layout *layout, const struct node *node)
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

    while (node && node != folder &&
           (rule->kind == RULE_FORBID || (!node->marks[MARK_READ] && !node->marks[MARK_WRITE])))
        node = node->parent;
    if (node == folder && layout->home->parent)
        set_mark(layout->home, mark, rule);
}

static void mark_narrowing(struct layout *layout, struct node *node, enum mark mark,
                           const struct rule *rule)
{
    if (rule->managed || !rule_hides(rule) || marks_is_the_accounts(layout, node)) {
        set_mark(node, mark, rule);
    } else if (!node->shadowed || (node_exists(node) && !path_is_temporary(node->path))) {
        layout->skipped[rule - layout->plan->rules] = marks_not_the_accounts;
        hide_home_below(layout, node, mark, rule);
    }
}

/* The folder that a reserved file's link leads into. */
static struct node *protect_holder(struct layout *layout, const struct node *file)
{
    static const struct rule rule = {RULE_IMPLIED, true, "reserved names lead there"};
    struct node *holder = tree_child(&layout->tree, file->parent, RESERVED_FOLDER);

    set_mark(holder, MARK_PROTECT, &rule);
    return holder;
}

static struct node *narrow_side(struct layout *layout, struct node *from, const char *path,
                                enum mark mark, const struct rule *rule, bool host_side)
{
    enum pin pin = mark == MARK_PROTECT ? PIN_IF_SHARED : PIN_ALWAYS;
    struct route route = {.host_side = host_side};
    struct node *node = tree_resolve(&layout->tree, from, path, &route);

    /* Nothing needs reserving behind a link that is a reservation itself. */
    if (route.links > 0 && (mark == MARK_PROTECT || mark == MARK_DENY_WRITE)) {
        struct node *link =
            tree_resolve(&layout->tree, from, path, &(struct route){host_side, .keep_last = true});

        if (reserve_is_link(layout, link)) {
            set_mark(link, mark, rule);
            protect_holder(layout, link)->reservation = RESERVE_FOLDER;
            if (!node_exists(node))
                return tree_resolve(&layout->tree, from, path,
                                    &(struct route){host_side, pin, true});
        }
    }
    if (node_exists(node) || route.links > 0)
        tree_resolve(&layout->tree, from, path, &(struct route){host_side, pin});
    /* Such a link could give one credential's file the stand-in and the hosts of another. */
    if (mark == MARK_MASK && route.planted_link)
        mark = MARK_HIDE;
    /* Nor must one of the account's making take the system's files away. */
    if ((!is_machinery(node, rule) || node->shadowed) &&
        !(rule_hides(rule) && route.foreign_link && marks_is_the_systems(node)))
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

void marks_narrow(struct layout *layout, struct node *from, const char *path, enum mark mark,
                  const struct rule *rule, enum reservation reservation)
{
    for (int host_side = 0; host_side <= 1; host_side++) {
        struct node *node = narrow_side(layout, from, path, mark, rule, host_side);

        if (!node_exists(node) && node->reservation == RESERVE_NOTHING &&
            (layout->plan->flags & PLAN_RESERVE))
            node->reservation = reservation;
        if (node->reservation == RESERVE_LINK && node->parent)
            protect_holder(layout, node);
        if (mark == MARK_PROTECT)
            protect_link_targets(layout, node, rule);
        else if (node->marks[mark] && streq(strrchr(path, '/'), WALK_CROWDED))
            node->crowded = true;
        if (!node->own)
            break;
    }
}

struct node *marks_find_opening(struct layout *layout, const struct rule *rule, const char *path,
                                const char **reason)
{
    struct route route = {.host_side = expand_means_host(&layout->tree, rule)};
    struct node *node = tree_resolve(&layout->tree, layout->tree.root, path, &route);
    bool writes = rule->kind == RULE_WRITE || rule->kind == RULE_WORKSPACE;
    mode_t mode = node->status.st_mode;

    if (route.foreign_link || route.planted_link)
        *reason = "it leads through a symbolic link that the account could have made";
    else if (is_machinery(node, rule) || path_is_within(node->path, "/proc") ||
             (node->shadowed && streq(node->path, path_own_folder(node->path))) ||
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
    case RULE_PERMIT:
        return MARK_READ;
    case RULE_SOCKET:
    case RULE_DEVICE:
        return MARK_PASS;
    default:
        return MARK_COUNT;
    }
}

void marks_open(struct layout *layout, bool (*only)(const struct rule *), bool final)
{
    for (size_t i = 0; i < layout->plan->n_rules; i++) {
        const struct rule *rule = &layout->plan->rules[i];
        const struct list *paths = &layout->expansion.paths[i];
        enum mark mark = !only || only(rule) ? opening_mark(rule) : MARK_COUNT;

        for (size_t j = 0; j < paths->count && mark != MARK_COUNT; j++) {
            struct node *node =
                marks_find_opening(layout, rule, paths->items[j], &layout->skipped[i]);

            if (node && (final || mark == MARK_WRITE))
                set_opening(node, mark, rule, paths->items[j]);
            if (node && final && rule->kind != RULE_PERMIT &&
                (mark != MARK_PASS || !node_is_folder(node)))
                node->lift = MAX(node->lift, lift_of(rule));
        }
    }
}

/*
 * Whether a link can be trusted depends on the writable roots, which depend on links. The first
 * round finds every root that there might be, and the second keeps those that hold up against them.
 */
void marks_open_up(struct layout *layout)
{
    marks_open(layout, NULL, false);
    for (struct node *node = layout->tree.root; node; node = node->next)
        node->maybe_writable = take_ptr(&node->marks[MARK_WRITE]) != NULL;
    marks_open(layout, NULL, true);
}

static bool opens_shadowed_folder(const struct layout *layout)
{
    for (const struct node *node = layout->tree.root; node; node = node->next)
        if (node->shadowed && node_is_folder(node) &&
            (node->marks[MARK_WRITE] || node->marks[MARK_READ]))
            return true;
    return false;
}

void marks_host_sockets(struct layout *layout)
{
    const struct list *paths = layout->source.host_sockets;
    bool all = layout->plan->flags & PLAN_ALL_SOCKETS;

    layout->shows_shadowed = all || opens_shadowed_folder(layout);
    for (size_t i = 0; i < paths->count; i++) {
        struct route route = {.host_side = true};
        struct node *node;

        if (!layout->shows_shadowed && path_own_folder(paths->items[i]) &&
            !services_is_directory_socket(paths->items[i]))
            continue;
        node = tree_resolve(&layout->tree, layout->tree.root, paths->items[i], &route);
        if (!S_ISSOCK(node->status.st_mode) || is_machinery(node, &all_sockets))
            continue;
        if (all ? node->shadowed : services_is_directory_socket(node->path))
            set_mark(node, MARK_PASS, all ? &all_sockets : &directory);
        else
            node->host_socket = !all;
    }
}

/* One system's name may be a link to the other's folder, whose store then has its own entry. */
static void substitute_trust_stores(struct layout *layout)
{
    for (size_t i = 0; i < COUNT(trust_stores); i++) {
        struct node *node = tree_resolve(&layout->tree, layout->tree.root, trust_stores[i].path,
                                         &(struct route){.keep_last = true});

        if (node_exists(node) && !node_is_folder(node) && streq(node->path, trust_stores[i].path))
            node->substitute = trust_stores[i].stand_in;
    }
}

void marks_substitutes(struct layout *layout)
{
    static const struct {
        const char *path, *substitute;
        enum plan_flag needs;
    } files[] = {
        {"/etc/resolv.conf", SANDBOX_FILES_DIR "/resolv.conf"},
        {"/etc/hosts", SANDBOX_FILES_DIR "/hosts"},
        {"/etc/ssh/ssh_config", SANDBOX_FILES_DIR "/" SSH_CONFIG, PLAN_SSH_KEYS},
    };

    for (size_t i = 0; i < COUNT(files); i++)
        if (!files[i].needs ||
            ((layout->plan->flags & files[i].needs) && !layout->tree.unprivileged))
            tree_resolve(&layout->tree, layout->tree.root, files[i].path,
                         &(struct route){.keep_last = true})
                ->substitute = files[i].substitute;
    if (layout->source.trusts_proxy)
        substitute_trust_stores(layout);
}
