/* `paddock check`: tests the policy, a copy or a file as if installed, and says what would change.
 */
#include "agent/cli/cli.h"
#include "agent/cli/policy/replay.h"
#include "agent/cli/policy/review.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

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

static void print_report(const struct cli_call *call, const struct policy_candidate *candidate,
                         bool is_compared, const json_t *review)
{
    CLEANUP(freep)
    char *path = text_escape(candidate    ? candidate->path
                             : call->root ? call->root
                                          : PADDOCK_POLICY_DIR);
    CLEANUP(freep) char *name = candidate ? text_escape(candidate->name) : NULL;
    json_int_t count = json_integer_value(json_object_get(review, "expectations"));

    review_print_faults(review);
    if (!review_is_valid(review))
        return;
    if (candidate)
        printf("%s is valid as %s.\n", path, name);
    else
        printf("The policy in %s is valid.\n", path);
    if (count > 0)
        printf("It meets its %lld expectation%s.\n", count, count == 1 ? "" : "s");
    if (is_compared)
        puts(json_array_size(json_object_get(review, "changes")) > 0 ? "It would change:"
                                                                     : "It would change nothing.");
    review_print_changes(review);
    if (call->replay)
        replay_print(json_object_get(review, "replay"));
}

/* A copy is compared with the installed policy only where there is one. */
static int check(const struct cli_call *call, const struct policy_candidate *candidate)
{
    CLEANUP(policy_freep) struct policy *installed = NULL, *proposed = NULL;
    int r = policy_inspect(PADDOCK_POLICY_DIR, NULL, &installed), status;

    if (r >= 0 && (candidate || call->root))
        r = candidate ? policy_inspect(PADDOCK_POLICY_DIR, candidate, &proposed)
                      : policy_inspect_copy(call->root, false, &proposed);
    if (r < 0)
        return cli_fail("cannot check the policy: %s", strerror(-r));

    const struct policy *policy = proposed ? proposed : installed;
    bool is_compared = candidate || (proposed && json_array_size(policy_faults(installed)) == 0);
    json_auto_t *review = review_policy(policy, is_compared ? installed : NULL);
    json_t *replayed = NULL;

    if (call->replay && review_is_valid(review)) {
        if ((status = replay_run(call, policy, &replayed)) != CLI_EXIT_OK)
            return status;
        json_object_set_new(review, "replay", replayed);
    }
    if (!call->json)
        print_report(call, candidate, is_compared, review);
    else if (cli_print_json(json_incref(review)) != CLI_EXIT_OK)
        return CLI_EXIT_FINDING;
    return review_is_valid(review) ? CLI_EXIT_OK : CLI_EXIT_FINDING;
}

int cli_check(const struct cli_call *call)
{
    const char *confined = getenv("PADDOCK_CONFINED");

    if (!call->replay && (call->since || call->until || call->directory || call->account ||
                          call->home || call->groups.count > 0))
        return cli_misuse(call, "that option goes with --replay");
    if (call->root && call->n_operands > 0)
        return cli_misuse(call, "give --root or a FILE, not both");
    if (call->n_operands == 0 && !call->root && confined && streq(confined, "yes"))
        return cli_fail("the policy's files are hidden in the sandbox; see \"paddock show\"");
    if (call->n_operands == 0)
        return call->as ? cli_misuse(call, "--as needs a FILE to check") : check(call, NULL);

    CLEANUP(freep) char *name = call->as ? installed_name(call->as) : guess_name(call->operands[0]);
    if (!name)
        return cli_misuse(call, "--as takes " MAIN_FILE ", or a drop-in's name that ends in .conf "
                                "or .json");
    return check(call, &(struct policy_candidate){call->operands[0], name});
}
