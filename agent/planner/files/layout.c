#include "agent/planner/files/layout.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/planner/files/effective.h"
#include "agent/planner/files/operations.h"
#include "agent/planner/files/protect.h"
#include "agent/planner/files/reserve.h"
#include "agent/planner/files/screen.h"
#include "agent/planner/files/services.h"
#include "agent/planner/files/tracked.h"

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
           path_is_within(node->path, SANDBOX_FILES_DIR);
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

    while (node && node != folder &&
           (rule->kind == RULE_FORBID || (!node->marks[MARK_READ] && !node->marks[MARK_WRITE])))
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
        return MARK_READ;
    case RULE_SOCKET:
    case RULE_DEVICE:
        return MARK_PASS;
    default:
        return MARK_COUNT;
    }
}

static void mark_openings(struct layout *layout, bool (*only)(const struct rule *), bool final)
{
    for (size_t i = 0; i < layout->plan->n_rules; i++) {
        const struct rule *rule = &layout->plan->rules[i];
        const struct list *paths = &layout->expansion.paths[i];
        enum mark mark = !only || only(rule) ? opening_mark(rule) : MARK_COUNT;

        for (size_t j = 0; j < paths->count && mark != MARK_COUNT; j++) {
            struct node *node = find_opening(layout, rule, paths->items[j], &layout->skipped[i]);

            if (node && (final || mark == MARK_WRITE))
                set_opening(node, mark, rule, paths->items[j]);
        }
    }
}

/*
 * Whether a link can be trusted depends on the writable roots, which depend on links. The first
 * round finds every root that there might be, and the second keeps those that hold up against them.
 */
static void open_up(struct layout *layout)
{
    mark_openings(layout, NULL, false);
    for (struct node *node = layout->tree.root; node; node = node->next)
        node->maybe_writable = take_ptr(&node->marks[MARK_WRITE]) != NULL;
    mark_openings(layout, NULL, true);
}

static void apply_rule(struct layout *layout, const struct rule *rule, const char *path)
{
    struct node *root = layout->tree.root, *node;
    const char *unused;

    if (rule->kind == RULE_HIDE || rule->kind == RULE_FORBID || rule->kind == RULE_SEAL)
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
    bool shadowed_matter = all || layout->source.wide || opens_shadowed_folder(layout);

    for (size_t i = 0; i < paths->count; i++) {
        struct route route = {.host_side = true};
        struct node *node;

        if (!shadowed_matter && path_own_folder(paths->items[i]) &&
            !services_is_directory_socket(paths->items[i]))
            continue;
        node = tree_resolve(&layout->tree, layout->tree.root, paths->items[i], &route);
        node->host_socket |= S_ISFIFO(node->status.st_mode);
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
}

static const char *ask_for_stand_in(struct layout *layout, struct node *file)
{
    const struct views_options *options = layout->source.options;
    CLEANUP(wipep) char *content = tree_read(&layout->tree, file);

    return options->mask(options->userdata, file->marks[MARK_MASK]->pattern, file->path, content);
}

/* A masked file that any other rule hides stays hidden. */
static void decide(struct layout *layout, struct node *node)
{
    bool private_home = (layout->plan->flags & PLAN_PRIVATE_HOME) && node == layout->home &&
                        !layout->tree.unprivileged;

    effective_derive(node, private_home);
    if (!node->marks[MARK_MASK] || node->effective.access <= ACCESS_HIDDEN)
        return;
    if (S_ISREG(node->status.st_mode) && layout->source.options->mask)
        node->substitute = ask_for_stand_in(layout, node);
    if (node->substitute && streq(node->substitute, VIEWS_MASK_REFUSED))
        tree_fail(&layout->tree, -ENOMSG, node->path);
    if (!node->substitute) {
        node->marks[MARK_HIDE] = node->marks[MARK_MASK];
        effective_derive(node, private_home);
    }
}

/* Where they count, or can open anything, depends on the other rules. */
static bool is_accounts_deny(const struct rule *rule, void *layout)
{
    return !rule->managed && rule_narrows(rule);
}

static bool is_wide_read(const struct rule *rule)
{
    return rule->kind == RULE_READ && !path_is_literal(rule->pattern);
}

static bool comes_first(const struct rule *rule, void *layout)
{
    return !is_accounts_deny(rule, layout) && !is_wide_read(rule);
}

/* `Read(*)` matches every file of a workspace, and opens none. */
static bool is_useful_wide_read(const struct rule *rule, void *data)
{
    CLEANUP(freep) char *start = NULL;
    struct layout *layout = data;
    const struct node *node;

    if (!is_wide_read(rule))
        return false;
    if (!(start = path_from_pattern(rule->pattern, path_literal_length(rule->pattern))))
        tree_fail(&layout->tree, -ENOMEM, "/");
    node = tree_resolve(&layout->tree, layout->tree.root, start ? start : "/",
                        &(struct route){expand_means_host(&layout->tree, rule)});
    while (node && !node->shadowed && !node->marks[MARK_HIDE])
        node = node->parent;
    if (!node)
        layout->skipped[rule - layout->plan->rules] =
            "nothing is hidden where its wildcard starts, and a wildcard opens no deny below that";
    return node != NULL;
}

static bool is_accounts_folder(const struct node *folder, void *layout)
{
    return layout_is_the_accounts(layout, folder);
}

static void run_pass(struct layout *layout, bool (*chooses)(const struct rule *, void *))
{
    expand_rules(&layout->expansion, layout->plan, &layout->tree, layout->source.walks,
                 &(struct expand_pass){chooses, is_accounts_folder, layout});
}

static void apply_rules(struct layout *layout, bool (*chooses)(const struct rule *, void *))
{
    for (size_t i = 0; i < layout->plan->n_rules && !layout->tree.error; i++) {
        const struct rule *rule = &layout->plan->rules[i];

        if (!chooses(rule, layout))
            continue;
        for (size_t j = 0; j < layout->expansion.paths[i].count; j++)
            apply_rule(layout, rule, layout->expansion.paths[i].items[j]);
        if (layout->expansion.confined[i] && rule_hides(rule))
            layout->skipped[i] = layout_not_the_accounts;
    }
}

static void flag_ways_to_account(struct layout *layout)
{
    for (struct node *node = layout->tree.root; node; node = node->next)
        if (node == layout->home || node->marks[MARK_WRITE])
            for (struct node *above = node; above; above = above->parent)
                above->leads_to_account = true;
}

/* What a live view was given stays mounted, whatever its rules now say. */
static void mark_what_was_given(struct layout *layout, const struct layout *before)
{
    for (size_t i = 0; before && i < before->n_operations; i++)
        if (operation_widens(before->operations[i].kind))
            tree_same(&layout->tree, before->operations[i].node)->had =
                before->operations[i].node->effective.access;
}

/* The link count is read before the file is covered, so a new file gets a second look. */
static void look_for_second_name(struct layout *layout, struct node *node)
{
    if ((!node->marks[MARK_HIDE] && !node->marks[MARK_MASK]) || !S_ISREG(node->status.st_mode))
        return;
    if (node->status.st_nlink > 1)
        node->finding = "it is hidden, but has another name by a hard link, which may not be";
    layout->tree.unsettled |= !layout->source.dry &&
                              node->parent->effective.access == ACCESS_WRITE &&
                              node->status.st_ctim.tv_sec + 1 >= layout->tree.started.tv_sec;
}

/* For a step that needs the effective access of each node, and adds nodes. */
static void extend(struct layout *layout, void (*step)(struct layout *layout))
{
    struct node *last = layout->tree.last;

    step(layout);
    for (struct node *node = last->next; node; node = node->next)
        decide(layout, node);
}

static void resolve(struct layout *layout)
{
    expand_begin(&layout->expansion, layout->plan, &layout->tree);
    run_pass(layout, comes_first);
    if (layout->tree.error)
        return;
    /* A rule for /var would cover /var/tmp. The ceiling speaks of each on both sides. */
    tree_find(&layout->tree, layout->tree.root, "/var/tmp");
    for (size_t i = 0; layout->source.for_ceiling && i < 2 * OWN_FOLDER_COUNT; i++)
        tree_resolve(&layout->tree, layout->tree.root, own_folders[i / 2].path,
                     &(struct route){i % 2});
    open_up(layout);
    services_claim(layout);
    apply_rules(layout, comes_first);
    flag_ways_to_account(layout);
    run_pass(layout, is_accounts_deny);
    apply_rules(layout, is_accounts_deny);
    run_pass(layout, is_useful_wide_read);
    if (layout->tree.error)
        return;
    mark_openings(layout, is_wide_read, true);
    if (layout->source.options->settings_file)
        protect_settings_file(layout, layout->source.options->settings_file);
    services_open(layout);
    mark_host_sockets(layout);
    mark_substitutes(layout);
    mark_what_was_given(layout, layout->source.before);
    for (struct node *node = layout->tree.root; node; node = node->next) {
        decide(layout, node);
        look_for_second_name(layout, node);
    }
    extend(layout, tracked_resolve);
    extend(layout, screen_choose);
}

int layout_new(struct plan *plan, const struct layout_source *source, struct layout **layout,
               char **error)
{
    CLEANUP(layout_freep) struct layout *made = allocate(1, sizeof(*made));
    int result;

    /* What has happened until now is no news to this layout. */
    watch_catch_up();
    *made = (struct layout){plan_ref(plan), *source};
    made->skipped = allocate(plan->n_rules, sizeof(*made->skipped));
    made->tree =
        (struct tree){source->options->account.uid, source->options->unprivileged,
                      source->host_root, source->base_root, walks_are_watched(source->walks)};
    if (tree_init(&made->tree) == 0)
        resolve(made);
    result = made->tree.error;
    if (result == -E2BIG)
        return text_fail(error, result,
                         "the patterns for %s reach too many files; make them narrower, or have an "
                         "administrator remove the files that match",
                         made->tree.failed_path);
    if (result == -ENOMSG)
        return text_fail(error, result,
                         "%s has no value to mask, and its onExtractNoMatch is \"error\"",
                         made->tree.failed_path);
    if (result < 0)
        return text_fail(error, result, "cannot examine %s for the file rules: %s",
                         made->tree.failed_path, strerror(-result));
    result = reserve_missing(made, error);
    if (result == 0 && !source->for_ceiling)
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
        effective_derive(node, false);
    for (const struct node *node = host; node && node->shadowed; node = node->parent)
        if (node->effective.access > ACCESS_HIDDEN)
            return host;
    return own;
}

const struct node *layout_same(struct layout *layout, const struct node *other)
{
    struct node *known = layout->tree.last, *same = tree_same(&layout->tree, other);

    for (struct node *node = known->next; node; node = node->next)
        effective_derive(node, false);
    return same;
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
    wire_clear(&layout->likenesses);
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
