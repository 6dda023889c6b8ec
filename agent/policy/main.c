/*
 * paddock-policy reads the managed policy, and tells the broker what that gives one account. It
 * reads nothing of the account's, and opens no file by itself.
 */
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/policy/change.h"
#include "agent/policy/file_rules.h"
#include "agent/session/assignments.h"
#include "agent/session/files/plan.h"
#include "agent/session/filter.h"
#include "agent/session/helper.h"
#include "agent/session/link.h"
#include "agent/session/masking/trust_variables.h"
#include "managed/cache.h"
#include "managed/network_describe.h"

#include <err.h>
#include <linux/capability.h>

/* A flag is set if the key has that value, or if another scope can widen the key. */
static const struct {
    enum ceiling_flag flag;
    enum key key;
    enum {
        IF_TRUE,
        IF_FALSE,
        IF_UNLOCKED
    } when;
} flags[] = {
    {CEILING_ENABLED, KEY_ENABLED},
    {CEILING_MUST_CONFINE, KEY_FAIL_IF_UNAVAILABLE},
    {CEILING_AUDIT_EXEC, KEY_AUDIT_EXEC},
    {CEILING_AUTO_ALLOW, KEY_AUTO_ALLOW_BASH_IF_SANDBOXED},
    {CEILING_UNSANDBOXED, KEY_ALLOW_UNSANDBOXED_COMMANDS},
    {CEILING_NESTING, KEY_ALLOW_NESTED_USER_NAMESPACES},
    {CEILING_HOST_PROC, KEY_ENABLE_WEAKER_NESTED_SANDBOX},
    {CEILING_NEW_SOCKETS, KEY_BLOCK_UNIX_SOCKETS, IF_FALSE},
    {CEILING_ALL_SOCKETS, KEY_ALLOW_ALL_UNIX_SOCKETS},
    {CEILING_SCRUB, KEY_ENV_SCRUB},
    {CEILING_DEBUGGING, KEY_ALLOW_DEBUGGING},
    {CEILING_LEARN, KEY_LEARN},
    {CEILING_ANY_COMMAND, KEY_EXCLUDED_COMMANDS, IF_UNLOCKED},
    {CEILING_ANY_WRITE, KEY_ALLOW_WRITE, IF_UNLOCKED},
    {CEILING_ANY_WRITE, KEY_FILESYSTEM_DISABLED},
    {CEILING_ANY_READ, KEY_ALLOW_READ, IF_UNLOCKED},
    {CEILING_ANY_SOCKET, KEY_ALLOW_UNIX_SOCKETS, IF_UNLOCKED},
    {CEILING_ANY_MASK, KEY_CREDENTIAL_FILES, IF_UNLOCKED},
    {CEILING_ANY_VARIABLE, KEY_CREDENTIAL_ENV_VARS, IF_UNLOCKED},
};

static unsigned find_flags(const struct settings *settings)
{
    unsigned found = 0;

    for (size_t i = 0; i < COUNT(flags); i++)
        if (settings_is_unlocked(settings, flags[i].key) ||
            (flags[i].when != IF_UNLOCKED &&
             settings_bool(settings, flags[i].key) == (flags[i].when == IF_TRUE)))
            found |= flags[i].flag;
    return json_is_false(settings_json(settings, KEY_AUDIT_FILES)) ? found | CEILING_NO_FILE_RECORDS
                                                                   : found;
}

static void add_credentials(const struct settings *settings, struct wire_message *terms)
{
    struct settings_list variables = settings_list(settings, KEY_CREDENTIAL_ENV_VARS);
    struct settings_list files = settings_list(settings, KEY_CREDENTIAL_FILES);
    const json_t *tls = settings_json(settings, KEY_TLS_TERMINATE), *path;
    size_t index;

    for (size_t i = 0; i < variables.count; i++) {
        wire_add(terms,
                 settings_entry_is_masked(&variables.entries[i]) ? POLICY_MASKED : POLICY_DENIED,
                 variables.entries[i].value);
        wire_add(terms, POLICY_SECRET_FILE, member_text(variables.entries[i].json, "valueFile"));
    }
    for (const char *const *name = settings_scrubbed_variables; *name; name++)
        wire_add(terms, POLICY_SCRUBBED, wire_has(terms, POLICY_MASKED, *name) ? NULL : *name);
    for (size_t i = 0; i < files.count; i++)
        wire_add(terms, POLICY_SECRET_FILE, member_text(files.entries[i].json, "valueFile"));
    wire_add(terms, POLICY_SECRET_FILE, member_text(tls, "caKeyPath"));
    wire_add(terms, POLICY_PUBLIC_FILE, member_text(tls, "caCertPath"));
    json_array_foreach (json_object_get(tls, "extraCaCertPaths"), index, path)
        wire_add(terms, POLICY_PUBLIC_FILE, json_string_value(path));
    trust_add_variables(NULL, terms);
}

/* What the broker provides by itself, with no word from the planner. */
static void add_services(const struct settings *settings, struct wire_message *terms)
{
    struct settings_list keys = settings_list(settings, KEY_SSH_KEYS);
    struct settings_list ports = settings_list(settings, KEY_PUBLISH_PORTS);
    int64_t memory = settings_integer(settings, KEY_LIMIT_MEMORY);
    int64_t cpu = settings_integer(settings, KEY_LIMIT_CPU);
    int64_t tasks = settings_integer(settings, KEY_LIMIT_PROCESSES);

    if (settings_integer(settings, KEY_LIMIT_DISK) > 0)
        wire_add_bits(terms, POLICY_DISK, settings_integer(settings, KEY_LIMIT_DISK));
    wire_add_bits(terms, POLICY_TASKS_MAX, settings_integer(settings, KEY_TASKS_MAX));
    wire_add_number(terms, POLICY_TASKS_KEEP, (int)settings_integer(settings, KEY_TASKS_KEEP));
    if (memory > 0 || cpu > 0 || tasks > 0)
        wire_add_format(terms, POLICY_LIMITS, "%jd %jd %jd", (intmax_t)memory, (intmax_t)cpu,
                        (intmax_t)tasks);
    for (size_t i = 0; i < keys.count; i++) {
        wire_add(terms, POLICY_SSH_KEY, member_text(keys.entries[i].json, "valueFile"));
        wire_add(terms, POLICY_SSH_KEY, member_text(keys.entries[i].json, "knownHosts"));
    }
    for (size_t i = 0; i < ports.count; i++)
        wire_add_format(terms, POLICY_PUBLISHED, "%s %lld", ports.entries[i].value,
                        json_integer_value(json_object_get(ports.entries[i].json, "hostPort")));
}

static void add_list(const struct settings *settings, enum key key, char tag,
                     struct wire_message *lists)
{
    struct settings_list list = settings_list(settings, key);

    for (size_t i = 0; i < list.count; i++)
        wire_add(lists, tag, list.entries[i].value);
}

static int describe(const struct policy *policy, const struct settings_account *account,
                    struct wire_message *terms, struct wire_message *lists, char **error)
{
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(plan_unrefp) struct plan *plan = NULL;
    CLEANUP(wipep) char *exported = policy_export(policy, account), *network = NULL;
    json_auto_t *document = NULL;
    int result = settings_from_policy(policy, account, &settings, error);

    if (result < 0)
        return result;
    document = describe_ceiling(settings);
    if (!exported || !(network = json_dumps(document, JSON_COMPACT)) ||
        plan_new_ceiling(account, settings, &plan) < 0)
        return text_fail(error, -EILSEQ,
                         "the policy, or the name of one of its files, is not UTF-8");
    wire_add_bits(terms, FIELD_FLAGS, find_flags(settings));
    wire_add(terms, POLICY_SHELL, settings_string(settings, KEY_SHELL));
    wire_add(terms, POLICY_BWRAP, settings_string(settings, KEY_BWRAP_PATH));
    wire_add_bits(terms, POLICY_TMP_SIZE, settings_integer(settings, KEY_TMP_SIZE));
    wire_add_bits(terms, POLICY_APPROVAL_TIMEOUT, settings_integer(settings, KEY_APPROVAL_TIMEOUT));
    wire_add(terms, POLICY_CONTACT, settings_string(settings, KEY_CONTACT));
    wire_add(terms, POLICY_ON_APPROVAL, settings_string(settings, KEY_ON_APPROVAL));
    add_list(settings, KEY_APPROVERS, POLICY_APPROVER, terms);
    add_credentials(settings, terms);
    add_services(settings, terms);
    assignments_add(settings, account, terms);
    wire_add(lists, POLICY_NETWORK, network);
    file_rules_add(plan, lists);
    add_list(settings, KEY_EXCLUDED_COMMANDS, POLICY_EXCLUDED_COMMAND, lists);
    add_list(settings, KEY_PERMISSIONS_DENY, POLICY_DENIED_COMMAND, lists);
    add_list(settings, KEY_PERMISSIONS_ASK, POLICY_ASKED_COMMAND, lists);
    wire_add(lists, FIELD_RULES, exported);
    return lists->error < 0 ? text_fail(error, lists->error,
                                        "the account's rules come to more than 16 MiB; use fewer")
                            : 0;
}

static int open_file(const char *path, bool is_folder, char **error)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_OPEN);

    wire_add(&request, FIELD_PATH, path);
    wire_add(&request, FIELD_FLAGS, is_folder ? "" : NULL);
    return link_ask_for_fd(&request, error);
}

static void name_tree(char *name, size_t size)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_STAMP), answer = {0};

    wire_add(&request, FIELD_PATH, PADDOCK_POLICY_DIR);
    link_ask(&request, &answer, NULL);
    snprintf(name, size, "%s", wire_get(&answer, WIRE_TEXT) ? wire_get(&answer, WIRE_TEXT) : "");
}

static int run(void *data, struct wire_message *job, struct wire_message *lists, char **error)
{
    CLEANUP(wire_clear) struct wire_message terms = WIRE_MESSAGE(ASK_TERMS);
    const struct settings_account *account = data;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    int result = policy_load_through(&(struct policy_opener){open_file, name_tree}, &policy, error);

    if (result < 0)
        return result;
    wire_add(&terms, FIELD_DIGEST, policy_digest(policy));
    if (!account->name)
        change_describe(policy, &terms);
    else if ((result = describe(policy, account, &terms, lists, error)) < 0)
        wire_clear(lists);
    return result < 0 ? result : link_ask(&terms, NULL, error);
}

int main(int argc, char **argv)
{
    struct settings_account account = helper_account(argc, argv);

    helper_confine(filter_install_for_policy);
    helper_loop(run, NULL, &account);
}
