#include "agent/root/helper/helper.h"

#include "agent/lib/list.h"
#include "agent/lib/module.h"
#include "agent/lib/text.h"
#include "agent/root/loop.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

static int on_reaped(sd_event_source *source, const siginfo_t *end, void *data)
{
    sd_event_source_unref(source);
    return 0;
}

/* Where the kernel reaps children, the id of one that has ended may be another's. */
void helper_stop(struct helper *helper)
{
    sd_event_source *reaper;

    if (helper->pid > 0 && waitpid(helper->pid, NULL, WNOHANG) == 0 &&
        kill(helper->pid, SIGKILL) == 0 && helper->io)
        sd_event_add_child(sd_event_source_get_event(helper->io), &reaper, helper->pid, WEXITED,
                           on_reaped, NULL);
    sd_event_source_disable_unref(helper->io);
    sd_event_source_disable_unref(helper->deadline);
    wire_clear(&helper->input);
    wire_clear(&helper->output);
    *helper = (struct helper){0};
}

static int fail(struct helper *helper, int result)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    const struct helper_kind *kind = helper->kind;
    CLEANUP(freep)
    char *reason = text_format("no answer from %s: %s", kind->name, strerror(-result));
    void *data = helper->data;

    helper_stop(helper);
    wire_set_result(&answer, result, reason);
    kind->finish(data, &answer);
    return 0;
}

static int on_deadline(sd_event_source *source, uint64_t now, void *helper)
{
    return fail(helper, -ETIMEDOUT);
}

/* What is not sent now, for whatever reason, is tried again when the socket has room. */
static int flush(struct helper *helper)
{
    int result = wire_send(sd_event_source_get_io_fd(helper->io), &helper->output);

    if (result == 0)
        wire_clear(&helper->output);
    sd_event_source_set_io_events(helper->io, result == 0 ? EPOLLIN : EPOLLOUT);
    return result;
}

static void take(struct helper *helper)
{
    CLEANUP(wire_clear) struct wire_message message = helper->input, answer = {0};
    uint16_t type = message.header.type;
    CLEANUP(freep) char *error = NULL;
    int result;

    helper->input = (struct wire_message){0};
    if (helper_is_busy(helper) && (type == WIRE_DONE || type == WIRE_REFUSED)) {
        helper->deadline = sd_event_source_disable_unref(helper->deadline);
        helper->kind->finish(helper->data, &message);
        return;
    }
    result = helper->kind->serve(helper->data, &message, &answer, &error);
    if (type == WIRE_NOTICE)
        return;
    wire_set_result(&answer, result, error);
    wire_move(&helper->output, &answer);
    flush(helper);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct helper *helper = data;
    bool sends = helper->output.header.type != 0;
    int result = sends ? flush(helper) : wire_receive(fd, &helper->input, WIRE_LENGTH_MAX);

    if (result == 0 && helper->input.n_fds > 0)
        result = -EBADMSG;
    if (result == 0 && !sends)
        take(helper);
    return result < 0 && result != -EAGAIN ? fail(helper, result) : 0;
}

void helper_give(struct helper *helper, struct wire_message *job)
{
    if (loop_set_timer(sd_event_source_get_event(helper->io), &helper->deadline,
                       helper->kind->patience, on_deadline, helper) < 0)
        abort();
    wire_move(&helper->output, job);
    flush(helper);
}

static void list_arguments(const char *name, uid_t user, const struct settings_account *account,
                           struct list *argv)
{
    list_add(argv, name);
    list_add(argv, MODULE_RELEASE);
    list_take(argv, text_format("%u", user));
    if (!account)
        return;
    list_take(argv, text_format("%u", account->uid));
    list_take(argv, text_format("%u", account->gid));
    list_add(argv, account->name);
    list_add(argv, account->home);
    for (const char *const *group = account->groups; *group; group++)
        list_add(argv, *group);
}

int helper_start(struct helper *helper, sd_event *event, const struct helper_kind *kind, void *data,
                 struct helper_start how, char **error)
{
    CLEANUP(freep) char *program = text_format(PADDOCK_LIBEXEC_DIR "/%s", kind->name);
    CLEANUP(closep) int far = -1, near = spawn_channel(&far);
    CLEANUP(list_clear) struct list argv = {0};
    struct spawn_user user;
    int result = spawn_find_user(kind->name, &user, error);

    if (result < 0)
        return result;
    if (near < 0 || fcntl(near, F_SETFL, O_NONBLOCK) < 0 || access(program, X_OK) < 0)
        return text_fail(error, -errno, "cannot start %s: %m", program);
    list_arguments(kind->name, user.uid, how.account, &argv);
    result = spawn(&(struct spawn){
        .program = program,
        .argv = (const char *const *)argv.items,
        .environment = (const char *const *)environ,
        SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, far,
                  how.extra > 0 ? how.extra : SPAWN_NULL),
        .user = how.is_module ? NULL : &user,
    });
    *helper = (struct helper){kind, data, result};
    if (result < 0 ||
        (result = loop_watch(event, &helper->io, take_fd(&near), EPOLLIN, on_io, helper)) < 0) {
        helper_stop(helper);
        return text_fail(error, result, "cannot start %s: %m", program);
    }
    return 0;
}
