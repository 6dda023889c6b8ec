/* The verdict on a command or a session: its settings, whether it runs, in which view, and with
 * what variables. */
#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"
#include "agent/lib/redact/redact.h"
#include "agent/lib/text.h"
#include "agent/session/assignments.h"
#include "agent/session/callers.h"
#include "agent/session/files/expand.h"
#include "agent/session/link.h"
#include "agent/session/masking/masking.h"
#include "agent/session/planner.h"
#include "agent/session/program_rules.h"
#include "agent/session/reports.h"
#include "managed/command.h"

/* Set for a command whose terminal was told of ignored settings, so that its shells stay quiet. */
#define TOLD_VARIABLE "PADDOCK_IGNORED_SHOWN"

/* Its arrays point into the job. */
struct start {
    struct planner *planner;
    const struct wire_message *job;
    struct wire_message *verdict;
    enum wire_type type;
    unsigned flags; /* the job's, and then the verdict's too */
    const char **argv, **environment;
    bool is_command, scrub, outside;
    struct settings *settings;
};

static void start_done(struct start *start)
{
    free(start->argv);
    free(start->environment);
    settings_unref(start->settings);
}

static int get_settings(struct start *start, const char *directory, char **error)
{
    settings_unref(take_ptr(&start->settings));
    return reports_settings(start->planner->cache, directory, start->scrub, &start->settings,
                            error);
}

/* The caller frees it. */
static char *command_text(const struct start *start)
{
    const char *script = start->type == WIRE_COMMAND ? invocation_script(start->argv) : NULL;

    return must(script ? strdup(script) : invocation_quote(start->argv));
}

static bool is_other_than_cd(const struct command_part *part, void *unused)
{
    return !command_matches("cd *", part->words) && !streq(part->words, "pwd");
}

/*
 * A project's denies are guard rails, which a command that starts elsewhere does not have either.
 * An agent's shell starts where its last command ended, so it must be able to go there.
 */
static int leave_broken_project(struct start *start, char **error)
{
    CLEANUP(freep) char *fault = take_ptr(error), *text = command_text(start);
    CLEANUP(freep) char *inner = command_unwrap(text);
    int result = get_settings(start, NULL, error);

    if (result < 0)
        return result;
    if (!command_matches("cd *", inner) || command_visit(inner, is_other_than_cd, NULL))
        return text_fail(error, -EINVAL, "%s; only \"cd\" by itself runs here until that is mended",
                         fault);
    wire_add_format(start->verdict, WIRE_TEXT, "%s; this command runs without the project's rules",
                    fault);
    return link_record(
        AUDIT_SETTING_IGNORED,
        AUDIT_FIELDS({"POLICY", settings_digest(start->settings)}, {"REASON", fault}), error,
        ": a cd ran without its project's settings: %.300s", fault);
}

/* What scp, sftp, rsync and git start on the far side. The paths that they are given start at home.
 */
static bool is_copier(const struct start *start)
{
    static const char *const patterns[] = {"scp *",
                                           "rsync --server *",
                                           "sftp-server *",
                                           "git-receive-pack *",
                                           "git-upload-pack *",
                                           "git-upload-archive *",
                                           "git-lfs-transfer *"};
    const char *script = start->type == WIRE_COMMAND ? invocation_script(start->argv) : NULL;
    const char *slash = script ? memrchr(script, '/', strcspn(script, " ")) : NULL;

    for (size_t i = 0; script && i < COUNT(patterns); i++)
        if (command_matches(patterns[i], slash ? slash + 1 : script))
            return i > 0 || strstr(script, " -t ") || strstr(script, " -f ");
    return false;
}

static int find_settings(struct start *start, char **error)
{
    CLEANUP(freep) char *workspace = NULL;
    int result;

    if (start->flags & START_MAY_MOVE) {
        if ((result = get_settings(start, NULL, error)) < 0)
            return result;
        workspace = expand_first_workspace(start->settings);
        wire_add(start->verdict, WIRE_DIRECTORY, is_copier(start) ? NULL : workspace);
    }
    result =
        get_settings(start, workspace ? workspace : wire_get(start->job, WIRE_DIRECTORY), error);
    /* A broken file in the first workspace refuses commands there, and not the whole login. */
    if (result < 0 && !start->is_command && wire_get(start->job, WIRE_FROM_HOME)) {
        free(take_ptr(error));
        result = get_settings(start, NULL, error);
    }
    return result < 0 && start->is_command && *error ? leave_broken_project(start, error) : result;
}

static void add_inner(const struct start *start, const char *text)
{
    CLEANUP(wipep) char *inner = program_rules_inner(start->settings, text);
    CLEANUP(freep) char *recorded = inner ? redact_script(inner) : NULL;

    wire_add(start->verdict, FIELD_INNER, inner);
    wire_add(start->verdict, FIELD_INNER, recorded);
}

static int apply_rules(struct start *start, char **error)
{
    const struct settings *settings = start->settings;
    const char *script = start->type == WIRE_COMMAND ? invocation_script(start->argv) : NULL;
    CLEANUP(freep) char *text = command_text(start), *inner = command_unwrap(text);
    /* A rule on a shell's own name is not about the shell in which an agent runs everything. */
    const char *judged = start->type == WIRE_CALL ? inner : text;
    const struct settings_entry *rule =
        settings_match_command(settings, KEY_PERMISSIONS_DENY, judged);
    CLEANUP(freep) char **words = NULL;

    if (rule)
        return text_fail(error, -EPERM, "the command is denied by %s in %s%s%s", rule->written,
                         rule->source,
                         streq(inner, text) ? "" : "; it wraps: ", streq(inner, text) ? "" : inner);
    if (settings_match_command(settings, KEY_PERMISSIONS_ASK, judged))
        start->flags |= START_ASK;
    if (start->flags & START_ASK)
        add_inner(start, text);
    start->outside = start->type == WIRE_EXEC && wire_get(start->job, WIRE_UNSANDBOXED);
    if (start->outside)
        return settings_bool(settings, KEY_ALLOW_UNSANDBOXED_COMMANDS)
                   ? 0
                   : text_fail(error, -EPERM, UNSANDBOXED_REFUSAL);
    rule = start->type == WIRE_EXEC || script
               ? settings_match_command(settings, KEY_EXCLUDED_COMMANDS, text)
               : NULL;
    start->outside = rule && command_split(text, &words) == 0;
    if (start->outside) {
        wire_add_format(start->verdict, FIELD_EXCLUDED, "excluded by \"%s\" in %s", rule->written,
                        rule->source);
        wire_add_all(start->verdict, WIRE_ARGUMENT, script ? (const char *const *)words : NULL);
    }
    return 0;
}

static void tell_of_ignored(const struct start *start)
{
    size_t count = json_array_size(json_object_get(settings_report(start->settings), "ignored"));

    if (count == 0 || !wire_get(start->job, WIRE_TERMINAL) ||
        environment_get(start->environment, TOLD_VARIABLE))
        return;
    wire_add_format(start->verdict, WIRE_TEXT,
                    "ignored %zu setting%s; \"paddock show\" says which, and why", count,
                    count == 1 ? "" : "s");
    environment_set(start->verdict, TOLD_VARIABLE, "1");
}

/* A session that brings a terminal has a view to itself, in which that has its name. */
static int place(struct start *start, char **error)
{
    struct sandbox_plan *sandbox = start->planner->sandbox;
    CLEANUP(freep) char *notice = NULL;
    ino_t view = 0;
    int result;

    sandbox->preparing = start->settings;
    result = views_get(sandbox->views, start->settings,
                       !start->is_command && wire_get(start->job, WIRE_TERMINAL), &view, error);
    sandbox->preparing = NULL;
    if (result < 0 || (result = planner_add_project(start->planner, view, start->scrub,
                                                    start->settings, error)) < 0)
        return result;
    if (start->is_command && (notice = views_notice(sandbox->views, view)))
        wire_add(start->verdict, WIRE_TEXT, notice);
    wire_add_bits(start->verdict, FIELD_VIEW, view);
    assignments_add(start->settings, &start->planner->account, start->verdict);
    result = masking_add_variables(sandbox->proxy, start->environment, start->verdict, error);
    views_trust_proxy(sandbox->views, sandbox->proxy->trust_is_current);
    return result < 0 ? result : views_follow_trust(sandbox->views, view, error);
}

static int decide(struct start *start, char **error)
{
    const struct settings *settings = start->settings;
    int result = 0;

    wire_add(start->verdict, FIELD_DIGEST, settings_digest(settings));
    if (start->type == WIRE_CALL)
        return apply_rules(start, error);
    start->flags |=
        (settings_bool(settings, KEY_ENV_SCRUB) ? START_SCRUB : 0) |
        (settings_bool(settings, KEY_ENABLE_WEAKER_NESTED_SANDBOX) ? START_HOST_PROC : 0) |
        (settings_bool(settings, KEY_AUTO_ALLOW_BASH_IF_SANDBOXED) ? 0 : START_ASK);
    if (start->is_command && !(start->flags & START_ALLOWED))
        result = apply_rules(start, error);
    if (result < 0 ||
        (result = settings_log_add(&start->planner->log, &start->planner->account, start->settings,
                                   error)) < 0 ||
        start->outside)
        return result;
    masking_remove_variables(settings, start->verdict);
    if (start->is_command)
        tell_of_ignored(start);
    if (!(start->flags & START_READY) || !settings_bool(settings, KEY_ENABLED) ||
        (start->flags & (START_ASK | START_ALLOWED)) == START_ASK)
        return 0;
    return place(start, error);
}

static void add_masks(struct wire_message *verdict, char tag, const char *program,
                      const char *const *words)
{
    CLEANUP(list_clear) struct list masks = {0};

    redact_find(program, words, &masks);
    for (size_t i = 1; i < masks.count; i++)
        wire_add(verdict, tag, masks.items[i]);
}

/* A refusal may quote the command. */
static void mark_secrets(const struct start *start, char **error)
{
    CLEANUP(freep) const char **words = must(wire_get_all(start->verdict, WIRE_ARGUMENT));
    CLEANUP(wipep) char *whole = *error;

    /* First, as these words point into the verdict. */
    add_masks(start->verdict, FIELD_EXCLUDED_MASK, "",
              start->outside && !*words ? start->argv : words);
    add_masks(start->verdict, FIELD_MASK, start->type == WIRE_COMMAND ? "bash" : "", start->argv);
    *error = whole ? redact_script(whole) : NULL;
}

int planner_start(struct planner *planner, const struct wire_message *job,
                  struct wire_message *result, char **error)
{
    CLEANUP(start_done)
    struct start start = {planner,
                          job,
                          result,
                          wire_get_bits(job, WIRE_NUMBER),
                          wire_get_bits(job, FIELD_FLAGS),
                          wire_get_all(job, WIRE_ARGUMENT),
                          wire_get_all(job, WIRE_VARIABLE)};
    const char *scrub = environment_get(start.environment, "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB");
    int status;

    start.is_command = start.type == WIRE_COMMAND || start.type == WIRE_EXEC;
    start.scrub = start.is_command && scrub && streq(scrub, "1");
    callers_note(planner->sandbox, job, result);
    if ((status = find_settings(&start, error)) == 0)
        status = decide(&start, error);
    if (start.is_command || start.type == WIRE_CALL)
        mark_secrets(&start, error);
    wire_add_bits(result, FIELD_FLAGS, start.flags);
    return status;
}
