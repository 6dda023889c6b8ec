#include "agent/planner/files/views.h"

#include "agent/lib/identity.h"
#include "agent/lib/join.h"
#include "agent/lib/text.h"
#include "agent/planner/files/record.h"
#include "agent/planner/files/reserve.h"
#include "agent/planner/files/views_state.h"
#include "agent/root/mounts/apply.h"
#include "agent/root/mounts/terminal.h"

#define IDLE_VIEWS_MAX 16
#define FAILURES_MAX 3

static void entry_freep(struct entry **pointer)
{
    struct entry *entry = *pointer;

    if (!entry)
        return;
    closep(&entry->namespace);
    layout_free(entry->layout);
    plan_unref(entry->plan);
    if (entry->settings)
        settings_unref(entry->settings);
    list_clear(&entry->key);
    list_clear(&entry->admitted);
    list_clear(&entry->lost);
    closep(&entry->terminal);
    free(entry);
}

static void drop(struct views *views, struct entry *entry)
{
    TAILQ_REMOVE(&views->entries, entry, order);
    entry_freep(&entry);
}

/* A view that is dropped while it has processes is taken up again from its record. */
void views_drop_idle(struct views *views, bool superseded_too)
{
    unsigned idle = 0;

    for (struct entry *entry = TAILQ_FIRST(&views->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, order);
        if (!entry->in_use && (++idle > IDLE_VIEWS_MAX || (superseded_too && !entry->offered)))
            drop(views, entry);
    }
}

static struct layout_source source_for(struct views *views, const struct list *admitted)
{
    return (struct layout_source){
        .options = &views->options,
        .host_root = views->stage.host_root,
        .base_root = views->stage.base_root,
        .walks = views->walks,
        .host_sockets = &views->host_sockets,
        .landlock = views->landlock,
        .admitted = admitted,
        .host_mounts = views->options.unprivileged ? NULL : &views->follower.host,
    };
}

static void report_findings(const struct views_options *options, const struct layout *layout)
{
    for (const struct node *node = layout->tree.root; node; node = node->next)
        if (node->finding && options->finding) {
            CLEANUP(identity_restore) struct identity before = identity_suspend();

            options->finding(options->userdata, node->path, node->finding);
        }
}

static int resolve(struct views *views, struct plan *plan, struct layout_source source,
                   struct layout **layout, char **error)
{
    int result;

    if (plan->flags & PLAN_PRIVATE_HOME)
        stage_refresh_home(&views->stage);
    if ((result = layout_new(plan, &source, layout, error)) == 0)
        report_findings(&views->options, *layout);
    return result;
}

static bool is_current(const struct views *views, const struct entry *entry)
{
    return entry->layout && !entry->incomplete && entry->host_version == views->host_version &&
           layout_is_current(entry->layout);
}

/* Takes the layout over. */
static int apply(struct views *views, struct entry *entry, struct layout *layout, bool fresh,
                 char **error)
{
    int gaps = apply_layout(&views->stage, layout, entry->namespace, fresh, error);

    layout_free(entry->layout);
    entry->layout = layout;
    entry->host_version = views->host_version;
    entry->incomplete = gaps < 0 || (gaps & APPLY_LACKS_RESTRICTION);
    if (gaps < 0 || (gaps & APPLY_LACKS_OPENING) || !list_equal(&layout->key, &entry->key) ||
        entry->mounts_version != views->follower.version)
        entry->offered = false;
    return gaps < 0 ? gaps : 0;
}

int views_repair_from(struct views *views, struct entry *entry, const struct layout *before,
                      char **error)
{
    struct layout_source source = source_for(views, &entry->admitted);
    struct layout *layout;
    int result;

    source.before = before;
    result = resolve(views, entry->plan, source, &layout, error);
    return result < 0 ? result : apply(views, entry, layout, false, error);
}

int views_repair(struct views *views, struct entry *entry, char **error)
{
    return is_current(views, entry) ? 0 : views_repair_from(views, entry, NULL, error);
}

static int copy_list(struct list *to, const struct list *from)
{
    for (size_t i = 0; i < from->count; i++)
        if (list_add(to, from->items[i]) < 0)
            return -ENOMEM;
    return 0;
}

static int prepare_home(struct views *views, const struct layout *layout, char **error)
{
    for (size_t i = 0; i < layout->n_operations; i++) {
        if (layout->operations[i].kind == OPERATION_PRIVATE) {
            CLEANUP(closep)
            int home =
                identity_open(views->stage.host_root, layout->home->path, O_PATH | O_DIRECTORY);

            return stage_prepare_home(&views->stage, &views->options.account, home, error);
        }
    }
    return 0;
}

static int start_view(struct views *views, struct entry *entry, const struct layout *layout)
{
    struct stat status;

    entry->namespace = stage_new_namespace(&views->stage);
    if (entry->namespace < 0)
        return entry->namespace;
    if (fstat(entry->namespace, &status) < 0)
        return -errno;
    entry->id = status.st_ino;
    entry->offered = true;
    entry->mounts_version = views->follower.version;
    if (copy_list(&entry->key, &layout->key) < 0 ||
        copy_list(&entry->admitted, &layout->admitted) < 0)
        return -ENOMEM;
    return record_save(views->options.state, entry->id, entry->plan, &entry->admitted);
}

/* Takes the layout over. */
static int build(struct views *views, struct layout *layout, struct entry **built, char **error)
{
    CLEANUP(layout_freep) struct layout *owned = layout;
    CLEANUP(entry_freep) struct entry *entry = calloc(1, sizeof(*entry));
    int result;

    if (!entry)
        return text_fail(error, -ENOMEM, "out of memory");
    *entry = (struct entry){.namespace = -1, .terminal = -1, .plan = plan_ref(layout->plan)};
    /* Looking at a path may have set off the automounter. */
    result = views_follow_mounts(views, error);
    if (result == 0)
        result = prepare_home(views, layout, error);
    if (result < 0)
        return result;
    result = start_view(views, entry, layout);
    if (result < 0)
        return text_fail(error, result, "cannot make a view of the sandbox: %s", strerror(-result));
    result = apply(views, entry, take_ptr(&owned), true, error);
    if (result < 0)
        return result;
    TAILQ_INSERT_HEAD(&views->entries, entry, order);
    *built = take_ptr(&entry);
    return 0;
}

static bool can_serve(const struct views *views, const struct entry *entry,
                      const struct layout *layout)
{
    return entry->mounts_version == views->follower.version &&
           list_equal(&entry->key, &layout->key) && list_equal(&entry->admitted, &layout->admitted);
}

/* *entry is the view that was offered for this plan so far, or NULL. */
static int renew(struct views *views, struct plan *plan, struct entry **entry, char **error)
{
    struct layout *layout;
    int result = resolve(views, plan, source_for(views, NULL), &layout, error);

    if (result < 0)
        return result;
    if (*entry && can_serve(views, *entry, layout))
        return apply(views, *entry, layout, false, error);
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

static void hand_out(struct views *views, struct entry *entry, struct settings *settings,
                     struct view *view)
{
    static const char *const nowhere[] = {NULL};
    const struct list *paths = &entry->layout->socket_paths;

    settings_ref(settings);
    if (entry->settings)
        settings_unref(entry->settings);
    entry->settings = settings;
    entry->used = true;
    TAILQ_REMOVE(&views->entries, entry, order);
    TAILQ_INSERT_HEAD(&views->entries, entry, order);
    views_drop_idle(views, false);

    *view = (struct view){entry->namespace, entry->id,
                          .hides_host_run = !follow_shows_host_run(&views->follower)};
    if (!(entry->plan->flags & PLAN_ALL_SOCKETS))
        view->socket_paths = paths->count > 0 ? (const char *const *)paths->items : nowhere;
}

int views_get(struct views *views, struct settings *settings, struct view *view, char **error)
{
    CLEANUP(identity_restore) struct identity before = identity_assume(&views->options.account);
    CLEANUP(plan_unrefp) struct plan *plan = NULL;
    struct entry *entry = find_offered(views, settings, NULL);
    int result = views_follow_host(views, error);

    if (result < 0)
        return result;
    if (!entry) {
        if (plan_new(&views->options.account, settings, &plan) < 0)
            return text_fail(error, -ENOMEM, "out of memory");
        entry = find_offered(views, settings, plan);
    }
    /* A plan does not say how its files are masked. */
    if (!entry || !is_current(views, entry) || entry->layout->deferred || (plan && plan->has_masks))
        result = renew(views, entry ? entry->plan : plan, &entry, error);
    if (result == 0)
        hand_out(views, entry, settings, view);
    return result;
}

int views_get_with_terminal(struct views *views, struct settings *settings, const char *terminal,
                            struct view *view, char **error)
{
    CLEANUP(identity_restore) struct identity before = identity_assume(&views->options.account);
    CLEANUP(plan_unrefp) struct plan *plan = NULL;
    struct entry *entry = NULL;
    int result = views_follow_host(views, error);

    if (result < 0)
        return result;
    if (plan_new(&views->options.account, settings, &plan) < 0)
        return text_fail(error, -ENOMEM, "out of memory");
    if ((result = renew(views, plan, &entry, error)) < 0 || !entry)
        return result;
    entry->offered = false;
    entry->terminal = terminal_name_in_view(&views->stage, entry->namespace, terminal);
    if (entry->terminal < 0)
        return text_fail(error, entry->terminal,
                         "cannot bring the terminal %s into the sandbox: %s", terminal,
                         strerror(-entry->terminal));
    hand_out(views, entry, settings, view);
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

static int adopt(struct views *views, const struct view_use *use, struct entry **adopted)
{
    CLEANUP(entry_freep) struct entry *entry = calloc(1, sizeof(*entry));
    int result;

    if (!entry)
        return -ENOMEM;
    *entry = (struct entry){.id = use->id, .terminal = -1};
    entry->namespace = fcntl(use->namespace, F_DUPFD_CLOEXEC, 0);
    if (entry->namespace < 0)
        return -errno;
    result = record_load(views->options.state, use->id, &entry->plan, &entry->admitted);
    if (result < 0)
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
static int maintain(struct views *views, struct view_use *use, bool narrowed, char **error)
{
    struct entry *entry = find_by_id(views, use->id);
    int result = entry ? 0 : adopt(views, use, &entry);

    use->old_rules = false;
    if (result == -ENOENT && narrowed)
        views_evict(views, use->id, "a narrower policy cannot reach a nested sandbox");
    if (result == -ENOENT)
        return 0;
    if (!entry)
        return text_fail(error, result, "cannot take up a view of the sandbox: %s",
                         strerror(-result));
    entry->in_use = entry->used = true;
    use->old_rules = views->boundary && plan_is_outdated(entry->plan, views->boundary);
    views_release_mounts(views, entry);
    result = views_repair(views, entry, error);
    entry->failures = result < 0 ? entry->failures + 1 : 0;
    if (entry->failures >= FAILURES_MAX)
        views_evict(views, entry->id, *error ? *error : strerror(-result));
    else if (result == 0 && narrows_live(views))
        views_narrow(views, entry, use);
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
    if (views->boundary_settings)
        settings_unref(views->boundary_settings);
    views->boundary_version++;
    views->boundary = plan;
    views->boundary_settings = settings_ref(settings);
    return 0;
}

/* A command that ended between two looks may have left a file that must not stay. */
static void tidy_after_commands(struct views *views)
{
    CLEANUP(identity_restore) struct identity before = identity_assume(&views->options.account);
    struct entry *entry;

    TAILQ_FOREACH (entry, &views->entries, order) {
        struct layout_source source = source_for(views, &entry->admitted);
        CLEANUP(layout_freep) struct layout *layout = NULL;
        CLEANUP(freep) char *ignored = NULL;

        source.only_tidy = true;
        if (entry->used && !entry->in_use && !is_current(views, entry))
            resolve(views, entry->plan, source, &layout, &ignored);
        entry->used = entry->in_use;
    }
}

static void forget_uses(struct views *views)
{
    struct entry *entry;

    TAILQ_FOREACH (entry, &views->entries, order)
        entry->in_use = false;
}

static bool is_known(ino_t id, void *views)
{
    return find_by_id(views, id) != NULL;
}

int views_maintain(struct views *views, struct settings *boundary, struct view_use *uses,
                   size_t n_uses, char **error)
{
    CLEANUP(identity_restore) struct identity before = identity_assume(&views->options.account);
    CLEANUP(plan_unrefp) struct plan *earlier = plan_ref(views->boundary);
    int failure = views_follow_host(views, error);
    bool narrowed;

    if (set_boundary(views, boundary) < 0 && failure == 0)
        failure = text_fail(error, -ENOMEM, "out of memory");
    narrowed = earlier && earlier != views->boundary && narrows_live(views) &&
               views_boundary_narrows(views, earlier);
    forget_uses(views);
    for (size_t i = 0; i < n_uses; i++) {
        CLEANUP(freep) char *message = NULL;
        int result = maintain(views, &uses[i], narrowed, &message);

        if (result < 0 && failure == 0) {
            failure = result;
            *error = take_ptr(&message);
        }
    }
    tidy_after_commands(views);
    if (failure == 0)
        failure = views_let_go(views, error);
    if (failure == 0)
        record_prune(views->options.state, is_known, views);
    return failure;
}

void views_rest(struct views *views)
{
    CLEANUP(freep) char *ignored = NULL;

    forget_uses(views);
    tidy_after_commands(views);
    views_let_go(views, &ignored);
    record_prune(views->options.state, is_known, views);
    reserve_sweep(&views->options);
    stage_refresh_home(&views->stage);
}

void views_sweep(const struct settings_account *account)
{
    reserve_sweep(&(struct views_options){*account});
}

static void views_freep(struct views **views)
{
    views_free(*views);
}

int views_new(const struct views_options *options, struct views **views, char **error)
{
    CLEANUP(views_freep) struct views *made = calloc(1, sizeof(*made));
    int result;

    if (!made)
        return text_fail(error, -ENOMEM, "out of memory");
    *made = (struct views){*options, .sockets = SOCKETS_UNREAD, .landlock = join_has_landlock()};
    TAILQ_INIT(&made->entries);
    made->options.state = fcntl(options->state, F_DUPFD_CLOEXEC, 0);
    made->options.account =
        (struct settings_account){strdup(options->account.name), options->account.uid,
                                  options->account.gid, strdup(options->account.home)};
    result = stage_open(&made->stage, options->base, error);
    if (result < 0)
        return result;
    if (made->options.state < 0 || !made->options.account.name || !made->options.account.home ||
        follower_open(&made->follower, &made->stage) < 0 || walks_new(true, &made->walks) < 0)
        return text_fail(error, -ENOMEM, "out of memory or descriptors");
    *views = take_ptr(&made);
    return 0;
}

void views_free(struct views *views)
{
    if (!views)
        return;
    while (!TAILQ_EMPTY(&views->entries))
        drop(views, TAILQ_FIRST(&views->entries));
    plan_unref(views->boundary);
    if (views->boundary_settings)
        settings_unref(views->boundary_settings);
    walks_free(views->walks);
    list_clear(&views->host_sockets);
    follower_close(&views->follower);
    stage_close(&views->stage);
    closep(&views->options.state);
    sockets_clear(&views->sockets);
    list_clear(&views->pipes.known);
    free((char *)views->options.account.name);
    free((char *)views->options.account.home);
    free(views);
}

char *views_first_workspace(const struct settings_account *account, struct settings *settings)
{
    CLEANUP(identity_restore) struct identity before = identity_assume(account);

    return expand_first_workspace(settings);
}
