/* The shell's requests: decides whether, where and how a command runs, and records it. */
#include "managed/command.h"
#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/redaction.h"
#include "agent/root/broker/running.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/broker/variables.h"

/* Set for a command whose terminal was told of ignored settings, so that its shells stay quiet. */
#define TOLD_VARIABLE "PADDOCK_IGNORED_SHOWN"

/* Its arrays point into the request. */
struct command {
    struct admission admission;
    const char **argv;
    const char **environment;
    const char **secrets;
    char *text;     /* what the rules are checked on */
    char *recorded; /* the same with no secret in it */
    bool excluded;
    char **words; /* an excluded script, as an argv */
    const char *program;
    char *shell_name;
    struct wire_message rules;
};

static void command_done(struct command *command)
{
    admission_done(&command->admission);
    free(command->argv);
    free(command->environment);
    free(command->secrets);
    free(command->text);
    free(command->recorded);
    free(command->words);
    free(command->shell_name);
    wire_clear(&command->rules);
}

static bool is_exec(const struct command *command)
{
    return command->admission.connection->input.header.type == WIRE_EXEC;
}

/* Quoting a word can split a secret, so words lose theirs first. */
static char *describe(const struct command *command, const char *const *secrets)
{
    CLEANUP(wire_clear) struct wire_message redacted = {0};
    CLEANUP(freep) const char **argv = NULL;

    for (const char **word = command->argv; *word; word++) {
        CLEANUP(freep) char *clean = invocation_redact(*word, secrets);

        if (!clean)
            return NULL;
        wire_add(&redacted, WIRE_ARGUMENT, clean);
    }
    if (redacted.error < 0 || !(argv = wire_get_all(&redacted, WIRE_ARGUMENT)))
        return NULL;
    return is_exec(command) ? invocation_quote(argv) : invocation_describe(argv);
}

static int read_request(struct command *command)
{
    struct admission *admission = &command->admission;
    const struct wire_message *request = &admission->connection->input;
    const char *scrub, *script;
    int result;

    if (!(command->argv = wire_get_all(request, WIRE_ARGUMENT)) ||
        !(command->environment = wire_get_all(request, WIRE_VARIABLE)))
        return -ENOMEM;
    if (!command->argv[0])
        return text_fail(&admission->error, -EINVAL, "no command was given");
    scrub = environment_get(command->environment, "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB");
    admission->scrub = scrub && streq(scrub, "1");
    running_find_session(admission->connection);
    if ((result = admission_read(admission, false)) < 0)
        return result;

    script = is_exec(command) ? NULL : invocation_script(command->argv);
    command->secrets = redaction_secrets(admission, command->environment);
    command->text = script ? strdup(script) : invocation_quote(command->argv);
    admission->subject = command->recorded =
        command->secrets ? describe(command, command->secrets) : NULL;
    return command->text && command->recorded ? 0 : -ENOMEM;
}

/* An approver sees all that will run. */
static int require_approval(struct command *command, enum approval_kind kind)
{
    CLEANUP(freep) char *whole = describe(command, (const char *[]){NULL});

    return whole ? approvals_require(&command->admission, kind, whole) : -ENOMEM;
}

static int apply_rules(struct command *command)
{
    struct admission *admission = &command->admission;
    const struct settings *settings = admission->settings;
    const struct settings_entry *rule =
        settings_match_command(settings, KEY_PERMISSIONS_DENY, command->text);

    if (rule)
        return text_fail(&admission->error, -EPERM, "the command is denied by %s in %s",
                         rule->written, rule->source);
    if (is_exec(command) && wire_get(&admission->connection->input, WIRE_UNSANDBOXED)) {
        if (!settings_bool(settings, KEY_ALLOW_UNSANDBOXED_COMMANDS))
            return text_fail(&admission->error, -EPERM,
                             "sandbox.allowUnsandboxedCommands is false; run it in the sandbox");
        command->excluded = true;
        admission->unconfined = strdup("approved to run outside");
        return require_approval(command, APPROVAL_UNSANDBOXED);
    }
    rule = is_exec(command) || invocation_script(command->argv)
               ? settings_match_command(settings, KEY_EXCLUDED_COMMANDS, command->text)
               : NULL;
    command->excluded = rule != NULL;
    if (rule)
        admission->unconfined =
            text_format("excluded by \"%s\" in %s", rule->written, rule->source);
    if (settings_bool(settings, KEY_AUTO_ALLOW_BASH_IF_SANDBOXED) &&
        !settings_match_command(settings, KEY_PERMISSIONS_ASK, command->text))
        return 0;
    return require_approval(command, rule ? APPROVAL_UNSANDBOXED : APPROVAL_COMMAND);
}

static int choose_shell(struct command *command)
{
    const char *shell = settings_string(command->admission.settings, KEY_SHELL);
    char **error = &command->admission.error;
    struct stat real, own;

    if (stat(shell, &real) < 0)
        return text_fail(error, -errno,
                         "cannot use the shell %s: %m; correct \"shell\" in the policy", shell);
    if (stat(PADDOCK_SHELL, &own) == 0 && own.st_dev == real.st_dev && own.st_ino == real.st_ino)
        return text_fail(error, -ELOOP,
                         "\"shell\" in the policy names paddock-sh; name a real shell");
    command->program = shell;
    command->shell_name = text_format("%s%s", *command->argv[0] == '-' ? "-" : "", basename(shell));
    command->argv[0] = command->shell_name;
    return command->shell_name ? 0 : -ENOMEM;
}

static void tell_of_ignored(struct command *command)
{
    struct connection *connection = command->admission.connection;
    size_t count =
        json_array_size(json_object_get(settings_report(command->admission.settings), "ignored"));
    char notice[128];

    if (count == 0 || !wire_get(&connection->input, WIRE_TERMINAL) ||
        environment_get(command->environment, TOLD_VARIABLE))
        return;
    snprintf(notice, sizeof(notice), "ignored %zu setting%s; \"paddock show\" says which, and why",
             count, count == 1 ? "" : "s");
    connection_notice(connection, notice, 0);
    furnishings_set_variable(&command->rules, TOLD_VARIABLE, "1");
}

/* An excluded command takes nothing from the caller but its words. */
static int prepare_excluded(struct command *command)
{
    struct admission *admission = &command->admission;

    if (!admission->unconfined ||
        (!is_exec(command) && command_split(command->text, &command->words) < 0))
        return -ENOMEM;
    variables_add_fresh(&command->rules, admission->connection->broker->account,
                        command->environment);
    command->environment[0] = NULL;
    return 0;
}

static int prepare(struct command *command)
{
    struct admission *admission = &command->admission;
    struct connection *connection = admission->connection;
    int result = is_exec(command) ? 0 : choose_shell(command);

    if (result < 0 || (result = admission_place(admission)) < 0)
        return result;
    furnishings_add_variables(&command->rules, connection->broker->uid, admission->settings,
                              !admission->unconfined);
    if (connection->moved)
        furnishings_set_variable(&command->rules, "PWD", connection->directory);
    tell_of_ignored(command);
    if (admission->unconfined)
        return 0;
    result = furnishings_add_masks(&command->rules, connection->broker->sandbox->egress,
                                   command->environment, &admission->error);
    return result < 0 ? result : admission_hold_view(admission);
}

static bool runs_here(const struct command *command)
{
    const struct admission *admission = &command->admission;

    if (admission->unconfined)
        return !command->excluded && !admission->inside;
    return admission->inside && admission->caller_view == admission->view.id;
}

static int record(struct command *command)
{
    struct admission *admission = &command->admission;
    struct connection *connection = admission->connection;
    int result = command->rules.error;

    if (result < 0 || (result = admission_new_id(admission, connection->id)) < 0 ||
        (result = admission_record(admission)) < 0)
        return result;
    connection->settings = settings_ref(admission->settings);
    connection->command = strdup(command->recorded);
    if (!connection->command)
        return -ENOMEM;
    return admission_check_record(admission,
                                  running_record_start(connection, admission->unconfined));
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
                        .argv = command->words ? (const char **)command->words : command->argv,
                        .environment = environment,
                    },
                    command->admission.inside);
}

void command_handle(struct connection *connection)
{
    CLEANUP(command_done)
    struct command command = {.admission = {connection}, .rules = WIRE_MESSAGE(WIRE_JOIN)};
    struct admission *admission = &command.admission;
    int result = read_request(&command);

    if (result == 0)
        result = apply_rules(&command);
    if (result == 0)
        result = command.excluded ? prepare_excluded(&command) : prepare(&command);
    if (result == 0 && !admission->unconfined && !runs_here(&command))
        result = sandbox_join(connection->broker, admission->settings, &admission->view,
                              connection->session, command.secrets, 0, &command.rules,
                              &admission->error);
    if (result == 0)
        result = record(&command);

    if (result == 0 && runs_here(&command))
        run_here(&command);
    else if (result == 0)
        run_for_you(&command);
    else if (result != -EINPROGRESS)
        admission_refuse(admission);
}
