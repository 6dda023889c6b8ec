#include "agent/cli/run/builder.h"

#include "agent/cli/run/users.h"
#include "agent/lib/list.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/planner/environment.h"
#include "agent/planner/files/views.h"
#include "agent/root/base/filter.h"
#include "agent/root/mounts/mount.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TICK_MS 400

struct builder {
    const struct run *run;
    int channel;
    int reservations;
    struct base *base;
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
    CLEANUP(closep) int files = openat(base->root, &BASE_FILES_DIR[1], O_RDONLY | O_CLOEXEC);
    int result = users < 0 || files < 0 ? -errno : seal_files(base, files);

    if (result == 0)
        result = base_set_tmp_size(base, settings_integer(builder->run->settings, KEY_TMP_SIZE));
    wire_add_fd(&message, base->pidfd);
    wire_add_fd(&message, users);
    wire_add_fd(&message, base->network);
    wire_add_fd(&message, files);
    return result < 0 ? result : wire_send(builder->channel, &message);
}

static int offer_view(struct builder *builder, int state, char **error)
{
    const struct run *run = builder->run;
    const struct views_options options = {
        .account = {run->account->name, 0, 0, run->account->home},
        .base = builder->base->mounts,
        .state = state,
        .mask = ask_for_stand_in,
        .userdata = builder,
        .unprivileged = true,
        .reservations = builder->reservations,
        .settings_file = run->settings_file,
    };
    CLEANUP(wire_clear) struct wire_message join = WIRE_MESSAGE(WIRE_JOIN);
    CLEANUP(closep) int filter = filter_compile(furnishings_filter_flags(run->settings));
    struct view view;
    int result;

    if (filter < 0)
        return text_fail(error, filter, "cannot compile the seccomp filter: %s", strerror(-filter));
    if ((result = views_new(&options, &builder->views, error)) < 0 ||
        (result = views_get(builder->views, run->settings, &view, error)) < 0)
        return result;
    builder->use = (struct view_use){view.id, view.namespace};
    wire_add_fd(&join, builder->base->pidfd);
    wire_add_fd(&join, view.namespace);
    wire_add_fd(&join, filter);
    furnishings_add_socket_paths(&join, run->settings, view.socket_paths);
    return wire_send(builder->channel, &join);
}

static int build(struct builder *builder, char **error)
{
    const struct run *run = builder->run;
    const struct base_options options = {.uid = run->account->uid, .in_user_namespace = true};
    CLEANUP(closep) int state = -1;
    const char *bwrap = settings_string(run->settings, KEY_BWRAP_PATH);
    /* It runs with the user's own rights, so it need not be root's. */
    int result = access(bwrap, X_OK) == 0 ? 0 : base_check_bwrap(bwrap, error);

    builder->reservations = open_reservations(run);
    if (result < 0 || (result = enter_namespaces(error)) < 0)
        return result;
    state = mount_create("tmpfs", (const char *[]){"mode", "700", NULL});
    if (state < 0)
        return text_fail(error, state, "cannot mount in a user namespace: %s; this host forbids it",
                         strerror(-state));
    result = furnishings_build_base(state, run->settings, options, &builder->base, error);
    if (result < 0)
        return result;
    result = offer_base(builder);
    if (result < 0)
        return text_fail(error, result, "cannot finish the sandbox: %s", strerror(-result));
    return offer_view(builder, state, error);
}

/* The parent says nothing unasked, so input means that it has gone. */
static void keep_up(struct builder *builder)
{
    CLEANUP(freep) char *last = NULL;

    while (poll(&(struct pollfd){builder->channel, POLLIN}, 1, TICK_MS) == 0) {
        CLEANUP(freep) char *error = NULL, *shown = NULL;

        views_maintain(builder->views, NULL, &builder->use, 1, &error);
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
    if (flock(builder->reservations, LOCK_EX | LOCK_NB) == 0)
        views_rest(builder->views);
    else
        views_maintain(builder->views, NULL, NULL, 0, &ignored);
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
