#include "agent/keeper/variables.h"

#include "agent/wire/environment.h"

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
