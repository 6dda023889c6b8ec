/* paddock-record: one account's recorder; see recorder.h. The broker starts it, as root. */
#include "agent/lib/audit/audit.h"
#include "agent/lib/designation.h"
#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/recorder/confinement.h"
#include "agent/recorder/exec_arguments.h"
#include "agent/recorder/notify.h"
#include "agent/recorder/proc.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-event.h>

#define SPARE_DESCRIPTORS 32
#define SECRETS_MAX 256
#define MESSAGE_ARGV_MAX 400

struct recorder {
    const char *account;
    uid_t uid;
    gid_t gid;
    size_t joins_max, n_joins;
    bool base_ended;
    char *host_pids; /* the name of this process's PID namespace */
    struct notify notify;
};

/* One seccomp filter, shared by a joined process and all that it starts. */
struct join {
    struct recorder *recorder;
    int connection; /* until the handover */
    sd_event_source *source;
    struct notify_listener listener; /* its descriptor is the handover's */
    struct wire_message context, handover;
    bool has_context;
    struct wire_message secrets;
    size_t n_secrets;
};

/* A service that closes its session after the base's end still has programs to run. */
static void exit_when_done(const struct recorder *recorder)
{
    if (recorder->base_ended && recorder->n_joins == 0)
        _exit(EXIT_SUCCESS);
}

static void join_free(struct join *join)
{
    join->recorder->n_joins--;
    exit_when_done(join->recorder);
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

static int redact(char **text, const char *const *secrets)
{
    char *redacted = *text ? invocation_redact(*text, secrets) : NULL;

    if (*text && !redacted)
        return -ENOMEM;
    free(*text);
    *text = redacted;
    return 0;
}

/* Before quoting, which could split a secret. */
static int redact_call(const struct join *join, struct exec_call *call)
{
    CLEANUP(freep) const char **secrets = wire_get_all(&join->secrets, RECORDER_SECRET);
    int result = secrets ? redact(&call->program, secrets) : -ENOMEM;

    for (char **argument = call->arguments; result == 0 && *argument; argument++)
        result = redact(argument, secrets);
    return result < 0 ? result : redact(&call->directory, secrets);
}

static int write_record(const struct join *join, const struct exec_call *call)
{
    CLEANUP(freep) char *line = invocation_quote((const char *const *)call->arguments);
    char pid[16], parent[16], omitted[24];

    if (!line)
        return -ENOMEM;
    snprintf(pid, sizeof(pid), "%d", call->process);
    snprintf(parent, sizeof(parent), "%d", call->parent);
    snprintf(omitted, sizeof(omitted), "%zu", call->n_omitted);
    return audit_record(AUDIT_EXEC,
                        AUDIT_FIELDS({"ACCOUNT", join->recorder->account},
                                     {"SESSION", wire_get(&join->context, RECORDER_SESSION)},
                                     {"POLICY", wire_get(&join->context, RECORDER_POLICY)},
                                     {"EXE", call->program}, {"ARGV", line},
                                     {"CWD", call->directory}, {"PID", pid}, {"PPID", parent},
                                     {"ARGV_OMITTED", call->n_omitted ? omitted : NULL}),
                        "%s: started %s: %.*s%s", join->recorder->account, call->program,
                        MESSAGE_ARGV_MAX, line, strlen(line) > MESSAGE_ARGV_MAX ? "..." : "");
}

/* Gives the error with which the call is to fail, or 0 once it is on record. */
static int record(struct join *join, const struct seccomp_notif *notice)
{
    CLEANUP(exec_clear) struct exec_call call = {0};
    int result = exec_read(notice, join->recorder->uid, join->recorder->gid, &call);

    /* A service can hand denied variables to the shell, which is where they are removed. */
    if (result == 0 && designation_is_paddock_shell(call.program) &&
        process_is_fresh_from_service(call.process))
        result = exec_each_variable(&call, learn_secret, join);
    if (result < 0 || (result = redact_call(join, &call)) < 0)
        return result;
    /* If the caller has died, its process id may be another's by now. */
    if (ioctl(join->listener.fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &notice->id) < 0)
        return -ESRCH;
    return write_record(join, &call) < 0 ? -EIO : 0;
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
           is_in_namespace(pid, "ns/pid", join->recorder->host_pids);
}

static int on_item(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct seccomp_notif_resp answer = {0};
    struct notify_item item;

    if (read(fd, &item, sizeof(item)) != sizeof(item))
        return 0;
    if (item.ended) {
        join_free(item.listener->owner);
        return 0;
    }
    answer.id = item.notice.id;
    if (!is_on_the_host(item.listener->owner, (pid_t)item.notice.pid))
        answer.error = record(item.listener->owner, &item.notice);
    answer.flags = answer.error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    ioctl(item.listener->fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    return 0;
}

static int receive(struct join *join, int fd)
{
    int result = join->has_context ? 0 : wire_receive(fd, &join->context, WIRE_LENGTH_MAX);

    if (result < 0)
        return result;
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
        result = notify_add(&join->recorder->notify, &join->listener);
    }
    if (result < 0 && result != -EAGAIN)
        join_free(join);
    return 0;
}

static int on_connection(sd_event_source *source, int listening, uint32_t events, void *data)
{
    CLEANUP(closep) int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct recorder *recorder = data;
    struct join *join =
        fd >= 0 && recorder->n_joins < recorder->joins_max ? calloc(1, sizeof(*join)) : NULL;

    if (!join)
        return 0;
    join->recorder = recorder;
    recorder->n_joins++;
    join->connection = take_fd(&fd);
    if (sd_event_add_io(sd_event_source_get_event(source), &join->source, join->connection, EPOLLIN,
                        on_message, join) < 0)
        join_free(join);
    return 0;
}

static int on_base_end(sd_event_source *source, int base, uint32_t events, void *data)
{
    struct recorder *recorder = data;
    struct sockaddr_un address = {0};
    socklen_t size = sizeof(address);

    if (getsockname(RECORDER_SOCKET_FD, (struct sockaddr *)&address, &size) == 0)
        unlink(address.sun_path);
    recorder->base_ended = true;
    exit_when_done(recorder);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

int main(int argc, char **argv)
{
    struct recorder recorder;
    struct rlimit files;
    sd_event *event;

    if (argc != 4 || getrlimit(RLIMIT_NOFILE, &files) < 0) {
        fputs("paddock: " RECORDER_NAME " is started by paddockd, and not by hand\n", stderr);
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    files.rlim_cur = files.rlim_max;
    recorder = (struct recorder){argv[1], strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10),
                                 files.rlim_max - SPARE_DESCRIPTORS};
    recorder.host_pids = proc_link(getpid(), "ns/pid");
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || sd_event_default(&event) < 0 ||
        confinement_limit_recorder() < 0 || notify_start(&recorder.notify) < 0 ||
        confinement_filter_recorder(recorder.uid, recorder.gid) < 0 ||
        sd_event_add_io(event, NULL, recorder.notify.items[0], EPOLLIN, on_item, NULL) < 0 ||
        sd_event_add_io(event, NULL, RECORDER_SOCKET_FD, EPOLLIN, on_connection, &recorder) < 0 ||
        sd_event_add_io(event, NULL, RECORDER_BASE_FD, EPOLLIN, on_base_end, &recorder) < 0)
        return EXIT_FAILURE;
    _exit(sd_event_loop(event) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
