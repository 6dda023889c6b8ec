#include "agent/root/mounts/view_table.h"

#include "agent/lib/join.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/rate.h"
#include "agent/lib/replace.h"
#include "agent/lib/text.h"
#include "agent/root/base/filter.h"
#include "agent/root/mounts/layer.h"
#include "agent/root/mounts/mirror.h"
#include "agent/root/mounts/terminal.h"

#include <inttypes.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>

#define WIDENINGS_MAX 256 /* for one view */
#define ENFORCE_AFTER (5 * SECOND)
#define RECORD_PREFIX "view-"
#define AS_ACCOUNT(table) \
    CLEANUP(identity_restore) \
    struct identity before = identity_assume((table)->reservations.account)

struct record_name {
    char text[32];
};

static struct record_name record_name(ino_t id)
{
    struct record_name name;

    snprintf(name.text, sizeof(name.text), RECORD_PREFIX "%ju", (uintmax_t)id);
    return name;
}

/* What the planner needs to look after the view once it has been restarted. Root never reads it. */
static int save_record(const struct view_table *table, ino_t id, const struct wire_message *request)
{
    CLEANUP(freep) const char **lines = wire_get_all(request, FIELD_LINE);

    return replace_with(table->state, record_name(id).text, 0600, lines, true);
}

static struct live_view *add_view(struct view_table *table, int namespace)
{
    struct live_view *view = allocate(1, sizeof(*view));
    struct stat status = {0};

    fstat(namespace, &status);
    *view = (struct live_view){.namespace = namespace, .id = status.st_ino, .terminal = -1};
    LIST_INSERT_HEAD(&table->views, view, link);
    table->count++;
    return view;
}

static void remove_view(struct view_table *table, struct live_view *view)
{
    LIST_REMOVE(view, link);
    table->count--;
    closep(&view->namespace);
    closep(&view->terminal);
    list_clear(&view->terms.socket_paths);
    list_clear(&view->ruled);
    list_clear(&view->lost);
    free(view);
}

static void end_view(struct view_table *table, struct live_view *view)
{
    unlinkat(table->state, record_name(view->id).text, 0);
    remove_view(table, view);
}

struct live_view *view_table_find(const struct view_table *table, ino_t id)
{
    struct live_view *view;

    LIST_FOREACH (view, &table->views, link)
        if (view->id == id)
            break;
    return view;
}

int view_table_open(struct view_table *table, int base, char **error)
{
    int result = stage_open(&table->stage, base, error);

    if (result == 0 && (result = follower_open(&table->follower, &table->stage)) < 0)
        return text_fail(error, result, "cannot watch the host's mounts: %m");
    return result;
}

void view_table_close(struct view_table *table)
{
    for (struct live_view *view = LIST_FIRST(&table->views), *next; view; view = next) {
        next = LIST_NEXT(view, link);
        remove_view(table, view);
    }
    list_clear(&table->writable);
    follower_close(&table->follower);
    free(table->groups);
    stage_close(&table->stage);
    closep(&table->state);
}

void view_table_disown(struct view_table *table)
{
    struct live_view *view;

    LIST_FOREACH (view, &table->views, link)
        view->wanted = false;
}

int view_table_map(struct view_table *table, const char *groups, char **error)
{
    int result;

    if (table->groups && streq(table->groups, groups))
        return 0;
    free(take_ptr(&table->groups));
    if ((result = follow_anew(&table->follower)) < 0 ||
        (result = mirror_build(&table->stage, groups)) < 0)
        return text_fail(error, result, "cannot make the sandbox's copy of the host's files: %m");
    table->groups = copy_text(groups);
    return 0;
}

int view_table_follow(struct view_table *table, char **error)
{
    AS_ACCOUNT(table);
    struct list *lost = &table->follower.lost;
    int result = follow_host_mounts(&table->follower);
    struct live_view *view;

    for (size_t i = 0; i < lost->count; i++)
        LIST_FOREACH (view, &table->views, link)
            if (!list_has(&view->lost, lost->items[i]))
                list_add(&view->lost, lost->items[i]);
    list_clear(lost);
    return result < 0 ? text_fail(error, result, "cannot follow the host's mounts: %m") : 0;
}

int view_table_enforce(struct view_table *table, struct live_view *view, char **error)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (table->ceiling && view->version == table->ceiling->version &&
        (view->enforced_at == 0 || now > view->enforced_at + ENFORCE_AFTER)) {
        AS_ACCOUNT(table);
        CLEANUP(job_end) struct job job = JOB(&table->stage, view->namespace, false);
        int result;

        if (now > table->ceiling->built_at + SECOND)
            ceiling_build(table->ceiling);
        if ((result = job_begin(&job, error)) < 0 ||
            (result = ceiling_enforce(table->ceiling, &job, error)) < 0)
            return result;
        view->enforced_at = now;
    }
    return 0;
}

/* What is refused is left out. A view of an older policy's keeps what it has, and gets no more. */
static int ask_ceiling(const struct view_table *table, bool fresh,
                       const struct operations *operations)
{
    struct file_ceiling *ceiling = table->ceiling;
    int gaps = 0, n_widenings = 0;
    AS_ACCOUNT(table);

    if (fresh || clock_now(CLOCK_MONOTONIC) > ceiling->built_at + SECOND)
        ceiling_build(ceiling);
    for (size_t i = 0; i < operations->count; i++) {
        struct file_operation *one = &operations->all[i];

        /* In a live view, it would be open until the ceiling had been enforced again. */
        if (!fresh && (operation_widens(one->kind) || one->kind == OPERATION_ENTRY) &&
            ceiling_hides_within(ceiling, one->path))
            one->flags |= FILE_RULED_BELOW;
        if (ceiling_allows(ceiling, one))
            continue;
        if (fresh && n_widenings++ < WIDENINGS_MAX) {
            CLEANUP(freep) char *path = text_escape(one->path);

            ceiling_widen(ceiling, one->path);
            if (ceiling_allows(ceiling, one))
                continue;
            fprintf(stderr, "paddockd: %s: the managed policy allows no such mount at %s\n",
                    table->reservations.account->name, path);
        }
        gaps = VIEW_LACKS_OPENING;
        one->kind =
            fresh && starts_with(one->source, STORE_STAND_IN) ? OPERATION_HIDE : OPERATION_NONE;
        if (!ceiling_allows(ceiling, one))
            one->kind = OPERATION_NONE;
    }
    return gaps;
}

static int prepare_home(const struct view_table *table, const struct operations *operations,
                        char **error)
{
    OPERATIONS_EACH (one, operations)
        if (one->kind == OPERATION_PRIVATE) {
            CLEANUP(closep)
            int home = identity_open(table->stage.host_root, one->path, O_PATH | O_DIRECTORY);

            stage_refresh_home(&table->stage);
            return stage_prepare_home(&table->stage, table->reservations.account, home,
                                      table->task_files, error);
        }
    return 0;
}

static bool is_below_writable(const struct view_table *table, const char *path)
{
    for (size_t i = 0; i < table->writable.count; i++)
        if (path_is_within(path, table->writable.items[i]))
            return true;
    return table->writable.count == OPERATIONS_MAX;
}

/* In a task, nothing is written to before it has the layer, whatever the planner has asked for. */
static int cover_writes(const struct view_table *table, const struct operations *operations,
                        char **error)
{
    CLEANUP(list_clear) struct list paths = {0};

    for (size_t i = 0; table->task_files >= 0 && i < operations->count; i++)
        if (operations->all[i].kind == OPERATION_DATABASE)
            operations->all[i].kind = OPERATION_NONE;
        else if (operations->all[i].kind == OPERATION_WRITE &&
                 !(operations->all[i].flags & FILE_OWN))
            list_add(&paths, operations->all[i].path);
    return paths.count > 0 ? layer_cover(table->task_files, &paths, error) : 0;
}

/* Gives a set of view_gap. */
static int apply(struct view_table *table, struct live_view *view,
                 const struct operations *operations, bool fresh, char **error)
{
    AS_ACCOUNT(table);
    CLEANUP(job_end) struct job job = JOB(&table->stage, view->namespace, fresh);
    int result = prepare_home(table, operations, error), gaps;

    list_clear(&view->ruled);
    OPERATIONS_EACH (one, operations) {
        if (one->kind < OPERATION_NAME)
            list_add(&view->ruled, one->path);
        if (one->kind == OPERATION_WRITE && !(one->flags & FILE_OWN) &&
            !is_below_writable(table, one->path))
            list_add(&table->writable, one->path);
    }
    if (result < 0 || (result = job_begin(&job, error)) < 0 ||
        (result = gaps = job_apply(&job, operations, error)) < 0)
        return result;
    if (fresh && (view->terms.flags & START_NESTING))
        job_keep_whole_proc(&job);
    if (!fresh || !table->ceiling)
        return gaps;
    view->enforced_at = clock_now(CLOCK_MONOTONIC);
    return (result = ceiling_enforce(table->ceiling, &job, error)) < 0 ? result : gaps;
}

/* Landlock forbids mounting, and keeps each command from examining the processes of others. */
static void set_terms(const struct file_ceiling *ceiling, struct view_terms *terms,
                      const struct wire_message *request)
{
    /* A rule on /dev/log itself holds for the host's name of that socket too. */
    static const char *const own[] = {"/tmp", "/var/tmp", "/run",
                                      "/dev", "/dev/log", SSSD_SOCKET_DIR};

    terms->flags = wire_get_bits(request, FIELD_FLAGS);
    if (ceiling)
        terms->flags = ceiling_limit_terms(ceiling, terms->flags);
    if ((terms->flags & (START_ALL_SOCKETS | START_NESTING | START_DEBUGGING)) ||
        !join_has_landlock(true))
        return;
    for (size_t i = 0; i < COUNT(own); i++)
        list_add(&terms->socket_paths, own[i]);
    WIRE_EACH (path, request, WIRE_SOCKET_PATH)
        if (!ceiling || ceiling_allows_sockets(ceiling, path))
            list_add(&terms->socket_paths, path);
}

unsigned view_add_terms(const struct live_view *view, struct wire_message *join)
{
    wire_add_all(join, WIRE_SOCKET_PATH, (const char *const *)view->terms.socket_paths.items);
    for (size_t i = 0; (view->terms.flags & START_NO_NEW_FILES) && i < OWN_FOLDER_COUNT; i++)
        wire_add(join, WIRE_NEW_FILES_PATH, own_folders[i].path);
    return (view->terms.flags & START_NESTING ? FILTER_ALLOW_NESTING : 0) |
           (view->terms.flags & START_BLOCK_UNIX ? FILTER_BLOCK_UNIX : 0);
}

static int start_view(struct view_table *table, const struct wire_message *request,
                      struct live_view **view, char **error)
{
    const struct file_ceiling *ceiling = table->ceiling;
    int namespace = table->count < VIEWS_MAX ? stage_new_namespace(&table->stage) : -EMFILE;

    if (namespace < 0)
        return text_fail(error, namespace, "cannot make a view of the sandbox: %m");
    *view = add_view(table, namespace);
    (*view)->version = ceiling ? ceiling->version : 0;
    (*view)->wanted = true;
    set_terms(ceiling, &(*view)->terms, request);
    return 0;
}

static int serve_view(struct view_table *table, struct live_view *view,
                      const struct wire_message *request, struct wire_message *answer, char **error)
{
    CLEANUP(operations_clear) struct operations operations = {0};
    int result = operations_read(request, &operations), gaps = 0, saved;
    bool fresh = !view;

    /* Looking at a path may have set off the automounter. */
    if (result < 0 || (result = view_table_follow(table, error)) < 0)
        return result;
    if (table->ceiling)
        gaps = ask_ceiling(table, fresh, &operations);
    if ((result = cover_writes(table, &operations, error)) < 0 ||
        (fresh && (result = start_view(table, request, &view, error)) < 0) || !view)
        return result;
    if ((fresh || operations.count > 0) &&
        (result = apply(table, view, &operations, fresh, error)) >= 0)
        gaps |= result;
    /* With its earlier record, a view that is in use would only be narrowed a second time. */
    if (result >= 0 && wire_get(request, FIELD_LINE) &&
        (saved = save_record(table, view->id, request)) < 0 && fresh)
        result = text_fail(error, saved, "cannot write to " PADDOCK_STATE_DIR ": %m");
    if (result < 0) {
        if (fresh)
            end_view(table, view);
        return result;
    }
    wire_add_bits(answer, FIELD_VIEW, view->id);
    wire_add_number(answer, FIELD_FLAGS, gaps);
    return 0;
}

/* A view of an older policy's may still write where today's ceiling would not let it. */
static bool is_writable(const struct view_table *table, const struct live_view *view,
                        const char *folder, bool own)
{
    CLEANUP(job_end) struct job job = JOB(&table->stage, view ? view->namespace : -1, false);
    CLEANUP(freep) char *ignored = NULL;

    if (own)
        return path_is_temporary(folder);
    if (!(ceiling_grants(table->ceiling, folder) & GRANT_WRITE))
        ceiling_build(table->ceiling);
    if (!(ceiling_grants(table->ceiling, folder) & GRANT_WRITE))
        ceiling_widen(table->ceiling, folder);
    return (ceiling_grants(table->ceiling, folder) & GRANT_WRITE) ||
           (view && job_begin(&job, &ignored) == 0 && ceiling_is_writable_in(&job, folder));
}

static int serve_reserve(const struct view_table *table, const struct live_view *view,
                         const struct wire_message *request, char **error)
{
    const char *path = wire_get(request, FIELD_PATH);
    enum reservation kind = wire_get_bits(request, WIRE_NUMBER);
    bool own = wire_get_bits(request, FIELD_FLAGS) & OPEN_OWN;
    CLEANUP(freep) char *parent = NULL;
    AS_ACCOUNT(table);

    if (!path || !path_is_normal(path) || !reserve_is_usual(path, kind))
        return -EBADMSG;
    parent = kind == RESERVE_EXCLUDE ? copy_text(path) : path_parent(path);
    if (table->ceiling && !is_writable(table, view, parent, own))
        return -EROFS;
    if (table->task_files >= 0 && !own &&
        layer_cover(table->task_files, &(struct list){&parent, 1}, error) < 0)
        return -EIO;
    return reserve_change(&table->reservations,
                          own ? table->stage.base_root : table->stage.host_root, path, own, kind,
                          wire_get(request, WIRE_TEXT));
}

static int serve_layer(struct view_table *table, const struct wire_message *request,
                       struct wire_message *answer, char **error)
{
    CLEANUP(list_clear) struct list paths = {0};
    AS_ACCOUNT(table);
    int result;

    WIRE_EACH (path, request, FIELD_PATH)
        if (path_is_normal(path) && is_writable(table, NULL, path, false))
            list_add(&paths, path);
    result = table->task_files >= 0 ? layer_cover(table->task_files, &paths, error) : -EBADMSG;
    wire_add_number(answer, WIRE_NUMBER, result);
    return result < 0 ? result : 0;
}

int view_table_serve(struct view_table *table, const struct wire_message *request,
                     struct wire_message *answer, char **error)
{
    struct live_view *view = view_table_find(table, wire_get_bits(request, FIELD_VIEW));
    CLEANUP(closep) int record = -1;

    if (request->header.type == ASK_RESERVE)
        return serve_reserve(table, view, request, error);
    if (request->header.type == ASK_LAYER)
        return serve_layer(table, request, answer, error);
    if (request->header.type == ASK_VIEW && (view || !wire_get(request, FIELD_VIEW)))
        return serve_view(table, view, request, answer, error);
    if (!view)
        return -ENOENT;
    if (request->header.type == ASK_DROP) {
        view->wanted = false;
        if (!view->in_use)
            end_view(table, view);
        return 0;
    }
    if ((record = identity_open(table->state, record_name(view->id).text, O_RDONLY)) < 0)
        return record;
    view->wanted = true;
    wire_add_fd(answer, record);
    return 0;
}

int view_table_hand_out(struct view_table *table, struct live_view *view, const char *terminal,
                        char **error)
{
    int result;

    if (!view || view->terminal >= 0 || (terminal && view->joined) ||
        (table->ceiling && view->version != table->ceiling->version))
        return text_fail(error, -EPERM, "the planner chose a view that takes no new command");
    if ((result = view_table_enforce(table, view, error)) < 0)
        return result;
    view->joined = view->in_use = true;
    if (terminal &&
        (view->terminal = terminal_name_in_view(&table->stage, view->namespace, terminal)) < 0)
        return text_fail(error, view->terminal, "cannot bring the terminal %s into the sandbox: %m",
                         terminal);
    return 0;
}

void view_table_bring_automount(struct view_table *table, const char *point,
                                struct wire_message *message)
{
    AS_ACCOUNT(table);
    struct live_view *view;

    LIST_FOREACH (view, &table->views, link)
        if (view->in_use && follow_automount(&table->follower, view->namespace, point) > 0) {
            view->enforced_at = 0;
            wire_add_bits(message, FIELD_VIEW, view->id);
        }
}

void view_table_withdraw_automount(struct view_table *table, const struct live_view *view,
                                   const char *point)
{
    AS_ACCOUNT(table);

    follow_withdraw(&table->follower, view->namespace, point);
}

/* A nested sandbox may have the number of a view that is gone. Another user namespace owns it. */
struct live_view *view_table_adopt(struct view_table *table, ino_t id, int process)
{
    CLEANUP(closep) int namespace = -1, owner = -1;
    struct stat found, theirs, ours;

    if (faccessat(table->state, record_name(id).text, F_OK, 0) < 0 ||
        (namespace = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
        fstat(namespace, &found) < 0 || (owner = ioctl(namespace, NS_GET_USERNS)) < 0 ||
        fstat(owner, &theirs) < 0 || fstatat(table->stage.proc, "self/ns/user", &ours, 0) < 0 ||
        found.st_ino != id || theirs.st_ino != ours.st_ino)
        return NULL;
    return add_view(table, take_fd(&namespace));
}

void view_table_release(struct view_table *table)
{
    for (struct live_view *view = LIST_FIRST(&table->views), *next; view; view = next) {
        next = LIST_NEXT(view, link);
        if (!view->in_use && !view->wanted) {
            end_view(table, view);
        } else if (view->in_use && view->lost.count > 0 && view->ruled.count > 0) {
            AS_ACCOUNT(table);

            follow_release(&table->follower, view->namespace, &view->lost, &view->ruled);
            view->enforced_at = 0;
        }
    }
}

void view_table_rest(struct view_table *table)
{
    CLEANUP(closedirp) DIR *records = identity_list(table->state, ".");
    const struct dirent *entry;

    while (records && (entry = readdir(records)))
        if (starts_with(entry->d_name, RECORD_PREFIX) &&
            !view_table_find(table, strtoumax(entry->d_name + strlen(RECORD_PREFIX), NULL, 10)))
            unlinkat(table->state, entry->d_name, 0);
    reserve_sweep(&table->reservations);
    stage_refresh_home(&table->stage);
}
