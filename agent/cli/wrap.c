/* paddock wrap: writes the drop-in that starts a service's commands through paddock-sh. */
#include "agent/cli/cli.h"
#include "agent/cli/folder.h"
#include "agent/cli/unit_files.h"
#include "agent/lib/account.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/protocol.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "managed/cache.h"
#include "managed/file.h"
#include "managed/node.h"

#include <systemd/sd-daemon.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

struct wrapping {
    char *name;
    json_t *unit, *warnings;
    struct account *account;
    char *error;
};

static void wrapping_done(struct wrapping *wrapping)
{
    free(wrapping->name);
    json_decref(wrapping->unit);
    json_decref(wrapping->warnings);
    account_free(wrapping->account);
    free(wrapping->error);
}

static void warn_of(struct wrapping *wrapping, char *text)
{
    json_array_append_new(wrapping->warnings, node_text(text));
    free(text);
}

static int find_unit(struct wrapping *wrapping, const char *given)
{
    const char *suffix = strrchr(given, '.');
    CLEANUP(freep) char *user = NULL, *unknown = NULL;
    char *end;
    uid_t uid;

    wrapping->name =
        text_format("%s%s", given, suffix && streq(suffix, ".service") ? "" : ".service");
    if (given[strspn(given, NAME_CHARACTERS)] ||
        !(wrapping->unit = units_read(wrapping->name, true)))
        return text_fail(&wrapping->error, -ENOENT, "there is no such service file");
    user = units_user(wrapping->unit, wrapping->name);
    uid = strtoul(user, &end, 10);
    if (account_find(*end || !*user ? user : NULL, uid, &wrapping->account, &unknown) < 0 ||
        !wrapping->account->designated)
        return text_fail(
            &wrapping->error, -EINVAL,
            "its User=%s is not a designated account; enroll that, and name a template's instance",
            user);
    return 0;
}

/* systemd cannot hear from the sandbox, and numbers its processes otherwise. */
static int check_keys(struct wrapping *wrapping)
{
    static const char *const refused[] = {"PIDFile", "WatchdogSec", "BusName", "RootDirectory",
                                          "RootImage"};
    static const char *const lost[] = {"Protect",       "Private",   "Restrict",
                                       "SystemCall",    "IPAddress", "InaccessiblePaths",
                                       "ReadOnlyPaths", "Bind",      "TemporaryFileSystem"};
    const char *type = units_value(wrapping->unit, "Type"), *key;
    json_t *unused;

    if (starts_with(type, "notify") || streq(type, "dbus"))
        return text_fail(&wrapping->error, -ENOTSUP,
                         "Type=%s cannot work from the sandbox; set Type=exec in a drop-in first",
                         type);
    json_object_foreach (wrapping->unit, key, unused) {
        for (size_t i = 0; i < COUNT(refused); i++)
            if (streq(key, refused[i]))
                return text_fail(&wrapping->error, -ENOTSUP,
                                 "%s= cannot work with the sandbox; empty it in a drop-in first",
                                 key);
        for (size_t i = 0; i < COUNT(lost); i++)
            if (starts_with(key, lost[i]))
                warn_of(
                    wrapping,
                    text_format(
                        "%s= will hold for paddock-sh alone; the policy decides for the command",
                        key));
    }
    return 0;
}

/*
 * The usual reload, which can work neither inside, where ids are others, nor as root, since the
 * unit's environment may name the account's libraries.
 */
static bool only_signals(const char *program, const char *command)
{
    return streq(basename(program), "kill") && strstr(command, "MAINPID");
}

/* The words stay as they are, so systemd splits and expands them as before. */
static int write_command(struct wrapping *wrapping, const char *key, const char *command, FILE *out)
{
    CLEANUP(freep) char *program = units_find_unconfined(command);
    int prefixes = (int)strspn(command, "-:");
    const char *words = command + prefixes;

    if (program && (units_is_compound(command) || strchr("@|", *words) ||
                    (strchr("\"'", *words) && strchr("@-:|", words[1]))))
        return text_fail(
            &wrapping->error, -ENOTSUP,
            "%s=%s has \";\", \"@\", \"|\" or a quoted prefix; write it as plain commands first",
            key, command);
    if (!program)
        fprintf(out, "%s=%s\n", key, command);
    else if (only_signals(program, command))
        warn_of(wrapping, text_format("%s=%s is left out; \"systemctl kill --kill-whom=main\" "
                                      "sends a signal, which paddock-sh passes on",
                                      key, command));
    else
        fprintf(out, "%s=%.*s" PADDOCK_SHELL " " WIRE_EXEC_OPTION " %s\n", key, prefixes, command,
                words);
    if (program && !only_signals(program, command) && strstr(command, "MAINPID"))
        warn_of(wrapping,
                text_format("%s= uses $MAINPID, which names no process inside the sandbox", key));
    return 0;
}

static bool has_limits(const struct account *account)
{
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(freep) char *error = NULL;

    return policy_load(PADDOCK_POLICY_DIR, &policy, &error) == 0 &&
           settings_from_policy(policy, &account->identity, &settings, &error) == 0 &&
           json_object_get(json_object_get(settings_report(settings), "settings"), "limits");
}

static int write_drop_in(struct wrapping *wrapping, FILE *out)
{
    const json_t *command;
    const char *key;
    json_t *commands;
    int result;
    size_t i;

    fputs("# Written by \"paddock wrap\". Run that again when the unit's commands change.\n"
          "[Unit]\nWants=paddockd.socket\nAfter=paddockd.socket paddockd.service\n\n"
          "[Service]\n# The shell reports death by SIGTERM as a status.\nSuccessExitStatus=143\n",
          out);
    if (has_limits(wrapping->account))
        fprintf(out,
                "# Under the account's limits, the commands then stay in this "
                "unit.\nSlice=" ACCOUNT_SLICE_FORMAT "\n",
                wrapping->account->entry.pw_uid);
    json_object_foreach (wrapping->unit, key, commands) {
        if (!units_is_command_key(key))
            continue;
        fprintf(out, "%s=\n", key);
        json_array_foreach (commands, i, command)
            if ((result = write_command(wrapping, key, json_string_value(command), out)) < 0)
                return result;
    }
    return 0;
}

static int compose(struct wrapping *wrapping, char **text)
{
    size_t size;
    FILE *out = must(open_memstream(text, &size));
    int result = write_drop_in(wrapping, out);

    must(fclose(out) == 0 ? *text : NULL);
    return result;
}

static int install(struct wrapping *wrapping, const char *path, const char *text)
{
    CLEANUP(freep) char *folder = path_parent(path), *program = NULL;
    json_auto_t *wrapped = NULL;
    int result;

    umask(022);
    if ((result = folder_make(folder, 0755)) < 0 || (result = folder_put(path, text, 0644)) < 0)
        return text_fail(&wrapping->error, result, "cannot write %s: %s", path, strerror(-result));
    if (sd_booted() > 0 &&
        spawn_wait(spawn(&(struct spawn){SPAWN_ARGV("systemctl", "daemon-reload"),
                                         SPAWN_FDS(SPAWN_NULL, STDERR_FILENO, STDERR_FILENO)})) !=
            0)
        return text_fail(&wrapping->error, -EIO, "\"systemctl daemon-reload\" has failed");
    wrapped = units_read(wrapping->name, false);
    if ((program = units_first_unconfined(wrapped)))
        return text_fail(&wrapping->error, -EEXIST,
                         "a drop-in that comes after " UNITS_WRAPPER " still starts %s; rename it",
                         program);
    return 0;
}

int cli_wrap(const struct cli_call *call)
{
    CLEANUP(wrapping_done) struct wrapping wrapping = {.warnings = json_array()};
    CLEANUP(freep) char *text = NULL, *path = NULL, *old = NULL, *missing = NULL;
    const json_t *warning;
    bool changed;
    size_t i;

    if (find_unit(&wrapping, call->operands[0]) < 0 || check_keys(&wrapping) < 0 ||
        compose(&wrapping, &text) < 0)
        return cli_fail_escaped("cannot wrap %s: %s", wrapping.name, wrapping.error);
    path = text_format(UNITS_WRAPPER_FORMAT, wrapping.name);
    changed = file_read_guarded(path, FILE_ANY_OWNER, &old, &missing) < 0 || !streq(old, text);
    if (!call->dry_run && install(&wrapping, path, text) < 0)
        return cli_fail_escaped("cannot wrap %s: %s", wrapping.name, wrapping.error);
    if (call->json)
        return cli_print_json(json_pack("{ss ss ss sb so sO}", "unit", wrapping.name, "account",
                                        wrapping.account->entry.pw_name, "file", path, "changed",
                                        changed, "dropIn", json_string_nocheck(text), "warnings",
                                        wrapping.warnings));
    json_array_foreach (wrapping.warnings, i, warning)
        cli_fail("warning: %s", json_string_value(warning));
    if (call->dry_run)
        fputs(text, stdout);
    else
        printf("%s %s. It holds from the unit's next start: systemctl try-restart %s\n", path,
               changed ? "is written" : "is up to date", wrapping.name);
    return CLI_EXIT_OK;
}
