/* paddock run. Its own failures exit with 125, since 1 and 2 may be the command's. */
#include "agent/cli/ask.h"
#include "agent/cli/cli.h"
#include "agent/cli/run/run.h"
#include "agent/lib/account.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "managed/cache.h"

#include <signal.h>

/* MCP clients start their servers in "/", which is no wish to have everything writable. */
static const char *choose_workspace(const char *directory)
{
    const char *bases = path_own_folder(directory);

    if (!streq(directory, "/") && !(bases && streq(bases, directory)))
        return directory;
    cli_fail("%s cannot be a workspace, so there is none; name a folder with --cwd", directory);
    return "/tmp";
}

static int load_settings(struct run *run, char **error)
{
    const struct settings_cache_options options = {
        PADDOCK_POLICY_DIR, *run->account, run->settings_file, choose_workspace(run->directory)};
    CLEANUP(settings_cache_freep) struct settings_cache *cache = settings_cache_new(&options);
    const char *scrub = getenv("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB");

    return settings_cache_get(cache, run->directory, scrub && streq(scrub, "1"), &run->settings,
                              error);
}

/* Takes the text over. */
static void tell(char *text)
{
    CLEANUP(freep) char *shown = text ? text_escape(text) : NULL;

    free(text);
    cli_fail("%s", shown ? shown : "out of memory");
}

/* There is no daemon for `paddock show` to ask. */
static void tell_of_ignored(const struct run *run)
{
    const json_t *ignored = json_object_get(settings_report(run->settings), "ignored");

    for (size_t i = 0; i < json_array_size(ignored); i++) {
        const json_t *entry = json_array_get(ignored, i);

        if (streq(cli_text(entry, "scope"), scope_name(SCOPE_FLAG)))
            tell(text_format("%s: %s is ignored: %s", cli_text(entry, "source"),
                             cli_text(entry, "key"), cli_text(entry, "reason")));
    }
}

/* Only the daemon can have systemd enforce one. The managed ones are for designated accounts. */
static int refuse_limits(const struct run *run, char **error)
{
    for (enum key key = KEY_LIMIT_MEMORY; key <= KEY_LIMIT_DISK; key++) {
        const struct settings_list list = settings_list(run->settings, key);

        if (list.count > 0 && list.entries->scope != SCOPE_MANAGED)
            return text_fail(error, -ENOTSUP,
                             "%s: %s cannot be enforced here; remove it, and use systemd-run",
                             list.entries->source, key_name(key));
    }
    return 0;
}

static int run_as(const struct account *account, const struct cli_call *call, char **error)
{
    CLEANUP(freep) char *directory = realpath(call->cwd ? call->cwd : ".", NULL), *file = NULL;
    struct run run = {&account->identity, .argv = call->operands};
    int result;

    if (!directory)
        return text_fail(error, -errno, "cannot use %s: %m",
                         call->cwd ? call->cwd : "the working directory");
    if (call->settings && !(file = realpath(call->settings, NULL)))
        return text_fail(error, -errno, "cannot read %s: %m", call->settings);
    run.directory = directory;
    run.settings_file = file;
    signal(SIGCHLD, SIG_DFL);
    result = load_settings(&run, error);
    if (result < 0)
        return result;
    tell_of_ignored(&run);
    if ((result = refuse_limits(&run, error)) == 0)
        result = run_sandboxed(&run, error);
    settings_unref(run.settings);
    return result;
}

static int run_designated(const struct cli_call *call, char **error)
{
    if (call->settings)
        return text_fail(error, -EPERM,
                         "--settings is not available to a designated account; put its rules in "
                         "the project's .claude/settings.json");
    if (call->cwd && chdir(call->cwd) < 0)
        return text_fail(error, -errno, "cannot use %s: %m", call->cwd);
    return cli_exec(call);
}

static int dispatch(const struct cli_call *call, char **error)
{
    CLEANUP(account_freep) struct account *account = NULL;
    int result = account_find(NULL, getuid(), &account, error);

    if (result < 0)
        return result;
    if (getuid() == 0)
        return text_fail(error, -EPERM,
                         "root cannot be confined this way; run the command as an ordinary user");
    return account->designated ? run_designated(call, error) : run_as(account, call, error);
}

int cli_run(const struct cli_call *call)
{
    CLEANUP(freep) char *error = NULL;
    int result = dispatch(call, &error);

    if (result >= 0)
        return result;
    tell(take_ptr(&error));
    return PADDOCK_EXIT_REFUSED;
}
