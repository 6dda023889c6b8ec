#include "agent/root/broker/command.h"

#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/lib/wildcard.h"
#include "agent/root/broker/approvals_waiters.h"
#include "agent/root/broker/redaction.h"
#include "agent/root/broker/running.h"
#include "agent/root/broker/session.h"
#include "agent/root/broker/variables.h"
#include "agent/root/task/life.h"

#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>

/* Its arrays point into the request. */
struct command {
    struct admission admission;
    const char **argv;
    const char **environment;
    const char **secrets;
    char *recorded; /* the command with no secret in it */
    bool excluded;
    const char **words; /* what an excluded command runs; may point into the verdict */
    char *program;
    char *shell_name;
    struct wire_message rules;
};

static void command_done(struct command *command)
{
    admission_done(&command->admission);
    free(command->argv);
    free(command->environment);
    free(command->secrets);
    free(command->recorded);
    free(command->words);
    free(command->program);
    free(command->shell_name);
    wire_clear(&command->rules);
}

static bool is_exec(const struct command *command)
{
    return command->admission.connection->input.header.type != WIRE_COMMAND;
}

/*
 * Quoting a word can split a secret, so words lose theirs first. With no tag of masks, all stays.
 * The session's masks can only blank, and start at the second word.
 */
static char *describe(const struct command *command, const char *const *words, bool is_argv,
                      char tag)
{
    CLEANUP(list_clear) struct list redacted = {0};
    const struct wire_message *verdict = command->admission.verdict;
    const char *mask = NULL;

    for (; *words; words++) {
        list_take(&redacted,
                  tag ? invocation_redact(*words, command->secrets, mask) : copy_text(*words));
        mask = mask || redacted.count == 1 ? wire_next(verdict, tag, mask) : NULL;
    }
    words = (const char *const *)redacted.items;
    return is_argv ? invocation_quote(words) : invocation_describe(words);
}

static int judge(struct command *command)
{
    struct admission *admission = &command->admission;
    struct connection *connection = admission->connection;
    int result;

    command->argv = wire_get_all(&connection->input, WIRE_ARGUMENT);
    command->environment = wire_get_all(&connection->input, WIRE_VARIABLE);
    if (!command->argv[0])
        return text_fail(&admission->error, -EINVAL, "no command was given");
    if (!*connection->id) {
        running_find_session(connection);
        if (connection->peer.uid != 0 && sd_booted() > 0)
            sd_pid_get_unit(connection->peer.pid, &connection->unit);
        if ((result = admission_new_id(admission, connection->id)) < 0)
            return result;
        connection->is_probe = command->argv[1] && command->argv[2] &&
                               strstr(command->argv[2], PROBE_MARK) &&
                               connection_is_from_doctor(connection);
    }
    result = admission_judge(admission, 0);
    if (result == -EINPROGRESS || (result < 0 && !*connection->digest))
        return result;
    command->secrets = must(
        redaction_secrets(connection, admission->flags, admission->inside, command->environment));
    admission->subject = command->recorded =
        describe(command, command->argv, is_exec(command), FIELD_MASK);
    if (admission->error) { /* It may quote the command. */
        CLEANUP(wipep) char *whole = admission->error;

        admission->error = invocation_redact(whole, command->secrets, NULL);
    }
    return result;
}

/* An approver sees all that will run. */
static int require_approval(struct command *command, enum approval_kind kind)
{
    CLEANUP(freep)
    char *whole = command->words ? describe(command, command->words, true, 0)
                                 : describe(command, command->argv, is_exec(command), 0);
    const struct wire_message *verdict = command->admission.verdict;
    const char *inner = wire_get(verdict, FIELD_INNER);

    if (inner && (inner = wire_next(verdict, FIELD_INNER, inner)))
        command->admission.inner = invocation_redact(inner, command->secrets, NULL);
    return approvals_require(&command->admission, kind, whole);
}

static bool is_listed(const struct command *command, char tag)
{
    CLEANUP(freep) char *text = invocation_quote(command->words);

    WIRE_EACH (pattern, &command->admission.connection->broker->policy.lists, tag)
        if (tag == POLICY_EXCLUDED_COMMAND
                ? command_is_excluded(pattern, (char *const *)command->words)
                : command_matches(pattern, text))
            return true;
    return false;
}

/* Root reads no shell syntax, so it holds the session's words against the policy, and runs those.
 */
static int check_exclusion(struct command *command)
{
    struct admission *admission = &command->admission;
    const struct connection *connection = admission->connection;

    command->words =
        wire_get_all(is_exec(command) ? &connection->input : admission->verdict, WIRE_ARGUMENT);
    if (!command->words[0] || is_listed(command, POLICY_DENIED_COMMAND) ||
        !((connection->broker->policy.flags & CEILING_ANY_COMMAND) ||
          is_listed(command, POLICY_EXCLUDED_COMMAND)))
        return text_fail(&admission->error, -EPERM,
                         "the managed policy does not let this command run outside the sandbox");
    if (is_listed(command, POLICY_ASKED_COMMAND))
        admission->flags |= START_ASK;
    return 0;
}

static int apply_rules(struct command *command)
{
    struct admission *admission = &command->admission;
    const struct connection *connection = admission->connection;
    const char *exclusion = wire_get(admission->verdict, FIELD_EXCLUDED);
    int result;

    if (is_exec(command) && wire_get(&connection->input, WIRE_UNSANDBOXED)) {
        if (!(connection->broker->policy.flags & CEILING_UNSANDBOXED))
            return text_fail(&admission->error, -EPERM, UNSANDBOXED_REFUSAL);
        exclusion = "approved to run outside";
        admission->flags |= START_ASK;
    } else if (exclusion && (result = check_exclusion(command)) < 0) {
        return result;
    }
    if (exclusion && connection->broker->task)
        return text_fail(&admission->error, -EPERM,
                         "no command of a task runs outside it, and this one is %s", exclusion);
    command->excluded = exclusion != NULL;
    admission->unconfined = copy_text(exclusion);
    return admission->flags & START_ASK
               ? require_approval(command, exclusion ? APPROVAL_UNSANDBOXED : APPROVAL_COMMAND)
               : 0;
}

static int choose_shell(struct command *command)
{
    const char *shell =
        wire_get(&command->admission.connection->broker->policy.terms, POLICY_SHELL);
    char **error = &command->admission.error;
    struct stat real, own;

    if (stat(shell, &real) < 0)
        return text_fail(error, -errno,
                         "cannot use the shell %s: %m; correct \"shell\" in the policy", shell);
    if (stat(PADDOCK_SHELL, &own) == 0 && own.st_dev == real.st_dev && own.st_ino == real.st_ino)
        return text_fail(error, -ELOOP,
                         "\"shell\" in the policy names paddock-sh; name a real shell");
    command->program = copy_text(shell);
    command->shell_name = text_format("%s%s", *command->argv[0] == '-' ? "-" : "", basename(shell));
    command->argv[0] = command->shell_name;
    return 0;
}

/* An excluded command takes nothing from the caller but its words. */
static void prepare_excluded(struct command *command)
{
    variables_add_fresh(&command->rules, command->admission.connection->broker->account,
                        command->environment);
    command->environment[0] = NULL;
}

static int prepare(struct command *command)
{
    struct admission *admission = &command->admission;
    struct connection *connection = admission->connection;
    int result = is_exec(command) ? 0 : choose_shell(command);

    if (result < 0 || (result = admission_place(admission, NULL)) < 0)
        return result;
    variables_add_planned(&command->rules, connection, admission->flags, !admission->unconfined,
                          command->environment);
    if (connection->moved)
        environment_set(&command->rules, "PWD", connection->directory);
    if (wire_get(admission->verdict, WIRE_TEXT))
        connection_notice(connection, wire_get(admission->verdict, WIRE_TEXT), 0);
    connection->view = admission->unconfined ? 0 : admission->view->id;
    return 0;
}

/* A monitor would take the command out of the sandbox that the account has made for it. */
static bool is_nested(const struct connection *caller)
{
    struct stat theirs, ours;

    return fstatat(caller->process, "ns/user", &theirs, 0) == 0 &&
           stat("/proc/self/ns/user", &ours) == 0 && theirs.st_ino != ours.st_ino;
}

static bool runs_here(const struct command *command)
{
    const struct admission *admission = &command->admission;

    if (admission->unconfined)
        return !command->excluded && !admission->inside;
    return admission->inside &&
           (admission->caller_view == admission->view->id || is_nested(admission->connection));
}

/* What a service or `paddock task run` starts has had no login. */
static int open_session(struct command *command)
{
    struct admission *admission = &command->admission;
    struct connection *connection = admission->connection;
    const char *type = connection->unit ? strrchr(connection->unit, '.') : NULL;

    if (!type || !streq(type, ".service"))
        free(take_ptr(&connection->unit));
    if (admission->inside || *connection->session || (!connection->unit && !connection->origin))
        return 0;
    if (connection->origin && is_nested(connection))
        return text_fail(&admission->error, -EPERM, "a task would lead out of this nested sandbox");
    if (connection->origin) {
        connection->login_user = account_person(connection->origin);
        task_note_start(connection);
    }
    return session_open(admission, connection->origin ? "task" : "systemd");
}

static int record_start(struct command *command)
{
    struct admission *admission = &command->admission;
    struct connection *connection = admission->connection;
    CLEANUP(freep)
    char *argv =
        command->words ? describe(command, command->words, true, FIELD_EXCLUDED_MASK) : NULL;

    if (command->rules.error < 0)
        return command->rules.error;
    connection->command = copy_text(command->recorded);
    return connection_check_record(running_record_start(connection, admission->unconfined, argv),
                                   &admission->error);
}

static void run_here(struct command *command)
{
    struct connection *connection = command->admission.connection;

    command->rules.header.type = WIRE_RUN_HERE;
    wire_add(&command->rules, WIRE_PROGRAM, command->program);
    wire_add(&command->rules, WIRE_ARGUMENT, command->shell_name);
    wire_add(&command->rules, WIRE_DIRECTORY, connection->moved ? connection->directory : NULL);
    running_here(connection, &command->rules);
}

static void run_for_you(struct command *command)
{
    CLEANUP(freep)
    const char **environment = environment_apply(&command->rules, command->environment);

    running_for_you(command->admission.connection,
                    &(struct launch){
                        .join = command->admission.unconfined ? NULL : &command->rules,
                        .program = command->program,
                        .argv = command->words ? command->words : command->argv,
                        .environment = environment,
                    },
                    command->admission.inside);
}

/* From here on the held process counts as the caller. Only a rule makes it wait. */
void command_handle_call(struct connection *connection)
{
    CLEANUP(command_done) struct command command = {.admission = {connection, command_handle_call}};
    pid_t pid = connection->peer.pid = wire_number(wire_get(&connection->input, WIRE_NUMBER));
    int result = judge(&command);

    if (result == 0 && (wire_get_bits(command.admission.verdict, FIELD_FLAGS) & START_ASK) &&
        !connection_above(connection->broker, pid, true))
        result = require_approval(&command, APPROVAL_COMMAND);
    if (result == 0) {
        connection->on_close = connection->covers ? connection_stay : NULL;
        connection_answer(connection, &WIRE_MESSAGE(WIRE_DONE));
    } else if (result != -EINPROGRESS) {
        admission_refuse(&command.admission);
    }
}

void command_handle(struct connection *connection)
{
    CLEANUP(command_done)
    struct command command = {.admission = {connection, command_handle},
                              .rules = WIRE_MESSAGE(WIRE_JOIN)};
    struct admission *admission = &command.admission;
    int result = judge(&command);

    if (result == 0 && !(connection->verdict.asked & START_ALLOWED))
        result = apply_rules(&command);
    if (result == 0 && command.excluded)
        prepare_excluded(&command);
    else if (result == 0)
        result = prepare(&command);
    if (result == 0)
        result = open_session(&command);
    if (result == 0 && !admission->unconfined && !runs_here(&command))
        result = admission_join(admission, command.secrets, 0, &command.rules);
    if (result == 0)
        result = record_start(&command);

    if (result == 0 && runs_here(&command))
        run_here(&command);
    else if (result == 0)
        run_for_you(&command);
    else if (result != -EINPROGRESS)
        admission_refuse(admission);
}
