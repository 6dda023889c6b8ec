#include "agent/root/broker/variables.h"

#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"
#include "agent/lib/task_protocol.h"
#include "agent/root/base/surroundings.h"

#define FIXED_PATH "/usr/local/bin:/usr/bin:/bin"

static bool is_named(const struct broker *broker, char tag, const char *entry)
{
    WIRE_EACH (name, &broker->policy.terms, tag)
        if (environment_value(entry, name))
            return true;
    return false;
}

bool variables_is_denied(const struct broker *broker, const char *entry)
{
    return is_named(broker, POLICY_DENIED, entry) ||
           ((broker->policy.flags & CEILING_SCRUB) && is_named(broker, POLICY_SCRUBBED, entry));
}

/*
 * The programs that a PAM service runs as root get the session's environment. So it takes only the
 * policy's own assignments, one of those before the value that was there, and placeholders.
 */
static bool session_may_get(const struct broker *broker, const char *entry,
                            const char *const *caller)
{
    const char *value = strchr(entry, '='), *old = environment_get(caller, entry);

    WIRE_EACH (known, &broker->policy.terms, WIRE_VARIABLE) {
        const char *rest = starts_with(entry, known) ? entry + strlen(known) : NULL;

        if (rest && (!*rest || (old && *rest == ' ' && streq(rest + 1, old))))
            return true;
    }
    return is_named(broker, POLICY_MASKED, entry) ||
           ((broker->policy.flags & CEILING_ANY_VARIABLE) && value && old &&
            strlen(value + 1) <= strlen(old));
}

void variables_add_planned(struct wire_message *rules, const struct connection *connection,
                           unsigned flags, bool is_confined, const char *const *caller)
{
    const struct broker *broker = connection->broker;
    const struct wire_message *verdict = &connection->verdict.message,
                              *terms = &broker->policy.terms;
    bool is_session = connection->peer.uid == 0;

    WIRE_EACH (name, terms, POLICY_DENIED)
        wire_add(rules, WIRE_UNSET, name);
    WIRE_EACH (name, terms, POLICY_MASKED)
        wire_add(rules, WIRE_UNSET, name);
    WIRE_EACH (name, terms, POLICY_SCRUBBED)
        wire_add(rules, WIRE_UNSET, flags & START_SCRUB ? name : NULL);
    wire_copy(rules, verdict, WIRE_UNSET);
    environment_set(rules, "PADDOCK_CONFINED", is_confined ? "yes" : "no");
    environment_set(rules, SANDBOX_SHELL_VARIABLE, wire_get(terms, POLICY_SHELL));
    if (broker->task)
        environment_set(rules, SANDBOX_TASK_VARIABLE, broker->task->name);
    if (is_confined)
        surroundings_add_variables(rules, broker->uid, caller);
    else if (wire_get(verdict, FIELD_VIEW)) /* Its variables are for the inside. */
        return;
    WIRE_EACH (entry, verdict, WIRE_VARIABLE)
        if (!is_session || session_may_get(broker, entry, caller))
            wire_add(rules, WIRE_VARIABLE, entry);
}

/* A terminal's name is looked up as a file, so only a plain one passes. */
static bool is_terminal_name(const char *name)
{
    return name && *name && name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-+.")] == '\0';
}

void variables_add_fresh(struct wire_message *rules, const struct account *account,
                         const char *const *caller)
{
    const char *terminal = environment_get(caller, "TERM");

    environment_set(rules, "HOME", account->entry.pw_dir);
    environment_set(rules, "USER", account->entry.pw_name);
    environment_set(rules, "LOGNAME", account->entry.pw_name);
    environment_set(rules, "SHELL", account->entry.pw_shell);
    environment_set(rules, "PATH", FIXED_PATH);
    environment_set(rules, "LANG", "C.UTF-8");
    environment_set(rules, "PADDOCK_CONFINED", "no");
    if (is_terminal_name(terminal))
        environment_set(rules, "TERM", terminal);
}

/* A name that no shell can have is in no job either, and would end the shell. */
static void write_rule(FILE *out, const char *command, const char *rule)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    CLEANUP(freep) char *line = invocation_quote((const char *[]){command, rule, NULL});

    if (strspn(rule, letters) == strcspn(rule, "=") && !strchr("=0123456789", *rule))
        fprintf(out, "%s; ", line);
}

/*
 * A job first sets the variables that at saved, and then changes its directory. So the rules go
 * into a function that takes the place of that cd.
 */
void variables_add_job_prefix(struct wire_message *answer)
{
    CLEANUP(freep) char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));

    fputs("cd() { unset -f cd; ", out);
    WIRE_EACH (name, answer, WIRE_UNSET)
        write_rule(out, "unset", name);
    WIRE_EACH (entry, answer, WIRE_VARIABLE)
        write_rule(out, "export", entry);
    fputs("cd \"$@\"; }\n", out);
    wire_add(answer, WIRE_TEXT, must(fclose(out) == 0 ? text : NULL));
}
