#include "agent/cli/inquiry.h"

#include "agent/cli/policy/trial.h"
#include "agent/cli/url.h"
#include "agent/lib/account.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/text.h"
#include "agent/session/reports.h"
#include "managed/network_rules.h"
#include "managed/node.h"

#include <ctype.h>

static char *starting_directory(const struct cli_call *call)
{
    return realpath(call->cwd ? call->cwd : ".", NULL);
}

char *cli_absolute_path(const struct cli_call *call, const char *path)
{
    CLEANUP(freep) char *directory = *path == '/' ? NULL : starting_directory(call);

    if (*path == '/' || call->root)
        return strdup(path);
    return directory ? text_format("%s/%s", streq(directory, "/") ? "" : directory, path) : NULL;
}

static json_t *ask_daemon(const struct account *account, const char *directory,
                          const char *const *question)
{
    struct wire_message request = WIRE_MESSAGE(question ? WIRE_WHY : WIRE_SHOW);

    request.header.account = account->entry.pw_uid;
    wire_add(&request, WIRE_DIRECTORY, directory);
    wire_add_all(&request, WIRE_ARGUMENT, question);
    return cli_ask(&request);
}

static json_t *read_files(const struct account *account, const char *directory,
                          const char *const *question)
{
    const struct settings_cache_options options = {PADDOCK_POLICY_DIR, account->identity};
    CLEANUP(settings_cache_freep) struct settings_cache *cache = settings_cache_new(&options);
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(freep) char *error = NULL;
    int result = geteuid() == 0 ? account_take_groups(account) : 0;
    json_t *report = NULL;

    if (result == 0)
        result = reports_settings(cache, directory, false, &settings, &error);
    if (result == 0 && question)
        result = reports_why(&account->identity, &settings, 1, "/", question, &report, &error);
    else if (result == 0)
        report = reports_show(&account->identity, settings);
    if (!report)
        cli_fail_escaped("%s", error ? error : strerror(result < 0 ? -result : ENOMEM));
    return report;
}

/* The subject of a grant that would answer the question, which the caller frees, or NULL. */
static char *subject_of(const char *const *question, const char *reason, const char **kind)
{
    const char *target = question[1], *space = strchr(target, ' '), *rest;
    bool is_request = streq(question[0], "request") && space;
    CLEANUP(freep) char *authority = url_authority(is_request ? space + 1 : target, &rest);
    CLEANUP(freep) char *url = is_request ? url_normalize(space + 1) : NULL;
    struct domain_host host;
    uint16_t port;
    char *subject;

    /* A yes to a push is for its two commits, which the question does not have. */
    if (streq(question[0], "connect") || starts_with(reason, "the host ") ||
        strstr(reason, "the host " RULES_NEEDS_APPROVAL)) {
        *kind = "host";
        return domain_authority_parse(authority ? authority : target, &host, &port) == 0
                   ? copy_text(host.name)
                   : NULL;
    }
    if (!url)
        return NULL;
    *kind = "request";
    subject = text_format("%.*s %s", (int)(space - target), target, url);
    for (char *at = subject; *at != ' '; at++)
        *at = (char)toupper((unsigned char)*at);
    return subject;
}

/* Only the broker knows of a standing approval, and one counts only where something would wait. */
static void consider_grants(const struct account *account, const char *const *question,
                            json_t *verdict)
{
    const char *reason = cli_text(verdict, "reason"), *kind = NULL;
    CLEANUP(freep) char *subject = NULL;
    json_auto_t *grants = NULL;
    const json_t *grant;
    size_t i;

    if (!strstr(reason, RULES_NEEDS_APPROVAL) || !(subject = subject_of(question, reason, &kind)))
        return;
    grants = cli_ask_quietly(WIRE_GRANTS, account->entry.pw_uid);
    json_array_foreach (grants, i, grant) {
        uint64_t ends = (uint64_t)json_integer_value(json_object_get(grant, "expires"));
        char until[TIMESTAMP_TEXT_SIZE];

        if (streq(cli_text(grant, "kind"), kind) && streq(cli_text(grant, "subject"), subject))
            json_object_update_new(
                verdict,
                json_pack(
                    "{sb ss so}", "allowed", true, "approval", cli_text(grant, "id"), "reason",
                    json_sprintf("%s approved it until %s, as %s", cli_text(grant, "grantedBy"),
                                 timestamp_format(ends * SECOND, until), cli_text(grant, "id"))));
    }
}

/* The host's accounts have no say, so that the answer is the same on every machine. */
static int try_copy(const struct cli_call *call, const char *const *question, json_t **report)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(trial_freep) struct trial *trial = NULL;
    CLEANUP(freep) char *error = NULL;

    if (!call->account || call->cwd || call->last)
        return cli_misuse(call, "--root needs --account, and takes neither --cwd nor --last");
    if (!(policy = trial_load_policy(call)))
        return CLI_EXIT_FINDING;
    if (trial_new(policy, call->account, call->home, (const char *const *)call->groups.items,
                  &trial, &error) < 0 ||
        (question && trial_ask(trial, question[0], question[1], report, &error) < 0))
        return cli_fail_escaped("%s", error ? error : "out of memory");
    if (question)
        return CLI_EXIT_OK;
    *report = json_copy((json_t *)settings_report(trial->settings));
    json_object_update_new(*report, json_pack("{so s[] s[]}", "account", node_text(call->account),
                                              "skipped", "findings"));
    return CLI_EXIT_OK;
}

/* Another account's command would not start in the caller's directory. */
int cli_inquire(const struct cli_call *call, const char *const *question, json_t **report)
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(freep) char *error = NULL, *directory = NULL;
    bool own;

    if (call->root)
        return try_copy(call, question, report);
    if (call->home || call->groups.count > 0)
        return cli_misuse(call, "--group and --home go with --root");
    if (account_find(call->account, geteuid(), &account, &error) < 0)
        return cli_fail("%s", error ? error : "out of memory");
    own = account->entry.pw_uid == geteuid();
    if (!own && geteuid() != 0)
        return cli_fail("only root may ask about another account");
    directory = own || call->cwd ? starting_directory(call) : strdup(account->entry.pw_dir);
    if (!directory && call->cwd)
        return cli_fail("cannot use the directory of --cwd: %s", strerror(errno));

    if ((own && account->designated) || (question && !question[0]))
        *report = ask_daemon(account, directory, question);
    else
        *report = read_files(account, directory, question);
    if (*report && question && question[0])
        consider_grants(account, question, *report);
    return *report ? CLI_EXIT_OK : CLI_EXIT_FINDING;
}

void cli_print_text(const char *text)
{
    CLEANUP(freep) char *safe = text_escape(text);

    fputs(safe ? safe : "?", stdout);
}

void cli_print_source(const json_t *object)
{
    json_int_t line = json_integer_value(json_object_get(object, "line"));

    if (!*cli_text(object, "source"))
        return;
    fputs(" (", stdout);
    cli_print_text(cli_text(object, "source"));
    if (line > 0)
        printf(":%lld", line);
    putchar(')');
}
