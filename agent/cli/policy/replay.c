#include "agent/cli/policy/replay.h"

#include "agent/cli/inquiry.h"
#include "agent/cli/policy/attempts.h"
#include "agent/cli/policy/trial.h"
#include "agent/cli/url.h"
#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "managed/network_describe.h"
#include "managed/network_rules.h"
#include "managed/push_rules.h"
#include "managed/request_path.h"

/* With no verdict, the policy has no say in the attempt. */
struct decision {
    const char *verdict;
    char *reason;
};

static struct decision decide_command(const struct settings *settings, const char *text)
{
    const struct settings_entry *rule =
        settings_match_command(settings, KEY_PERMISSIONS_DENY, text);

    if (rule)
        return (struct decision){"deny", text_format("it is denied by %s", rule->written)};
    if (!settings_bool(settings, KEY_ENABLED))
        return (struct decision){"unconfined", copy_text("the sandbox is switched off")};
    if ((rule = settings_match_command(settings, KEY_EXCLUDED_COMMANDS, text)))
        return (struct decision){"unconfined", text_format("it is excluded by %s", rule->written)};
    return (struct decision){"allow", copy_text("no rule denies or excludes it")};
}

/* The name is judged with the address that it had then. */
static bool denies_address(const struct trial *trial, const json_t *attempt)
{
    const char *address = cli_text(attempt, "address");
    json_auto_t *document = *address ? describe_rules(&trial->settings, 1) : NULL;
    CLEANUP(rules_freep) struct rules *rules = NULL;
    struct domain_host host, dialled;
    uint16_t port;

    return rules_new(document, &rules) == 0 &&
           domain_authority_parse(cli_text(attempt, "target"), &host, &port) == 0 &&
           domain_host_parse(address, strlen(address), &dialled) == 0 && dialled.is_address &&
           rules_decide_address(rules, &dialled.address, port, &(struct address_set){0}).verdict ==
               RULES_DENY;
}

/* `why push` answers for making or updating a ref. */
static bool denies_deletion(const struct trial *trial, const char *target)
{
    json_auto_t *document = describe_rules(&trial->settings, 1);
    const char *rest, *ref = strchrnul(target, ' '), *problem;
    CLEANUP(freep) char *authority = url_authority(target, &rest), *service = NULL, *path = NULL;
    CLEANUP(rules_freep) struct rules *rules = NULL;
    struct domain_host host;
    struct request request = {&host, .method = "POST", .is_write = true};

    if (!authority || !*ref || domain_authority_parse(authority, &host, &request.port) < 0 ||
        rules_new(document, &rules) < 0)
        return false;
    service = text_format("%.*s" PUSH_SERVICE, (int)(ref - rest), rest);
    request.path = path = request_path_read(service, &problem);
    return path && rules_decide_request(rules, &request).needs_refs &&
           rules_decide_push(rules, &request, ref + 1, true).verdict == RULES_DENY;
}

/* The record of a request names the rule that asked, and that of a push gives the reason. */
static bool was_approved(const json_t *attempt)
{
    return starts_with(cli_text(attempt, "key"), "sandbox.network.ask") ||
           streq(cli_text(attempt, "rule"), "unlisted") ||
           starts_with(cli_text(attempt, "reason"), "an approver");
}

/* Such a decision was an approver's, a user's or project's file's, or rested on the host's
 * addresses. */
static bool was_not_the_policys(const struct trial *trial, const json_t *attempt,
                                const json_t *verdict)
{
    const char *source = member_text(attempt, "source");
    bool is_unlisted = !member_text(verdict, "rule");

    if (streq(cli_text(attempt, "verdict"), "deny"))
        return (source && !path_is_within(source, PADDOCK_POLICY_DIR)) ||
               (!source && member_text(attempt, "address") &&
                !streq(cli_text(attempt, "rule"), "unlisted"));
    if (was_approved(attempt))
        return strstr(cli_text(verdict, "reason"), RULES_NEEDS_APPROVAL) != NULL;
    if (starts_with(cli_text(attempt, "rule"), "approval "))
        return is_unlisted && strstr(cli_text(verdict, "reason"), RULES_NEEDS_APPROVAL);
    return is_unlisted && source && !path_is_within(source, PADDOCK_POLICY_DIR) &&
           settings_is_unlocked(trial->settings,
                                key_find(cli_text(attempt, "key")) == KEY_HOST_PORTS
                                    ? KEY_HOST_PORTS
                                    : KEY_ALLOWED_DOMAINS);
}

static struct decision decide(const struct trial *trial, const json_t *attempt)
{
    const char *action = cli_text(attempt, "action"), *target = cli_text(attempt, "target");
    CLEANUP(freep) char *error = NULL;
    json_auto_t *verdict = NULL;
    bool allowed;

    if (streq(action, "run"))
        return decide_command(trial->settings, target);
    if (trial_ask(trial, action, target, &verdict, &error) < 0)
        return (struct decision){"unknown", take_ptr(&error)};
    allowed = json_is_true(json_object_get(verdict, "allowed"));
    if (streq(action, "connect") && allowed && !streq(cli_text(attempt, "route"), "host-port") &&
        denies_address(trial, attempt))
        return (struct decision){"deny", text_format("its address, %s, is denied or guarded",
                                                     cli_text(attempt, "address"))};
    if (json_object_get(attempt, "deletes") &&
        (allowed || strstr(cli_text(verdict, "reason"), RULES_NEEDS_APPROVAL)) &&
        denies_deletion(trial, target))
        return (struct decision){"deny", copy_text("no rule allows this ref to be deleted")};
    if (json_object_get(verdict, "dependsOnBody") ||
        (!streq(action, "read") && !streq(action, "write") &&
         was_not_the_policys(trial, attempt, verdict)))
        return (struct decision){NULL};
    return (struct decision){allowed ? "allow" : "deny", copy_text(cli_text(verdict, "reason"))};
}

static void compare(const struct trial *trial, const json_t *attempt, json_t *differences)
{
    const struct decision decision = decide(trial, attempt);
    CLEANUP(freep) char *reason = text_escape(decision.reason ? decision.reason : "");

    free(decision.reason);
    if (decision.verdict && !streq(decision.verdict, cli_text(attempt, "verdict")))
        json_array_append_new(
            differences,
            json_pack("{ss ss ss ss ss ss sO sO}", "account", trial->account.name, "action",
                      cli_text(attempt, "action"), "target", cli_text(attempt, "target"), "was",
                      cli_text(attempt, "verdict"), "now", decision.verdict, "reason", reason,
                      "count", json_object_get(attempt, "count"), "time",
                      json_object_get(attempt, "time")));
}

int replay_run(const struct cli_call *call, const struct policy *policy, json_t **report)
{
    json_auto_t *attempts = NULL, *differences = json_array();
    CLEANUP(list_clear) struct list accounts = {0};
    int status = attempts_read(call, call->account, &attempts);
    const json_t *attempt;
    size_t i;

    if (status != CLI_EXIT_OK)
        return status;
    json_array_foreach (attempts, i, attempt)
        list_add(&accounts, cli_text(attempt, "account"));
    list_sort(&accounts);
    for (size_t a = 0; a < accounts.count; a++) {
        CLEANUP(trial_freep) struct trial *trial = NULL;
        CLEANUP(freep) char *error = NULL;

        if (trial_for_call(policy, call, accounts.items[a], &trial, &error) < 0)
            return cli_fail_escaped("cannot replay for \"%s\": %s", accounts.items[a], error);
        json_array_foreach (attempts, i, attempt)
            if (streq(cli_text(attempt, "account"), accounts.items[a]) &&
                !streq(cli_text(attempt, "verdict"), "refused"))
                compare(trial, attempt, differences);
    }
    *report = json_pack("{sI sO}", "examined", (json_int_t)json_array_size(attempts), "differences",
                        differences);
    return CLI_EXIT_OK;
}

void replay_print(const json_t *report)
{
    const json_t *differences = json_object_get(report, "differences"), *item;
    size_t i;

    printf("It would have decided %zu of %lld recorded attempts differently%s\n",
           json_array_size(differences), json_integer_value(json_object_get(report, "examined")),
           json_array_size(differences) > 0 ? ":" : ".");
    json_array_foreach (differences, i, item) {
        CLEANUP(freep)
        char *line = text_format(
            "  %s -> %s  %s: %s %.300s (%lld): %s", cli_text(item, "was"), cli_text(item, "now"),
            cli_text(item, "account"), cli_text(item, "action"), cli_text(item, "target"),
            json_integer_value(json_object_get(item, "count")), cli_text(item, "reason"));

        cli_print_text(line);
        putchar('\n');
    }
}
