#include "agent/cli/run/run.h"

#include "agent/cli/run/builder.h"
#include "agent/cli/run/entry.h"
#include "agent/lib/environment.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/base/surroundings.h"
#include "agent/root/network/control.h"
#include "agent/session/assignments.h"
#include "agent/session/denials.h"
#include "agent/session/link.h"
#include "agent/session/masking/masking.h"
#include "agent/session/proxy_config.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static const int relayed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

struct supervisor {
    const struct run *run;
    sd_event *event;
    int channel;
    pid_t builder, command;
    struct wire_message base, join;
    struct egress *egress;
    struct proxy_config *proxy;
    struct entry entry;
};

static void supervisor_done(struct supervisor *supervisor)
{
    /* The builder does this too, unless it is the builder that has died. */
    if (supervisor->base.n_fds > BUILDER_PIDFD)
        syscall(SYS_pidfd_send_signal, supervisor->base.fds[BUILDER_PIDFD], SIGKILL, NULL, 0);
    if (supervisor->command > 0)
        waitpid(supervisor->command, NULL, 0);
    proxy_config_free(supervisor->proxy);
    egress_close(supervisor->egress);
    sd_event_unref(supervisor->event);
    closep(&supervisor->channel);
    if (supervisor->builder > 0)
        waitpid(supervisor->builder, NULL, 0);
    wire_clear(&supervisor->base);
    wire_clear(&supervisor->join);
}

/* A pipe must end when the command closes it. */
static void let_go_of_stdio(void)
{
    CLEANUP(closep) int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
}

static int check_stdio(char **error)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat status = {0};

        /* A closed one would be given to the next file that is opened. */
        if (fstat(fd, &status) < 0 && open("/dev/null", O_RDWR) < 0)
            return text_fail(error, -errno, "cannot open /dev/null: %m");
        if (S_ISDIR(status.st_mode))
            return text_fail(error, -EISDIR,
                             "descriptor %d is a directory, which would lead out of the sandbox; "
                             "redirect it elsewhere",
                             fd);
    }
    return 0;
}

static int start_builder(struct supervisor *supervisor, char **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return text_fail(error, -errno, "cannot start building the sandbox: %m");
    supervisor->channel = pair[0];
    supervisor->builder = fork();
    if (supervisor->builder == 0) {
        let_go_of_stdio();
        builder_main(supervisor->run, pair[1]);
    }
    closep(&pair[1]);
    if (supervisor->builder < 0)
        return text_fail(error, -errno, "cannot start building the sandbox: %m");
    return 0;
}

static int answer_mask(struct supervisor *supervisor, const struct wire_message *question)
{
    const char *pattern = wire_get(question, WIRE_ARGUMENT);
    const char *path = wire_next(question, WIRE_ARGUMENT, pattern);
    const char *content = wire_next(question, WIRE_ARGUMENT, path);

    return wire_send_text(
        supervisor->channel, WIRE_DONE,
        masking_mask_file(supervisor->proxy, supervisor->run->settings, pattern, path, content));
}

/* Takes the builder's next message, and answers it if it is a question. */
static int hear_builder(struct supervisor *supervisor, struct wire_message *message, char **error)
{
    int result = wire_receive(supervisor->channel, message, WIRE_LENGTH_MAX);

    if (result == 0 && message->header.type == BUILDER_MASK)
        result = answer_mask(supervisor, message);
    if (result < 0)
        return text_fail(error, result, "lost the process that looks after the sandbox: %m");
    if (message->header.type == WIRE_REFUSED)
        return text_fail(error, -EPERM, "%s", wire_get(message, WIRE_TEXT));
    return 0;
}

static int serve(void *egress, struct wire_message *request, struct wire_message *answer,
                 char **error)
{
    return egress_serve(egress, request, answer, error);
}

static int open_network(struct supervisor *supervisor, char **error)
{
    const struct run *run = supervisor->run;
    const int *fds = supervisor->base.fds;
    const struct egress_options options = {run->account->name, run->account->uid,
                                           fds[BUILDER_NETWORK], -1, fds[BUILDER_FILES]};
    int result = sd_event_new(&supervisor->event);

    if (result < 0)
        return text_fail(error, result, "cannot open the sandbox's network: %m");
    if ((result = egress_open(supervisor->event, &options, &supervisor->egress, error)) < 0)
        return result;
    link_set(serve, supervisor->egress, false);
    supervisor->proxy = proxy_config_new(run->account->name, false);
    return proxy_config_set(supervisor->proxy, &run->settings, 1, error);
}

/* If the builder has given up, its own message says why. */
static void tell_of_trust(const struct supervisor *supervisor)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(BUILDER_TRUST);

    wire_add_bits(&message, WIRE_NUMBER, supervisor->proxy->trust_is_current);
    if (wire_send(supervisor->channel, &message) < 0)
        shutdown(supervisor->channel, SHUT_WR);
}

static int build(struct supervisor *supervisor, char **error)
{
    int result = start_builder(supervisor, error);

    if (result == 0 && (result = hear_builder(supervisor, &supervisor->base, error)) == 0)
        result = open_network(supervisor, error);
    if (result == 0)
        tell_of_trust(supervisor);
    while (result == 0 && supervisor->join.header.type != WIRE_JOIN) {
        wire_clear(&supervisor->join);
        result = hear_builder(supervisor, &supervisor->join, error);
    }
    return result;
}

static int start_command(struct supervisor *supervisor, char **error)
{
    CLEANUP(wire_clear) struct wire_message rules = {0};
    CLEANUP(freep) const char **environment = NULL;
    struct entry *entry = &supervisor->entry;
    const struct run *run = supervisor->run;
    int result;

    masking_remove_variables(run->settings, &rules);
    surroundings_add_variables(&rules, run->account->uid, (const char *const *)environ);
    assignments_add(run->settings, run->account, &rules);
    environment_set(&rules, "PADDOCK_CONFINED", "yes");
    environment_set(&rules, "PWD", run->directory);
    result = masking_add_variables(supervisor->proxy, (const char *const *)environ, &rules, error);
    if (result < 0)
        return result;
    environment = environment_apply(&rules, (const char *const *)environ);
    if (!environment || rules.error < 0)
        return text_fail(error, -ENOMEM, "out of memory");
    entry->run = run;
    entry->user_namespace = supervisor->base.fds[BUILDER_USER_NAMESPACE];
    entry->join = &supervisor->join;
    entry->environment = environment;
    entry->on_terminal = isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO);
    result = supervisor->command = entry_start(entry);
    if (result < 0)
        return text_fail(error, result, "cannot enter the sandbox: %m");
    let_go_of_stdio();
    return 0;
}

/* A terminal sends its signals to the whole process group, so the command has those already. */
static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *userdata)
{
    struct supervisor *supervisor = userdata;
    int status;

    if (supervisor->command <= 0)
        return 0;
    if (signal->ssi_signo != SIGCHLD) {
        if (!supervisor->entry.on_terminal)
            kill(getpgid(supervisor->command) == supervisor->command ? -supervisor->command
                                                                     : supervisor->command,
                 (int)signal->ssi_signo);
        else if (signal->ssi_code != SI_KERNEL || signal->ssi_signo == SIGHUP)
            kill(supervisor->command, (int)signal->ssi_signo);
        return 0;
    }
    if (waitpid(supervisor->command, &status, WNOHANG) <= 0)
        return 0;
    supervisor->command = 0;
    return sd_event_exit(supervisor->event, process_exit_code(status));
}

/* Without the builder the rules would stop holding, so the command ends with it. */
static int on_builder(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    CLEANUP(freep) char *error = NULL;
    struct supervisor *supervisor = userdata;
    int result = hear_builder(supervisor, &message, &error);

    return result < 0 ? sd_event_exit(supervisor->event, result) : 0;
}

static int await_command(struct supervisor *supervisor, char **error)
{
    sd_event *event = supervisor->event;
    int result = sd_event_add_signal(event, NULL, SIGCHLD, on_signal, supervisor);

    for (size_t i = 0; i < COUNT(relayed) && result >= 0; i++)
        result = sd_event_add_signal(event, NULL, relayed[i], on_signal, supervisor);
    if (result >= 0)
        result = sd_event_add_io(event, NULL, supervisor->channel, EPOLLIN, on_builder, supervisor);
    if (result >= 0)
        result = sd_event_loop(event);
    if (result < 0)
        return text_fail(error, result, "the sandbox was ended, as it cannot be looked after: %m");
    return result;
}

static void block_signals(sigset_t *before)
{
    sigset_t blocked;

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    for (size_t i = 0; i < COUNT(relayed); i++)
        sigaddset(&blocked, relayed[i]);
    sigprocmask(SIG_BLOCK, &blocked, before);
}

static void tell_of_denials(const struct run *run)
{
    CLEANUP(freep) char *note = denials_note(0, run->settings, run->argv[0], false), *shown = NULL;

    if (note)
        fprintf(stderr, "paddock: %s\n", shown = text_escape(note));
}

int run_sandboxed(const struct run *run, char **error)
{
    CLEANUP(supervisor_done) struct supervisor supervisor = {run, .channel = -1};
    int result = check_stdio(error);

    if (result < 0 || (result = build(&supervisor, error)) < 0)
        return result;
    block_signals(&supervisor.entry.signal_mask);
    if ((result = start_command(&supervisor, error)) < 0)
        return result;
    result = await_command(&supervisor, error);
    if (result > 0)
        tell_of_denials(run);
    return result;
}
