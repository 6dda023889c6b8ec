#include "agent/cli/run/builder.h"

#include "agent/cli/run/users.h"
#include "agent/lib/join.h"
#include "agent/lib/list.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/rate.h"
#include "agent/lib/replace.h"
#include "agent/lib/text.h"
#include "agent/root/base/base.h"
#include "agent/root/base/filter.h"
#include "agent/root/mounts/mirror.h"
#include "agent/root/mounts/mount.h"
#include "agent/root/mounts/view_table.h"
#include "agent/root/network/control.h"
#include "agent/root/network/store.h"
#include "agent/session/files/views.h"
#include "agent/session/files/watch.h"
#include "agent/session/link.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TICK (SECOND * 2 / 5)

struct builder {
    const struct run *run;
    int channel;
    struct settings_account account; /* as the user namespace has it */
    struct base *base;
    int files; /* SANDBOX_FILES_DIR, writable */
    struct view_table table;
    unsigned host_known;
    struct views *views;
    struct view_use use;
    struct list stand_ins;
};

/*
 * Runs in one folder share a log, each under a shared lock, and the last to end sweeps it. It is
 * in the host's /tmp, which no sandbox sees. Without it, only a crash leaves anything behind.
 */
static int open_reservations(const struct run *run)
{
    CLEANUP(closep) int folder = -1, log = -1;
    struct stat owner, workspace;
    char name[48];

    snprintf(name, sizeof(name), "/tmp/paddock-run-%u", geteuid());
    mkdir(name, 0700);
    folder = open(name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0 && fstat(folder, &owner) == 0 && owner.st_uid == geteuid() &&
        !(owner.st_mode & 077) && stat(run->directory, &workspace) == 0) {
        snprintf(name, sizeof(name), "%jx-%jx", (uintmax_t)workspace.st_dev,
                 (uintmax_t)workspace.st_ino);
        log = openat(folder, name, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    }
    if (log >= 0 && flock(log, LOCK_SH) == 0)
        return take_fd(&log);
    return memfd_create("reservations", MFD_CLOEXEC);
}

static const char *ask_for_stand_in(void *userdata, const char *pattern, const char *path,
                                    const char *content)
{
    CLEANUP(wire_clear) struct wire_message question = WIRE_MESSAGE(BUILDER_MASK), answer = {0};
    struct builder *builder = userdata;
    struct list *known = &builder->stand_ins;
    const char *stand_in;

    wire_add_all(&question, WIRE_ARGUMENT, (const char *[]){pattern, path, content, NULL});
    if (wire_send(builder->channel, &question) < 0 ||
        wire_receive(builder->channel, &answer, WIRE_LENGTH_MAX) < 0 ||
        !(stand_in = wire_get(&answer, WIRE_TEXT)))
        return NULL;
    for (size_t i = 0; i < known->count; i++)
        if (streq(known->items[i], stand_in))
            return known->items[i];
    return list_add(known, stand_in) < 0 ? NULL : known->items[known->count - 1];
}

static int enter_namespaces(char **error)
{
    int result = users_unshare(0, 0);

    if (result == 0 && unshare(CLONE_NEWNS) < 0)
        result = -errno;
    if (result < 0)
        return text_fail(error, result,
                         "cannot make a user namespace: %s; this host or container forbids them to "
                         "ordinary users (see user.max_user_namespaces, "
                         "kernel.unprivileged_userns_clone and "
                         "kernel.apparmor_restrict_unprivileged_userns). Allow them, or use an "
                         "enrolled account, which needs none",
                         result == -ENOSPC ? "the limit is reached" : strerror(-result));
    return 0;
}

/* Here the base's files are the user's own, so their modes do not keep the command out. */
static int seal_files(const struct base *base, int files)
{
    CLEANUP(closep) int host = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC), copy = -1;
    int result;

    if (host < 0 || setns(base->mounts, CLONE_NEWNS) < 0)
        return -errno;
    copy = mount_copy(files, MOUNT_READ_ONLY);
    result = copy < 0 ? copy : mount_attach(copy, files);
    return setns(host, CLONE_NEWNS) < 0 ? -errno : result;
}

static int offer_base(struct builder *builder)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(BUILDER_BASE);
    struct base *base = builder->base;
    CLEANUP(closep) int users = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    int files = builder->files = openat(base->root, &SANDBOX_FILES_DIR[1], O_RDONLY | O_CLOEXEC);
    int result = users < 0 || files < 0 ? -errno : seal_files(base, files);

    if (result == 0)
        result = base_set_tmp_size(base, settings_integer(builder->run->settings, KEY_TMP_SIZE));
    wire_add_fd(&message, base->pidfd);
    wire_add_fd(&message, users);
    wire_add_fd(&message, base->network);
    wire_add_fd(&message, files);
    return result < 0 ? result : wire_send(builder->channel, &message);
}

static int store(const struct builder *builder, const struct wire_message *request)
{
    const char *text = wire_get(request, WIRE_TEXT);

    return replace_file(builder->files, wire_get(request, FIELD_PATH), 0644, text);
}

/* The user is on both sides of the link, so there is no ceiling. */
static int serve(void *data, struct wire_message *request, struct wire_message *answer,
                 char **error)
{
    struct builder *builder = data;
    int result = request->header.type == ASK_EVICT ? 0
                 : request->header.type == ASK_STORE
                     ? store(builder, request)
                     : view_table_serve(&builder->table, request, answer, error);

    if (request->header.type == ASK_VIEW)
        follow_add_news(&builder->table.follower, &builder->host_known, answer);
    return result;
}

static int follow_host(struct builder *builder, char **error)
{
    CLEANUP(wire_clear) struct wire_message news = {0};
    int result = view_table_follow(&builder->table, error);

    follow_add_news(&builder->table.follower, &builder->host_known, &news);
    views_take_news(builder->views, &news);
    return result;
}

static int await_trust(struct builder *builder, char **error)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    int result = wire_receive(builder->channel, &message, WIRE_LENGTH_MAX);

    if (result < 0)
        return text_fail(error, result, "lost the sandbox's network: %m");
    views_trust_proxy(builder->views, wire_get_bits(&message, WIRE_NUMBER));
    return 0;
}

/* In a user namespace, the host's mounts can be neither mapped nor taken apart. */
static int use_base_as_mirror(struct stage *stage)
{
    STAGE_RETURN(stage);
    int result = stage_enter(stage->base);

    return result < 0 ? result : mirror_take_current(stage);
}

static int offer_view(struct builder *builder, char **error)
{
    CLEANUP(wire_clear) struct wire_message join = WIRE_MESSAGE(WIRE_JOIN);
    CLEANUP(closep) int filter = -1;
    struct live_view *view;
    int result = view_table_open(&builder->table, builder->base->mounts, error);

    if (result < 0)
        return result;
    if ((result = use_base_as_mirror(&builder->table.stage)) < 0)
        return text_fail(error, result, "cannot enter the sandbox: %m");
    link_set(serve, builder, false);
    watch_start(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    builder->views = views_new(&(struct views_options){
        builder->account, ask_for_stand_in, NULL, builder, builder->table.stage.base_root, true,
        builder->run->settings_file, join_has_landlock(true), join_has_landlock(false)});
    if ((result = await_trust(builder, error)) < 0 || (result = follow_host(builder, error)) < 0 ||
        (result = views_get(builder->views, builder->run->settings, false, &builder->use.id,
                            error)) < 0 ||
        (result = view_table_hand_out(&builder->table,
                                      view = view_table_find(&builder->table, builder->use.id),
                                      NULL, error)) < 0)
        return result;
    if ((filter = filter_compile(view_add_terms(view, &join))) < 0)
        return text_fail(error, filter, "cannot compile the seccomp filter: %m");
    wire_add_fd(&join, builder->base->pidfd);
    wire_add_fd(&join, view->namespace);
    wire_add_fd(&join, filter);
    return wire_send(builder->channel, &join);
}

static int build(struct builder *builder, char **error)
{
    const struct run *run = builder->run;
    const char *bwrap = settings_string(run->settings, KEY_BWRAP_PATH);
    const struct base_options options = {
        bwrap, run->account->uid, 0, settings_bool(run->settings, KEY_ENABLE_WEAKER_NESTED_SANDBOX),
        true};
    int state;
    /* It runs with the user's own rights, so it need not be root's. */
    int result = access(bwrap, X_OK) == 0 ? 0 : base_check_bwrap(bwrap, error);

    builder->account = (struct settings_account){run->account->name, 0, 0, run->account->home};
    builder->table.task_files = -1;
    builder->table.reservations = (struct reservations){&builder->account, open_reservations(run)};
    if (result < 0 || (result = enter_namespaces(error)) < 0)
        return result;
    state = builder->table.state = mount_create("tmpfs", (const char *[]){"mode", "700", NULL});
    if (state < 0)
        return text_fail(error, state,
                         "cannot mount in a user namespace: %m; this host forbids it");
    result = base_build(state, &options, &builder->base, error);
    if (result < 0)
        return result;
    result = offer_base(builder);
    if (result < 0)
        return text_fail(error, result, "cannot finish the sandbox: %m");
    return offer_view(builder, error);
}

/* By now the parent says nothing unasked, so input means that it has gone. */
static bool await_tick(struct builder *builder)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + TICK;

    while (views_await_change(builder->views, builder->channel, deadline))
        views_mend(builder->views);
    return poll(&(struct pollfd){builder->channel, POLLIN}, 1, 1) == 0;
}

static void keep_up(struct builder *builder)
{
    CLEANUP(freep) char *last = NULL;

    while (await_tick(builder)) {
        CLEANUP(freep) char *error = NULL, *shown = NULL;

        if (follow_host(builder, &error) == 0)
            views_maintain(builder->views, NULL, &builder->use, 1, &error);
        view_table_release(&builder->table);
        if (error && (!last || !streq(last, error)) && (shown = text_escape(error))) {
            fprintf(stderr, "paddock: %s\n", shown);
            free(last);
            last = take_ptr(&error);
        }
    }
}

static void finish(struct builder *builder)
{
    CLEANUP(freep) char *ignored = NULL;

    if (builder->base)
        base_kill(builder->base);
    if (!builder->views)
        return;
    views_maintain(builder->views, NULL, NULL, 0, &ignored);
    if (flock(builder->table.reservations.log, LOCK_EX | LOCK_NB) == 0)
        view_table_rest(&builder->table);
}

_Noreturn void builder_main(const struct run *run, int channel)
{
    struct builder builder = {run, channel};
    char *error = NULL;

    /* A signal to the caller's process group must leave this one to tidy up. */
    setsid();
    process_close_others(STDERR_FILENO + 1, &channel, 1);
    process_reset_signals(1ULL << (SIGPIPE - 1) | 1ULL << (SIGTERM - 1));
    if (build(&builder, &error) < 0)
        wire_send_text(channel, WIRE_REFUSED, error ? error : "out of memory");
    else
        keep_up(&builder);
    finish(&builder);
    _exit(EXIT_SUCCESS);
}
