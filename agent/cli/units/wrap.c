/* paddock wrap: writes the drop-in that starts a service's commands through paddock-sh. */
#include "agent/cli/ask.h"
#include "agent/cli/folder.h"
#include "agent/cli/policy/trial.h"
#include "agent/cli/units/service.h"
#include "agent/cli/units/unwrapped.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/protocol.h"
#include "agent/lib/text.h"
#include "managed/file.h"
#include "managed/node.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALPHANUMERIC ":-_.\\@"
#define PLAIN_CHARACTERS ALPHANUMERIC ":-_.@%+=,/${}"
#define WRAPPER_FORMAT "/etc/systemd/system/%s.d/" WRAPPER_NAME

struct wrapping {
    sd_bus *bus;
    char *name;
    json_t *unit, *warnings;
    struct account *account;
    struct trial *trial;
    char *error;
};

static void wrapping_done(struct wrapping *wrapping)
{
    sd_bus_flush_close_unref(wrapping->bus);
    free(wrapping->name);
    json_decref(wrapping->unit);
    json_decref(wrapping->warnings);
    account_freep(&wrapping->account);
    trial_freep(&wrapping->trial);
    free(wrapping->error);
}

static void warn_of(struct wrapping *wrapping, char *text)
{
    json_array_append_new(wrapping->warnings, node_text(text));
    free(text);
}

/* An alias gives way to the unit's own name. */
static int find_unit(struct wrapping *wrapping, const struct cli_call *call)
{
    const char *given = call->operands[0], *suffix = strrchr(given, '.'), *state;
    char **error = &wrapping->error;
    json_auto_t *loaded = NULL;
    int result;

    wrapping->name =
        text_format("%s%s", given, suffix && streq(suffix, ".service") ? "" : ".service");
    if (given[strspn(given, NAME_CHARACTERS)])
        return text_fail(error, -ENOENT, "there is no such service");
    if ((result = bus_connect(&wrapping->bus, error)) < 0 ||
        (!call->dry_run && (result = bus_reload(wrapping->bus, error)) < 0) ||
        (result = bus_describe_service(wrapping->bus, wrapping->name, &loaded, error)) < 0)
        return result;
    if (streq(state = cli_text(loaded, "LoadState"), "not-found"))
        return text_fail(error, -ENOENT, "there is no such service");
    if (!streq(state, "loaded"))
        return text_fail(error, -ENOEXEC,
                         "systemd has not loaded it (%s); see \"systemctl status\"", state);
    if (call->dry_run && json_is_true(json_object_get(loaded, "NeedDaemonReload")))
        return text_fail(error, -ESTALE, "its files have changed; run \"systemctl daemon-reload\"");
    free(wrapping->name);
    wrapping->name = service_name(loaded);
    return unwrapped_describe(wrapping->bus, loaded, &wrapping->unit, error);
}

static int find_account(struct wrapping *wrapping, const struct cli_call *call)
{
    const char *user = cli_text(wrapping->unit, "User");
    CLEANUP(freep) char *shown = service_replace(user, BUS_ANY_INSTANCE, "%i");
    CLEANUP(policy_freep) struct policy *policy = NULL;
    int result;

    wrapping->account = service_find_account(user);
    if (!wrapping->account || !wrapping->account->designated)
        return text_fail(
            &wrapping->error, -EINVAL,
            "its User=%s is not a designated account; enroll that, and name a template's instance",
            shown);
    if ((result = policy_load(PADDOCK_POLICY_DIR, &policy, &wrapping->error)) < 0)
        return result;
    return trial_for_call(policy, call, wrapping->account->identity.name, &wrapping->trial,
                          &wrapping->error);
}

/* The list ends with NULL. */
static bool starts_with_any(const char *property, const char *const *prefixes)
{
    while (*prefixes && !starts_with(property, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* systemd cannot hear from the sandbox, numbers its processes otherwise, and has another /run. */
static int check_setting(struct wrapping *wrapping, const char *key)
{
    static const char *const refused[] = {"PIDFile", "BusName", "RootDirectory", "RootImage", NULL};
    static const char *const credentials[] = {"LoadCredential", "SetCredential", "ImportCredential",
                                              NULL};
    static const char *const lost[] = {"Protect",
                                       "Private",
                                       "Restrict",
                                       "SystemCall",
                                       "IPAddress",
                                       "InaccessiblePaths",
                                       "ReadOnlyPaths",
                                       "BindPaths",
                                       "BindReadOnlyPaths",
                                       "TemporaryFileSystem",
                                       NULL};

    if (starts_with_any(key, refused))
        return text_fail(&wrapping->error, -ENOTSUP,
                         "%s= cannot work with the sandbox; empty it in a drop-in first", key);
    if (starts_with_any(key, credentials))
        return text_fail(&wrapping->error, -ENOTSUP,
                         "%s= cannot reach the sandbox; empty it in a drop-in, and supply the "
                         "secret as a valueFile of sandbox.credentials",
                         key);
    if (starts_with_any(key, lost) && !streq(key + strlen(key) - 2, "Ex"))
        warn_of(wrapping,
                text_format(
                    "%s= will hold for paddock-sh alone; the policy decides for the command", key));
    return 0;
}

/* A setting counts if it differs from that of a service which has none. */
static int check_settings(struct wrapping *wrapping)
{
    const char *type = cli_text(wrapping->unit, "Type"), *key;
    json_auto_t *blank = NULL;
    json_t *value;
    int result;

    if (starts_with(type, "notify") || streq(type, "dbus"))
        return text_fail(&wrapping->error, -ENOTSUP,
                         "Type=%s cannot work from the sandbox; set Type=exec in a drop-in first",
                         type);
    /* The bus shows a watchdog only while it runs, but it implies this. */
    if (!streq(cli_text(wrapping->unit, "NotifyAccess"), "none"))
        return text_fail(&wrapping->error, -ENOTSUP,
                         "WatchdogSec= and NotifyAccess= cannot work with the sandbox; turn them "
                         "off in a drop-in first");
    result = bus_describe_service(wrapping->bus, "paddockblank.service", &blank, &wrapping->error);
    json_object_foreach (wrapping->unit, key, value)
        if (result == 0 && !json_equal(value, json_object_get(blank, key)))
            result = check_setting(wrapping, key);
    return result;
}

static int check_runtime_directories(struct wrapping *wrapping)
{
    const json_t *name;
    size_t i;

    json_array_foreach (json_object_get(wrapping->unit, "RuntimeDirectory"), i, name) {
        CLEANUP(freep) char *path = text_format("/run/%s/", json_string_value(name));
        CLEANUP(freep) char *shown = service_replace(path, BUS_ANY_INSTANCE, "*");
        json_auto_t *verdict = NULL;
        int result = trial_ask(wrapping->trial, "write", path, &verdict, &wrapping->error);

        if (result < 0)
            return result;
        if (!json_is_true(json_object_get(verdict, "allowed")))
            return text_fail(&wrapping->error, -EACCES,
                             "the sandbox has a /run of its own, without RuntimeDirectory=; add "
                             "\"%s\" to sandbox.filesystem.allowWrite first",
                             shown);
    }
    return 0;
}

/* So that systemd reads the same word again. Variables are still to be expanded, and stay. */
static void write_word(const char *word, FILE *out)
{
    CLEANUP(freep) char *literal = service_replace(word, "%", "%%");
    CLEANUP(freep) char *escaped = service_replace(literal, BUS_ANY_INSTANCE, "%i");
    CLEANUP(freep) char *text = service_replace(escaped, BUS_ANY_INSTANCE_UNESCAPED, "%I");
    const char *quote = *text && !text[strspn(text, PLAIN_CHARACTERS)] ? "" : "\"";

    fputs(quote, out);
    for (const unsigned char *at = (unsigned char *)text; *at; at++)
        if (*at < ' ' || *at == 0x7f)
            fprintf(out, "\\x%02x", *at);
        else
            fprintf(out, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    fputs(quote, out);
}

static bool uses_main_pid(const struct service_command *command)
{
    CLEANUP(freep) char *words = must(json_dumps(command->argv, 0));

    return strstr(words, "MAINPID") != NULL;
}

/* "!!" does nothing on a kernel that Paddock runs on. */
static void write_prefixes(const struct service_command *command, FILE *out)
{
    static const char *const prefixes[][2] = {
        {"ignore-failure", "-"}, {"no-env-expand", ":"}, {"privileged", "+"}, {"no-setuid", "!"}};

    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (service_has_flag(command, prefixes[i][0]))
            fputs(prefixes[i][1], out);
}

static int write_command(struct wrapping *wrapping, const char *key,
                         const struct service_command *command, FILE *out)
{
    const char *name = json_string_value(json_array_get(command->argv, 0));
    bool wraps = service_is_unconfined(wrapping->unit, command);
    bool renames = name && !streq(name, command->program);

    if ((wraps && renames) || service_has_flag(command, "via-shell"))
        return text_fail(&wrapping->error, -ENOTSUP,
                         "%s=%s has the prefix \"@\" or \"|\"; write it as plain commands first",
                         key, command->program);
    /*
     * The usual reload can work neither inside, where ids are others, nor as root, since the unit's
     * environment may name the account's libraries.
     */
    if (wraps && uses_main_pid(command) && streq(basename(command->program), "kill")) {
        warn_of(wrapping, text_format("%s=%s is left out; \"systemctl kill --kill-whom=main\" "
                                      "sends a signal, which paddock-sh passes on",
                                      key, command->program));
        return 0;
    }
    if (wraps && uses_main_pid(command))
        warn_of(wrapping,
                text_format("%s= uses $MAINPID, which names no process inside the sandbox", key));
    fprintf(out, "%s=", key);
    write_prefixes(command, out);
    fputs(wraps ? PADDOCK_SHELL " " WIRE_EXEC_OPTION " " : renames ? "@" : "", out);
    write_word(command->program, out);
    for (size_t i = renames ? 0 : 1; i < json_array_size(command->argv); i++) {
        fputc(' ', out);
        write_word(json_string_value(json_array_get(command->argv, i)), out);
    }
    fputc('\n', out);
    return 0;
}

static int write_commands(struct wrapping *wrapping, const char *property, size_t count, FILE *out)
{
    CLEANUP(freep) char *key = must(strndup(property, strlen(property) - strlen("Ex")));
    int result = 0;

    fprintf(out, "%s=\n", key);
    for (size_t i = 0; result == 0 && i < count; i++) {
        const struct service_command command = service_command(wrapping->unit, property, i);

        result = write_command(wrapping, key, &command, out);
    }
    return result;
}

static int write_drop_in(struct wrapping *wrapping, FILE *out)
{
    const json_t *report = settings_report(wrapping->trial->settings);
    const char *property;
    json_t *commands;
    int result = 0;

    fputs("# Written by \"paddock wrap\". Run that again when the unit's commands change.\n"
          "[Unit]\nWants=paddockd.socket\nAfter=paddockd.socket paddockd.service\n\n"
          "[Service]\n# The shell reports death by SIGTERM as a status.\nSuccessExitStatus=143\n",
          out);
    if (streq(cli_text(wrapping->unit, "OOMPolicy"), "stop"))
        fputs("# When one process is killed for memory, the rest go on.\nOOMPolicy=continue\n",
              out);
    if (json_object_get(json_object_get(report, "settings"), "limits"))
        fprintf(out,
                "# Under the account's limits, the commands then stay in this "
                "unit.\nSlice=" ACCOUNT_SLICE_FORMAT "\n",
                wrapping->account->entry.pw_uid);
    json_object_foreach (wrapping->unit, property, commands)
        if (result == 0 && service_first_unconfined(wrapping->unit, property))
            result = write_commands(wrapping, property, json_array_size(commands), out);
    return result;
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
    CLEANUP(freep) char *folder = path_parent(path);
    json_auto_t *wrapped = NULL;
    const char *program;
    int result;

    umask(022);
    if ((result = folder_make(folder, 0755)) < 0 || (result = folder_put(path, text, 0644)) < 0)
        return text_fail(&wrapping->error, result, "cannot write %s: %m", path);
    if ((result = bus_reload(wrapping->bus, &wrapping->error)) < 0 ||
        (result = bus_describe_service(wrapping->bus, wrapping->name, &wrapped, &wrapping->error)) <
            0)
        return result;
    if ((program = service_first_unconfined(wrapped, NULL)))
        return text_fail(&wrapping->error, -EEXIST,
                         "a drop-in that comes after " WRAPPER_NAME " still starts %s; rename it",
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

    if (find_unit(&wrapping, call) < 0 || find_account(&wrapping, call) < 0 ||
        check_settings(&wrapping) < 0 || check_runtime_directories(&wrapping) < 0 ||
        compose(&wrapping, &text) < 0)
        return cli_fail_escaped("cannot wrap %s: %s", wrapping.name, wrapping.error);
    path = text_format(WRAPPER_FORMAT, wrapping.name);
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
