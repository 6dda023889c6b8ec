#include "agent/keeper/variables.h"

#include "agent/base/text.h"
#include "agent/egress/control.h"
#include "agent/sandbox/frame.h"
#include "agent/wire/environment.h"

#define FIXED_PATH "/usr/local/bin:/usr/bin:/bin"

void variables_set(struct wire_message *rules, const char *name, const char *value)
{
    CLEANUP(freep) char *entry = text_format("%s=%s", name, value);

    if (!entry)
        rules->error = -ENOMEM;
    wire_add(rules, WIRE_VARIABLE, entry);
}

void variables_add_rules(struct wire_message *rules, const struct account *account,
                         const struct settings *settings, bool confined)
{
    char runtime[32];

    wire_add_all(rules, WIRE_UNSET, settings_removed_variables(settings));
    variables_set(rules, "PADDOCK_CONFINED", confined ? "yes" : "no");
    if (!confined)
        return;
    snprintf(runtime, sizeof(runtime), FRAME_RUNTIME_DIR_FORMAT, account->entry.pw_uid);
    variables_set(rules, "XDG_RUNTIME_DIR", runtime);
    variables_set(rules, "TMPDIR", "/tmp");
    variables_set(rules, "GIT_CONFIG_SYSTEM", FRAME_FILES_DIR "/gitconfig");
    wire_add_all(rules, WIRE_VARIABLE, egress_environment());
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

    variables_set(rules, "HOME", account->entry.pw_dir);
    variables_set(rules, "USER", account->entry.pw_name);
    variables_set(rules, "LOGNAME", account->entry.pw_name);
    variables_set(rules, "SHELL", account->entry.pw_shell);
    variables_set(rules, "PATH", FIXED_PATH);
    variables_set(rules, "LANG", "C.UTF-8");
    variables_set(rules, "PADDOCK_CONFINED", "no");
    if (is_terminal_name(terminal))
        variables_set(rules, "TERM", terminal);
}
