#include "agent/session/files/views.h"

#include "agent/lib/path.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"
#include "agent/session/files/crossed.h"
#include "agent/session/files/operations.h"
#include "agent/session/files/views_narrow.h"
#include "agent/session/link.h"
#include "managed/pattern.h"

#include <sys/param.h>

#define IDLE_VIEWS_MAX 16
#define FAILURES_MAX 3

static void entry_freep(struct entry **pointer)
{
    struct entry *entry = *pointer;

    if (!entry)
        return;
    layout_free(entry->layout);
    plan_unref(entry->plan);
    settings_unref(entry->settings);
    list_clear(&entry->key);
    list_clear(&entry->admitted);
    free(entry);
}

/* A view that is dropped while it has processes is taken up again from its record. */
static void drop_idle(struct views *views, bool superseded_too)
{
    unsigned idle = 0;

    for (struct entry *entry = TAILQ_FIRST(&views->entries), *next; entry; entry = next) {
        CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_DROP);

        next = TAILQ_NEXT(entry, order);
        if (entry->in_use || (++idle <= IDLE_VIEWS_MAX && (!superseded_too || entry->offered)))
            continue;
        wire_add_bits(&request, FIELD_VIEW, entry->id);
        link_ask(&request, NULL, NULL);
        TAILQ_REMOVE(&views->entries, entry, order);
        entry_freep(&entry);
    }
}

void views_take_news(struct views *views, const struct wire_message *message)
{
    unsigned version = wire_get_bits(message, FIELD_VERSION);
    struct entry *entry;

    host_news_take(&views->host, message, views->walks);
    if (version == 0 || version == views->ceiling_version)
        return;
    views->ceiling_version = version;
    TAILQ_FOREACH (entry, &views->entries, order)
        entry->offered = false;
}

/* `entry` is a view in use that the layout is for, or NULL. */
static struct layout_source source_for(struct views *views, const struct entry *entry)
{
    return (struct layout_source){
        .options = &views->options,
        .host_root = views->host_root,
        .base_root = views->options.base_root,
        .walks = views->walks,
        .host_sockets = &views->host.sockets,
        .landlock = views->options.has_landlock,
        .can_starve = entry || views->options.can_forbid_new_files,
        .trusts_proxy = views->trusts_proxy,
        .hasty = views->hasty,
        .git = &views->git,
        .admitted = entry ? &entry->admitted : NULL,
        .foreign_mounts = views->options.unprivileged ? NULL : &views->host.foreign_mounts,
        .view = entry ? entry->id : 0,
        .tracked = &views->tracked,
    };
}

static bool is_live(const struct entry *entry)
{
    return entry->in_use || entry->used;
}

/* `entry` is a view that has had this plan so far, or NULL. */
static int resolve(struct views *views, const struct entry *entry, struct plan *plan,
                   struct layout_source source, struct layout **layout, char **error)
{
    const struct views_options *options = &views->options;
    int result = layout_new(plan, &source, layout, error);

    if (result == 0 && entry && entry->layout && is_live(entry))
        crossed_find(*layout, entry->layout, &views->crossed);
    for (const struct node *node = result < 0 ? NULL : (*layout)->tree.root; node;
         node = node->next)
        if (node->finding && options->finding)
            options->finding(options->userdata, node->path, node->finding);
    return result;
}

static bool is_current(const struct views *views, const struct entry *entry)
{
    return entry->layout && !entry->incomplete && entry->host_version == views->host.version &&
           entry->layout->source.trusts_proxy == views->trusts_proxy &&
           layout_is_current(entry->layout);
}

static void describe_new_view(const struct layout *layout, struct wire_message *request)
{
    unsigned flags = layout->plan->flags;

    wire_add_bits(request, FIELD_FLAGS,
                  (flags & PLAN_NESTED ? START_NESTING : 0) |
                      (flags & PLAN_DEBUGGING ? START_DEBUGGING : 0) |
                      (flags & PLAN_NEW_SOCKETS ? 0 : START_BLOCK_UNIX) |
                      (flags & PLAN_ALL_SOCKETS ? START_ALL_SOCKETS : 0) |
                      (layout->starved ? START_NO_NEW_FILES : 0));
    wire_add_all(request, WIRE_SOCKET_PATH, (const char *const *)layout->socket_paths.items);
}

/* Takes the layout over. A view that is new, or has a new plan, has the lines of its record kept.
 */
static int apply(struct views *views, struct entry *entry, struct layout *layout, char **error)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_VIEW), answer = {0};
    CLEANUP(layout_freep) struct layout *before = entry->layout;
    bool is_new = entry->id == 0;
    unsigned gaps;
    int result;

    if (is_new)
        describe_new_view(layout, &request);
    else
        wire_add_bits(&request, FIELD_VIEW, entry->id);
    if (is_new || layout->source.before) {
        wire_add_all(&request, FIELD_LINE, (const char *const *)entry->admitted.items);
        wire_add_all(&request, FIELD_LINE, (const char *const *)entry->plan->lines.items);
    }
    operations_write(layout, &request);
    entry->layout = layout;
    entry->host_version = views->host.version;
    result = link_ask(&request, &answer, error);
    views_take_news(views, &answer);
    if (is_new) {
        entry->id = wire_get_bits(&answer, FIELD_VIEW);
        entry->mounts_version = views->host.mounts_version;
    } else {
        views_evict_from_crowded(entry, before);
    }
    gaps = wire_get_bits(&answer, FIELD_FLAGS);
    entry->incomplete = result < 0 || (gaps & VIEW_LACKS_RESTRICTION);
    if (result < 0 || (gaps & VIEW_LACKS_OPENING) || !list_equal(&layout->key, &entry->key) ||
        entry->mounts_version != views->host.mounts_version)
        entry->offered = false;
    return result;
}

static int views_repair_from(struct views *views, struct entry *entry, const struct layout *before,
                             char **error)
{
    struct layout_source source = source_for(views, entry);
    struct layout *layout;
    int result;

    source.before = before;
    result = resolve(views, entry, entry->plan, source, &layout, error);
    return result < 0 ? result : apply(views, entry, layout, error);
}

static void copy_list(struct list *to, const struct list *from)
{
    for (size_t i = 0; i < from->count; i++)
        list_add(to, from->items[i]);
}

/* Takes the layout over. */
static int build(struct views *views, struct layout *layout, struct entry **built, char **error)
{
    CLEANUP(entry_freep) struct entry *entry = allocate(1, sizeof(*entry));
    int result;

    *entry = (struct entry){.plan = plan_ref(layout->plan), .offered = true};
    copy_list(&entry->key, &layout->key);
    copy_list(&entry->admitted, &layout->admitted);
    if ((result = apply(views, entry, layout, error)) < 0)
        return result;
    TAILQ_INSERT_HEAD(&views->entries, entry, order);
    *built = take_ptr(&entry);
    return 0;
}

static bool can_serve(const struct views *views, const struct entry *entry,
                      const struct layout *layout)
{
    return entry->mounts_version == views->host.mounts_version &&
           list_equal(&entry->key, &layout->key) && list_equal(&entry->admitted, &layout->admitted);
}

/* *entry is the view that was offered for this plan so far, or NULL. */
static int renew(struct views *views, struct plan *plan, struct entry **entry, char **error)
{
    struct layout *layout;
    int result = resolve(views, *entry, plan, source_for(views, NULL), &layout, error);

    if (result < 0)
        return result;
    if (*entry && can_serve(views, *entry, layout))
        return apply(views, *entry, layout, error);
    if (*entry)
        (*entry)->offered = false;
    return build(views, layout, entry, error);
}

static struct entry *find_offered(struct views *views, const struct settings *settings,
                                  const struct plan *plan)
{
    struct entry *entry;

    TAILQ_FOREACH (entry, &views->entries, order)
        if (entry->offered &&
            (plan ? list_equal(&plan->lines, &entry->plan->lines) : entry->settings == settings))
            return entry;
    return NULL;
}

int views_get(struct views *views, struct settings *settings, bool alone, ino_t *id, char **error)
{
    CLEANUP(plan_unrefp) struct plan *plan = NULL;
    struct entry *entry = alone ? NULL : find_offered(views, settings, NULL);
    int result = host_news_list_sockets(&views->host, error);

    if (result < 0)
        return result;
    watch_catch_up();
    if (!entry && plan_new(&views->options.account, settings, &plan) < 0)
        return text_fail(error, -ENOMEM, "out of memory");
    if (!entry && !alone)
        entry = find_offered(views, settings, plan);
    /* A plan does not say how its files are masked. */
    if ((!entry || !is_current(views, entry) || entry->layout->deferred ||
         (plan && plan->has_masks)) &&
        ((result = renew(views, entry ? entry->plan : plan, &entry, error)) < 0 || !entry))
        return result;
    settings_ref(settings);
    settings_unref(entry->settings);
    entry->settings = settings;
    entry->used = true;
    entry->offered &= !alone;
    *id = entry->id;
    TAILQ_REMOVE(&views->entries, entry, order);
    TAILQ_INSERT_HEAD(&views->entries, entry, order);
    drop_idle(views, false);
    walks_tidy(views->walks);
    return 0;
}

static struct entry *find_by_id(struct views *views, ino_t id)
{
    struct entry *entry;

    TAILQ_FOREACH (entry, &views->entries, order)
        if (entry->id == id)
            return entry;
    return NULL;
}

/* A record has the admitted paths first, and then a plan, which does not start with a slash. */
static int adopt(struct views *views, ino_t id, struct entry **adopted)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_ADOPT);
    CLEANUP(entry_freep) struct entry *entry = allocate(1, sizeof(*entry));
    CLEANUP(list_clear) struct list lines = {0};
    CLEANUP(closep) int record = -1;
    size_t i = 0;
    int result;

    entry->id = id;
    wire_add_bits(&request, FIELD_VIEW, id);
    if ((result = record = link_ask_for_fd(&request, NULL)) < 0 ||
        (result = list_read(&lines, record)) < 0)
        return result;
    for (; i < lines.count && lines.items[i][0] == '/'; i++)
        list_add(&entry->admitted, lines.items[i]);
    if ((result = i == lines.count
                      ? -EBADMSG
                      : plan_parse(lines.items + i, lines.count - i, &entry->plan)) < 0)
        return result;
    TAILQ_INSERT_TAIL(&views->entries, entry, order);
    *adopted = take_ptr(&entry);
    return 0;
}

static bool narrows_live(const struct views *views)
{
    return views->boundary &&
           streq(settings_string(views->boundary_settings, KEY_ON_POLICY_CHANGE), "narrow");
}

/* Nothing can be mounted in a nested sandbox, so it ends if the boundary has just `narrowed`. */
static int maintain(struct views *views, struct view_use *use, struct entry *entry, bool narrowed,
                    char **error)
{
    int result = entry ? 0 : adopt(views, use->id, &entry);

    use->old_rules = false;
    if (result == -ENOENT && narrowed)
        views_evict(use->id, "a narrower policy cannot reach a nested sandbox");
    if (result == -ENOENT)
        return 0;
    if (!entry)
        return text_fail(error, result, "cannot take up a view of the sandbox: %m");
    entry->in_use = entry->used = true;
    use->old_rules = views->boundary && plan_is_outdated(entry->plan, views->boundary);
    result = is_current(views, entry) ? 0 : views_repair_from(views, entry, NULL, error);
    entry->failures = result < 0 ? entry->failures + 1 : 0;
    if (entry->failures >= FAILURES_MAX)
        views_evict(entry->id, *error ? *error : strerror(-result));
    else if (result == 0 && narrows_live(views))
        views_narrow(views, entry, use, views_repair_from);
    return result;
}

static int set_boundary(struct views *views, struct settings *settings)
{
    struct plan *plan;

    if (!settings || settings == views->boundary_settings)
        return 0;
    if (plan_new(&views->options.account, settings, &plan) < 0)
        return -ENOMEM;
    plan_unref(views->boundary);
    settings_unref(views->boundary_settings);
    views->boundary_version++;
    views->boundary = plan;
    views->boundary_settings = settings_ref(settings);
    return 0;
}

/* A command that ended between two looks may have left a file that must not stay. */
static void tidy_after_commands(struct views *views)
{
    struct entry *entry;

    TAILQ_FOREACH (entry, &views->entries, order) {
        struct layout_source source = source_for(views, entry);
        CLEANUP(layout_freep) struct layout *layout = NULL;
        CLEANUP(freep) char *ignored = NULL;

        source.only_tidy = true;
        source.git = NULL;
        if (entry->used && !entry->in_use && !is_current(views, entry))
            resolve(views, entry, entry->plan, source, &layout, &ignored);
        entry->used = entry->in_use;
    }
}

int views_maintain(struct views *views, struct settings *boundary, struct view_use *uses,
                   size_t n_uses, char **error)
{
    CLEANUP(plan_unrefp) struct plan *earlier = plan_ref(views->boundary);
    int failure =
        set_boundary(views, boundary) < 0 ? text_fail(error, -ENOMEM, "out of memory") : 0;
    bool narrowed = earlier && earlier != views->boundary && narrows_live(views) &&
                    views_boundary_narrows(views, earlier);
    CLEANUP(freep) struct entry **known = allocate(n_uses, sizeof(struct entry *));
    struct entry *entry;

    if (n_uses > 0 && !views->options.unprivileged)
        host_news_listen(&views->host, views->host_root);
    if (failure == 0 && n_uses > 0)
        failure = host_news_list_sockets(&views->host, error);
    watch_catch_up();
    TAILQ_FOREACH (entry, &views->entries, order) {
        struct view_use *use =
            n_uses == 0 ? NULL : bsearch(&entry->id, uses, n_uses, sizeof(*uses), compare_inodes);

        entry->in_use = false;
        if (use)
            known[use - uses] = entry;
    }
    for (size_t i = 0; i < n_uses; i++) {
        CLEANUP(freep) char *message = NULL;
        int result = maintain(views, &uses[i], known[i], narrowed, &message);

        if (result < 0 && failure == 0) {
            failure = result;
            *error = take_ptr(&message);
        }
    }
    tidy_after_commands(views);
    views_let_go(views);
    return failure;
}

static bool is_disturbed(const struct views *views, const struct entry *entry)
{
    return entry->layout &&
           (entry->layout->tree.disturbed || entry->host_version != views->host.version ||
            !expand_is_current(&entry->layout->expansion));
}

static bool is_outdated(const struct views *views, const struct entry *entry)
{
    return !is_current(views, entry);
}

static bool is_unheard(const struct views *views, const struct entry *entry)
{
    return !entry->layout || !layout_is_heard(entry->layout);
}

/* Without a test, whether there is one at all. */
static bool any_live(const struct views *views,
                     bool (*test)(const struct views *views, const struct entry *entry))
{
    const struct entry *entry;

    TAILQ_FOREACH (entry, &views->entries, order)
        if (is_live(entry) && (!test || test(views, entry)))
            return true;
    return false;
}

/* A rest as long as the work keeps a flood of changes to half a processor. */
bool views_await_change(struct views *views, int other, uint64_t deadline)
{
    while (any_live(views, NULL) &&
           watch_await_news(other, MAX(views->rest, WATCH_REST), deadline)) {
        uint64_t start = clock_now(CLOCK_MONOTONIC);
        CLEANUP(freep) char *ignored = NULL;

        if (views->host.has_rung)
            host_news_list_sockets(&views->host, &ignored);
        if (any_live(views, is_disturbed))
            return true;
        views->rest = clock_now(CLOCK_MONOTONIC) - start;
    }
    views->rest = 0;
    return false;
}

bool views_have_news(struct views *views)
{
    CLEANUP(freep) char *error = NULL;

    watch_catch_up();
    return host_news_list_sockets(&views->host, &error) < 0 || any_live(views, is_outdated);
}

bool views_are_heard(const struct views *views)
{
    return host_news_is_heard(&views->host) && !any_live(views, is_unheard);
}

void views_mend(struct views *views)
{
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    struct entry *entry;

    views->hasty = true;
    TAILQ_FOREACH (entry, &views->entries, order) {
        CLEANUP(freep) char *ignored = NULL;

        if (is_live(entry) && is_disturbed(views, entry))
            views_repair_from(views, entry, NULL, &ignored);
    }
    views->hasty = false;
    views->rest = clock_now(CLOCK_MONOTONIC) - start;
}

char *views_notice(struct views *views, ino_t id)
{
    const struct layout *layout = find_by_id(views, id)->layout;

    if (layout->starved)
        return text_format("the disk is too full to reserve %.300s, so this command can remove and "
                           "change files, but can make new ones only in /tmp",
                           layout->starved->path);
    return layout->crowded
               ? text_format("%.300s: %s; ask an administrator to %s", layout->crowded->path,
                             layout->crowded->finding, layout->crowded->remedy)
               : NULL;
}

const char *views_hidden_toolchain(struct views *views, ino_t id, const char *folder)
{
    const struct entry *entry = find_by_id(views, id);

    for (const struct node *node = entry && entry->layout ? entry->layout->tree.root : NULL; node;
         node = node->next)
        if (node->marks[MARK_HIDE] && node_exists(node) && path_is_within(node->path, folder) &&
            pattern_names_toolchain(node->path))
            return node->path;
    return NULL;
}

enum access views_guess_access(struct views *views, ino_t id, const char *path)
{
    const struct entry *entry = find_by_id(views, id);

    return entry && entry->layout ? tree_nearest(&entry->layout->tree, path)->effective.access
                                  : ACCESS_WRITE;
}

int views_reapply(struct views *views, ino_t id, char **error)
{
    struct entry *entry = find_by_id(views, id);
    int result = entry ? 0 : adopt(views, id, &entry);

    return entry ? views_repair_from(views, entry, NULL, error) : result;
}

void views_trust_proxy(struct views *views, bool trusts)
{
    views->trusts_proxy = trusts;
}

int views_follow_trust(struct views *views, ino_t id, char **error)
{
    struct entry *entry = find_by_id(views, id);

    return views->trusts_proxy && !entry->layout->source.trusts_proxy
               ? views_repair_from(views, entry, NULL, error)
               : 0;
}

void views_let_go(struct views *views)
{
    struct entry *entry;

    TAILQ_FOREACH (entry, &views->entries, order)
        entry->offered &= entry->mounts_version == views->host.mounts_version;
    drop_idle(views, true);
}

struct views *views_new(const struct views_options *options)
{
    struct views *views = allocate(1, sizeof(*views));

    *views = (struct views){*options, open("/", O_PATH | O_CLOEXEC), .walks = walks_new(true)};
    TAILQ_INIT(&views->entries);
    return views;
}

void views_free(struct views *views)
{
    if (!views)
        return;
    for (struct entry *entry = TAILQ_FIRST(&views->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, order);
        entry_freep(&entry);
    }
    plan_unref(views->boundary);
    settings_unref(views->boundary_settings);
    host_news_clear(&views->host);
    list_clear(&views->crossed);
    tracked_clear(&views->tracked);
    closep(&views->host_root);
    git_settings_clear(&views->git);
    walks_freep(&views->walks);
    free(views);
}
