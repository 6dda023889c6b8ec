/* `paddock check`: validates the policy, or a file as if installed, and says what would change. */
#include "agent/cli/cli.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "managed/changes.h"
#include "managed/futile.h"

#include <sys/stat.h>

#define MAIN_FILE "policy.conf"
#define DROP_INS "policy.d/"

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) && streq(text + strlen(text) - strlen(suffix), suffix);
}

static bool is_drop_in_name(const char *name)
{
    return name[0] != '.' && !strchr(name, '/') &&
           (ends_with(name, ".conf") || ends_with(name, ".json"));
}

/* Only a regular file can be read twice. */
static bool looks_like_json(const char *path)
{
    struct stat status;
    char start[2] = "";
    CLEANUP(fclosep)
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

    if (file && fscanf(file, "\xef\xbb\xbf") != EOF && fscanf(file, " %1s", start) == 1)
        return start[0] == '{';
    return false;
}

/* Configuration tools validate a copy with a name of their own, so that may say nothing. */
static char *guess_name(const char *path)
{
    CLEANUP(freep) char *real = realpath(path, NULL);
    const char *name = basename(path);

    if (is_drop_in_name(name) && (ends_with(name, ".json") || (real && strstr(real, "/" DROP_INS))))
        return text_format(DROP_INS "%s", name);
    return strdup(!ends_with(name, ".conf") && looks_like_json(path) ? DROP_INS "candidate.json"
                                                                     : MAIN_FILE);
}

/* NULL if no file of that name would be read. */
static char *installed_name(const char *as)
{
    if (starts_with(as, PADDOCK_POLICY_DIR "/"))
        as += strlen(PADDOCK_POLICY_DIR "/");
    if (streq(as, MAIN_FILE))
        return strdup(as);
    if (starts_with(as, DROP_INS))
        as += strlen(DROP_INS);
    return is_drop_in_name(as) ? text_format(DROP_INS "%s", as) : NULL;
}

static void print_value(const char *sign, const json_t *change, const json_t *value)
{
    const char *profile = member_text(change, "profile");
    CLEANUP(freep) char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    CLEANUP(freep)
    char *line = text_format("%s%s%s%s %s", profile ? "[" : "", profile ? profile : "",
                             profile ? "] " : "", member_text(change, "key"), dumped ? dumped : "");
    CLEANUP(freep) char *shown = line ? text_escape(line) : NULL;

    printf("  %s %s\n", sign, shown ? shown : "");
}

static void print_changes(const json_t *changes)
{
    size_t index, i;
    json_t *change, *value;

    puts(json_array_size(changes) > 0 ? "It would change:" : "It would change nothing.");
    json_array_foreach (changes, index, change) {
        json_array_foreach (json_object_get(change, "removed"), i, value)
            print_value("-", change, value);
        json_array_foreach (json_object_get(change, "added"), i, value)
            print_value("+", change, value);
    }
}

static void print_report(const struct policy *policy, const struct policy_candidate *candidate,
                         const json_t *warnings, const json_t *changes)
{
    CLEANUP(freep) char *path = candidate ? text_escape(candidate->path) : NULL;
    CLEANUP(freep) char *name = candidate ? text_escape(candidate->name) : NULL;
    size_t index;
    json_t *text;

    json_array_foreach (policy_faults(policy), index, text)
        cli_fail("%s", json_string_value(text));
    json_array_foreach (warnings, index, text)
        cli_fail("warning: %s", json_string_value(text));
    if (json_array_size(policy_faults(policy)) > 0)
        return;
    if (!candidate) {
        puts("The policy in " PADDOCK_POLICY_DIR " is valid.");
    } else if (path && name) {
        printf("%s is valid as %s.\n", path, name);
        print_changes(changes);
    }
}

static int check(const struct policy_candidate *candidate, bool as_json)
{
    CLEANUP(policy_freep) struct policy *installed = NULL, *proposed = NULL;
    int r = policy_inspect(PADDOCK_POLICY_DIR, NULL, &installed);

    if (r >= 0 && candidate)
        r = policy_inspect(PADDOCK_POLICY_DIR, candidate, &proposed);
    if (r < 0)
        return cli_fail("cannot check the policy: %s", strerror(-r));

    const struct policy *policy = candidate ? proposed : installed;
    bool valid = json_array_size(policy_faults(policy)) == 0;
    json_auto_t *changes = valid && candidate
                               ? changes_between(policy_rules(installed), policy_rules(proposed))
                               : json_array();
    json_auto_t *warnings = futile_warnings(policy);
    if (!changes || !warnings)
        return cli_fail("cannot compare the policies: %s", strerror(ENOMEM));
    if (!as_json)
        print_report(policy, candidate, warnings, changes);
    else if (cli_print_json(json_pack("{sb sO sO sO}", "valid", valid, "errors",
                                      policy_faults(policy), "warnings", warnings, "changes",
                                      changes)) != CLI_EXIT_OK)
        return CLI_EXIT_FINDING;
    return valid ? CLI_EXIT_OK : CLI_EXIT_FINDING;
}

int cli_check(const struct cli_call *call)
{
    const char *confined = getenv("PADDOCK_CONFINED");

    if (call->n_operands == 0 && confined && streq(confined, "yes"))
        return cli_fail("the policy's files are hidden in the sandbox; see \"paddock show\"");
    if (call->n_operands == 0)
        return call->as ? cli_misuse(call, "--as needs a FILE to check") : check(NULL, call->json);

    CLEANUP(freep) char *name = call->as ? installed_name(call->as) : guess_name(call->operands[0]);
    if (!name)
        return cli_misuse(call, "--as takes " MAIN_FILE ", or a drop-in's name that ends in .conf "
                                "or .json");
    return check(&(struct policy_candidate){call->operands[0], name}, call->json);
}
