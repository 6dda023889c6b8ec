#include "agent/inspect/inspector.h"

#include "agent/inspect/exec_arguments.h"
#include "agent/inspect/exec_report.h"
#include "agent/inspect/file_watch.h"
#include "agent/inspect/notify.h"
#include "agent/inspect/owners.h"
#include "agent/inspect/proc.h"
#include "agent/inspect/refused_files.h"
#include "agent/inspect/ruled.h"
#include "agent/lib/designation.h"
#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"
#include "agent/lib/list.h"
#include "agent/lib/message.h"
#include "agent/lib/paths.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/redact/redact.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <systemd/sd-event.h>

#define SPARE_DESCRIPTORS 32
#define SECRETS_MAX 256
#define REFUSALS_KEPT 256
#define PROBE_PROGRAMS 2 /* the policy's shell, and bash */
#define PARENT_FD (RECORDER_BASE_FD + 1)

struct inspector {
    struct confinement_ids user, account;
    size_t joins_max, n_joins;
    bool base_ended;
    char *host_pids; /* the name of this process's PID namespace */
    struct notify notify;
};

/* One seccomp filter, shared by a joined process and all that it starts. */
struct join {
    struct inspector *inspector;
    int connection; /* until the handover */
    sd_event_source *source;
    struct notify_listener listener; /* its descriptor is the handover's */
    struct wire_message context, handover;
    bool has_context, only_asks;
    struct wire_message secrets;
    size_t n_secrets;
    struct owner_group group;
    unsigned n_programs;
};

/* A service that closes its session after the base's end still has programs to run. */
static void exit_when_done(const struct inspector *inspector)
{
    if (inspector->base_ended && inspector->n_joins == 0)
        _exit(EXIT_SUCCESS);
}

static void join_free(struct join *join)
{
    if (join->handover.n_fds > 0 || join->inspector->base_ended)
        file_watch_flush();
    owners_remove_group(&join->group);
    join->inspector->n_joins -= !join->only_asks;
    exit_when_done(join->inspector);
    sd_event_source_disable_unref(join->source);
    closep(&join->connection);
    wire_clear(&join->context);
    wire_clear(&join->handover);
    wire_clear(&join->secrets);
    free(join);
}

static int keep_secret(struct join *join, const char *value)
{
    WIRE_EACH (known, &join->secrets, RECORDER_SECRET)
        if (streq(known, value))
            return 0;
    if (++join->n_secrets > SECRETS_MAX)
        return -E2BIG;
    wire_add(&join->secrets, RECORDER_SECRET, value);
    return join->secrets.error;
}

static int learn_secret(const char *entry, void *data)
{
    struct join *join = data;

    WIRE_EACH (name, &join->context, RECORDER_DENIED) {
        const char *value = environment_value(entry, name);

        if (value)
            return keep_secret(join, value);
    }
    return 0;
}

static void redact(char **text, const char *const *secrets, const char *mask)
{
    if (*text && (*secrets || *mask)) {
        CLEANUP(wipep) char *plain = *text;

        *text = invocation_redact(plain, secrets, mask);
    }
}

/* Before quoting, which could split a secret. */
static void redact_call(const struct join *join, struct exec_call *call, struct list *words)
{
    CLEANUP(freep) const char **secrets = must(wire_get_all(&join->secrets, RECORDER_SECRET));
    CLEANUP(list_clear) struct list masks = {0};

    redact_find(call->program, (const char *const *)call->arguments, &masks);
    for (size_t i = 0; i < masks.count; i++)
        redact(&call->arguments[i], secrets, masks.items[i]);
    for (size_t i = 0; i < words->count; i++)
        redact(&words->items[i], secrets, "");
    redact(&call->program, secrets, "");
    redact(&call->directory, secrets, "");
}

/* Whatever else a probe starts, as from a start-up file, is the account's doing. */
static bool is_probe(struct join *join, const char *program, const char *line)
{
    return wire_get(&join->context, RECORDER_PROBE) && ++join->n_programs <= PROBE_PROGRAMS &&
           (starts_with(program, "/usr/") || starts_with(program, "/bin/")) &&
           strstr(line, PROBE_MARK);
}

static int report(struct join *join, uint64_t id, const struct exec_call *call,
                  const struct list *words)
{
    CLEANUP(freep) char *line = must(invocation_quote((const char *const *)call->arguments));
    const struct owner *owner = owners_note_exec(&join->group, call->process, call->parent);
    const struct exec_report report = {
        .listener = join->listener.fd,
        .id = id,
        .session = wire_get(&join->context, RECORDER_SESSION),
        .policy = wire_get(&join->context, RECORDER_POLICY),
        .program = call->program,
        .arguments = line,
        .directory = call->directory,
        .process = call->process,
        .parent = call->parent,
        .n_omitted = (int)call->n_omitted,
        .uid = call->uid,
        .command_id = *owner->command ? owner->command : NULL,
        .is_probe = is_probe(join, call->program, line),
        .words = (const char *const *)words->items,
    };

    return exec_report_send(PARENT_FD, &report) < 0 ? -EIO : 0;
}

/* Gives the error with which the call is to fail, or 0 if the parent will answer it. */
static int inspect(struct join *join, const struct seccomp_notif *notice)
{
    CLEANUP(exec_clear) struct exec_call call = {0};
    CLEANUP(list_clear) struct list words = {0};
    int result = exec_read(notice, &call);

    /* A service can hand denied variables to the shell, which is where they are removed. */
    if (result == 0 && designation_is_paddock_shell(call.program) &&
        process_is_fresh_from_service(call.process))
        result = exec_each_variable(&call, learn_secret, join);
    if (result < 0)
        return result;
    if (call.uid == join->inspector->account.uid)
        ruled_find(&call, &words);
    redact_call(join, &call, &words);
    /* If the caller has died, its process id may be another's by now. */
    if (ioctl(join->listener.fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &notice->id) < 0)
        return -ESRCH;
    return report(join, notice->id, &call, &words);
}

static bool is_in_namespace(pid_t pid, const char *kind, const char *wanted)
{
    CLEANUP(freep) char *found = wanted ? proc_link(pid, kind) : NULL;

    return found && streq(found, wanted);
}

/* The number of a mount namespace can pass to another, but the account stays in its PID namespace.
 */
static bool is_on_the_host(const struct join *join, pid_t pid)
{
    return is_in_namespace(pid, "ns/mnt", wire_get(&join->context, RECORDER_HOST_MOUNTS)) &&
           is_in_namespace(pid, "ns/pid", join->inspector->host_pids);
}

/* A program that tries in a loop gets one record. */
static bool is_repeat(pid_t process, const struct refused_file *refused)
{
    static struct list recent;
    CLEANUP(freep) char *key = text_format("%d %s %s", process, refused->access, refused->path);

    if (list_has(&recent, key))
        return true;
    if (recent.count == REFUSALS_KEPT)
        list_clear(&recent);
    list_add(&recent, key);
    return false;
}

static void observe(const struct join *join, const struct file_call *call,
                    const struct seccomp_notif *notice)
{
    const struct refused_file refused = refused_examine(call, notice);
    CLEANUP(freep) char *path = refused.path, *program = NULL;
    struct file_report report = {"denied",       path,       join->group.session,
                                 refused.reason, .count = 1, .access = refused.access};
    uid_t uid;

    if (path && !starts_with(path, PROBE_MARK) &&
        proc_family((pid_t)notice->pid, &report.process, &report.parent, &uid) == 0 &&
        uid == join->inspector->account.uid && !is_repeat(report.process, &refused)) {
        program = proc_link(report.process, "exe");
        report.program = program;
        file_report_send(PARENT_FD, &report);
    }
    notify_answer(join->listener.fd, notice->id, 0);
}

static void take_item(int items)
{
    const struct file_call *call;
    struct notify_item item;
    int error;

    if (read(items, &item, sizeof(item)) != sizeof(item))
        return;
    if (item.ended)
        join_free(item.listener->owner);
    else if ((call = refused_find_call(&item.notice)))
        observe(item.listener->owner, call, &item.notice);
    else if (is_on_the_host(item.listener->owner, (pid_t)item.notice.pid))
        notify_answer(item.listener->fd, item.notice.id, 0);
    else if ((error = inspect(item.listener->owner, &item.notice)) < 0)
        notify_answer(item.listener->fd, item.notice.id, error);
}

static int answer_question(struct wire_message *question, int fd)
{
    CLEANUP(wire_clear) struct wire_message answer = WIRE_MESSAGE(WIRE_DONE);
    const struct owner *owner = NULL;
    CLEANUP(freep) char *program = NULL;
    struct owner holder;
    pid_t process;

    if (question->header.type != RECORDER_CALLER && question->header.type != RECORDER_SOCKET)
        return -EBADMSG;
    if (question->header.type == RECORDER_CALLER) {
        owner = owners_note_command(wire_number(wire_get(question, RECORDER_PROCESS)),
                                    wire_get(question, RECORDER_COMMAND_ID));
    } else if ((process = owners_find_socket(wire_get_bits(question, RECORDER_INODE))) > 0) {
        owners_find(process, &holder);
        owner = &holder;
        wire_add_number(&answer, RECORDER_PROCESS, process);
        program = proc_link(process, "exe");
        wire_add(&answer, WIRE_PROGRAM, program);
    }
    wire_add(&answer, RECORDER_SESSION, owner && *owner->session ? owner->session : NULL);
    wire_clear(question);
    return wire_send(fd, &answer) < 0 ? -ECANCELED : -EAGAIN;
}

static int receive(struct join *join, int fd)
{
    int result = join->has_context ? 0 : wire_receive(fd, &join->context, WIRE_LENGTH_MAX);

    if (result < 0)
        return result;
    if (!join->only_asks && join->context.header.type == RECORDER_WATCH) {
        file_watch_set(&join->context, PARENT_FD);
        return -ECANCELED;
    }
    if (!join->only_asks && join->context.header.type == RECORDER_QUESTIONS) {
        join->only_asks = true;
        join->inspector->n_joins--;
        wire_clear(&join->context);
        return -EAGAIN;
    }
    if (join->only_asks || join->context.header.type != WIRE_JOIN)
        return answer_question(&join->context, fd);
    join->has_context = true;
    if ((result = wire_receive(fd, &join->handover, 0)) < 0)
        return result;
    WIRE_EACH (secret, &join->context, RECORDER_SECRET)
        if ((result = keep_secret(join, secret)) < 0)
            return result;
    return join->handover.n_fds == 1 ? 0 : -EBADMSG;
}

/* Closing a listener makes every execve under its filter fail, so no error lets one through. */
static int on_message(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct join *join = data;
    int result = receive(join, fd);

    if (result == 0) {
        join->source = sd_event_source_disable_unref(source);
        closep(&join->connection);
        join->listener = (struct notify_listener){join->handover.fds[0], join};
        join->group.session = wire_get(&join->context, RECORDER_SESSION);
        join->group.command = wire_get(&join->context, RECORDER_COMMAND_ID);
        if (wire_number(wire_get(&join->context, RECORDER_PROCESS)) > 0)
            owners_add_group(&join->group, wire_number(wire_get(&join->context, RECORDER_PROCESS)));
        result = notify_add(&join->inspector->notify, &join->listener);
    }
    if (result < 0 && result != -EAGAIN)
        join_free(join);
    return 0;
}

static int on_connection(sd_event_source *source, int listening, uint32_t events, void *data)
{
    CLEANUP(closep) int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct inspector *inspector = data;
    struct join *join =
        fd >= 0 && inspector->n_joins < inspector->joins_max ? calloc(1, sizeof(*join)) : NULL;

    if (!join)
        return 0;
    join->inspector = inspector;
    inspector->n_joins++;
    join->connection = take_fd(&fd);
    if (sd_event_add_io(sd_event_source_get_event(source), &join->source, join->connection, EPOLLIN,
                        on_message, join) < 0)
        join_free(join);
    return 0;
}

static int on_base_end(sd_event_source *source, int base, uint32_t events, void *data)
{
    struct inspector *inspector = data;

    file_watch_set(&(struct wire_message){0}, PARENT_FD);
    exec_report_send_end(PARENT_FD);
    inspector->base_ended = true;
    exit_when_done(inspector);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

/* The parent sends nothing. Once the listeners close, the calls that it left unanswered fail. */
static int on_parent_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    _exit(EXIT_FAILURE);
}

/* Held calls bypass the event loop, whose bookkeeping would add to each one's wait. */
static int serve(sd_event *event, int items)
{
    for (int timeout;;) {
        struct pollfd sources[] = {
            {items, POLLIN}, {sd_event_get_fd(event), POLLIN}, file_watch_input(&timeout)};

        if (TEMP_FAILURE_RETRY(poll(sources, COUNT(sources), timeout)) < 0)
            break;
        if (sources[0].revents)
            take_item(items);
        if (sources[1].revents && sd_event_run(event, 0) < 0)
            break;
        file_watch_run(sources[2].revents != 0);
    }
    return EXIT_FAILURE;
}

static int run(void *data)
{
    struct inspector *inspector = data;
    struct rlimit files;
    sd_event *event;

    if (prctl(PR_SET_NAME, "paddock-inspect") < 0 || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return EXIT_FAILURE;
    files.rlim_cur = files.rlim_max;
    inspector->joins_max = files.rlim_max - SPARE_DESCRIPTORS;
    owners_start(inspector->account.uid);
    inspector->host_pids = proc_link(getpid(), "ns/pid");
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || sd_event_default(&event) < 0 ||
        notify_start(&inspector->notify) < 0 ||
        confinement_enter_inspector(inspector->user, inspector->account) < 0 ||
        sd_event_add_io(event, NULL, RECORDER_SOCKET_FD, EPOLLIN, on_connection, inspector) < 0 ||
        sd_event_add_io(event, NULL, RECORDER_BASE_FD, EPOLLIN, on_base_end, inspector) < 0 ||
        sd_event_add_io(event, NULL, PARENT_FD, EPOLLIN, on_parent_end, NULL) < 0)
        return EXIT_FAILURE;
    return serve(event, inspector->notify.items[0]);
}

int inspector_start(struct confinement_ids user, struct confinement_ids account)
{
    CLEANUP(closep) int theirs = -1;
    CLEANUP(closep) int ours = spawn_channel(&theirs);
    pid_t child;

    if (ours < 0)
        return ours;
    child = spawn(&(struct spawn){
        SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, RECORDER_SOCKET_FD, RECORDER_BASE_FD,
                  theirs),
        .call = run,
        .data = &(struct inspector){user, account},
    });
    return child < 0 ? child : take_fd(&ours);
}
