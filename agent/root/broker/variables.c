#include "agent/root/broker/variables.h"

#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"

#define FIXED_PATH "/usr/local/bin:/usr/bin:/bin"

/* A terminal's name is looked up as a file, so only a plain one passes. */
static bool is_terminal_name(const char *name)
{
    return name && *name && name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-+.")] == '\0';
}

void variables_add_fresh(struct wire_message *rules, const struct account *account,
                         const char *const *caller)
{
    const char *terminal = environment_get(caller, "TERM");

    furnishings_set_variable(rules, "HOME", account->entry.pw_dir);
    furnishings_set_variable(rules, "USER", account->entry.pw_name);
    furnishings_set_variable(rules, "LOGNAME", account->entry.pw_name);
    furnishings_set_variable(rules, "SHELL", account->entry.pw_shell);
    furnishings_set_variable(rules, "PATH", FIXED_PATH);
    furnishings_set_variable(rules, "LANG", "C.UTF-8");
    furnishings_set_variable(rules, "PADDOCK_CONFINED", "no");
    if (is_terminal_name(terminal))
        furnishings_set_variable(rules, "TERM", terminal);
}

/* A name that no shell can have is in no job either, and would end the shell. */
static void write_rule(FILE *out, const char *command, const char *rule)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    CLEANUP(freep) char *line = invocation_quote((const char *[]){command, rule, NULL});

    if (strspn(rule, letters) == strcspn(rule, "=") && !strchr("=0123456789", *rule))
        fprintf(out, "%s; ", line ? line : "exit 125");
}

/*
 * A job first sets the variables that at saved, and then changes its directory. So the rules go
 * into a function that takes the place of that cd.
 */
void variables_add_job_prefix(struct wire_message *answer)
{
    CLEANUP(freep) char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (out) {
        fputs("cd() { unset -f cd; ", out);
        WIRE_EACH (name, answer, WIRE_UNSET)
            write_rule(out, "unset", name);
        WIRE_EACH (entry, answer, WIRE_VARIABLE)
            write_rule(out, "export", entry);
        fputs("cd \"$@\"; }\n", out);
    }
    if (!out || fclose(out) != 0)
        answer->error = -ENOMEM;
    wire_add(answer, WIRE_TEXT, text);
}
