/* paddock apply: tests a whole tree, and makes it the policy in one step. */
#include "agent/cli/inquiry.h"
#include "agent/cli/policy/review.h"
#include "agent/cli/policy/trees.h"
#include "agent/enrollment/enrollment.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/supply.h"
#include "agent/lib/text.h"
#include "agent/session/files/explain.h"
#include "managed/rules.h"

#include <systemd/sd-daemon.h>

struct application {
    const char *source;
    struct policy *policy;
    json_t *review;
    struct list names; /* at the top: the new tree's, and those of the tree in force */
    struct snapshot wanted, in_force;
};

static void application_done(struct application *application)
{
    policy_free(application->policy);
    json_decref(application->review);
    list_clear(&application->names);
    snapshot_clear(&application->wanted);
    snapshot_clear(&application->in_force);
}

static int read_trees(struct application *application, char **error)
{
    struct snapshot *wanted = &application->wanted;
    int result = snapshot_list(application->source, &application->names);

    if (result < 0)
        return text_fail(error, result, "%s: %m", application->source);
    if ((result = snapshot_read(wanted, application->source, &application->names, error)) < 0)
        return result;
    if (!snapshot_find(wanted, "policy.d"))
        snapshot_add(wanted, (struct snapshot_entry){copy_text("policy.d"), S_IFDIR | 0755});
    for (struct snapshot_entry *e = wanted->entries; e < wanted->entries + wanted->count; e++) {
        e->mode &= S_IFMT | 0755;
        e->uid = e->gid = 0;
    }
    list_add(&application->names, "policy.d");
    trees_add_linked(&application->names);
    return trees_read_in_force(&application->names, &application->in_force, error);
}

/* What follows /etc/paddock/ in the path, however that is spelt, or NULL. The caller frees it. */
static char *name_in_tree(const char *path)
{
    CLEANUP(freep) char *normal = path && *path == '/' ? explain_normalize(path) : NULL;

    return normal && starts_with(normal, PADDOCK_POLICY_DIR "/")
               ? copy_text(normal + strlen(PADDOCK_POLICY_DIR "/"))
               : NULL;
}

/* The tree's entry for a path in /etc/paddock. Otherwise *stays says whether the host's file does.
 */
static struct snapshot_entry *find_file(const struct application *application, const char *path,
                                        bool *stays)
{
    CLEANUP(freep) char *name = name_in_tree(path), *top = NULL;

    *stays = true;
    if (!name)
        return NULL;
    top = must(strndup(name, strcspn(name, "/")));
    *stays = !list_has(&application->names, top);
    return snapshot_find(&application->wanted, name);
}

static bool is_open_to_anyone(const char *file)
{
    CLEANUP(freep) char *path = realpath(file, NULL);
    struct stat status;

    if (!path || stat(path, &status) < 0 || !(status.st_mode & S_IROTH))
        return false;
    for (char *slash; (slash = strrchr(path, '/')) > path;) {
        *slash = '\0';
        if (stat(path, &status) == 0 && !(status.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

/* git keeps no mode that would make a secret root's alone, so the policy's word counts. */
static void close_secret(struct application *application, struct snapshot_entry *entry)
{
    CLEANUP(freep) char *file = path_join(application->source, entry->name);
    CLEANUP(freep)
    char *warning = text_format("%s is a secret that anyone on this host can read there; run "
                                "chmod 600 on it, and replace the secret if others had the chance",
                                file);

    if ((entry->mode & S_IROTH) && is_open_to_anyone(file))
        json_array_append_new(json_object_get(application->review, "warnings"), node_text(warning));
    entry->mode &= S_IFMT | 0600;
}

static void check_supply(struct application *application, const struct rule *rule, const char *path,
                         bool is_secret)
{
    CLEANUP(freep) char *error = NULL, *warning = NULL;
    CLEANUP(closep) int fd = -1;
    struct snapshot_entry *entry;
    bool stays;

    if (!path)
        return;
    if ((entry = find_file(application, path, &stays)) && is_secret)
        close_secret(application, entry);
    if (!entry && stays)
        fd = supply_open(path, is_secret, &error);
    if (entry || fd >= 0)
        return;
    warning = text_format("%s:%u: %s%s", json_string_value(rule->source), rule->line,
                          error ? error : path, error ? "" : " is not in the tree");
    json_array_append_new(json_object_get(application->review, "warnings"), node_text(warning));
}

/* Without one of these, each command that the rule is for would be refused. */
static void check_program(struct application *application, const struct rule *rule)
{
    const char *path = json_string_value(rule->value);
    bool stays;
    const struct snapshot_entry *entry = find_file(application, path, &stays);

    if (entry ? !(entry->mode & S_IXUSR) : !stays || access(path, X_OK) < 0)
        review_add_error(application->review,
                         text_format("%s:%u: %s is no program on this host; install it first",
                                     json_string_value(rule->source), rule->line, path));
}

static void check_against_host(struct application *application)
{
    const struct rules *rules = policy_rules(application->policy);

    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        check_supply(application, rule, member_text(rule->value, "valueFile"), true);
        check_supply(application, rule, member_text(rule->value, "caKeyPath"), true);
        check_supply(application, rule, member_text(rule->value, "caCertPath"), false);
        check_supply(application, rule, member_text(rule->value, "knownHosts"), false);
        if (key_table[rule->key].form.type == TYPE_FILE)
            check_program(application, rule);
        if (starts_with(key_name(rule->key), "limits.") && sd_booted() <= 0)
            review_add_error(application->review,
                             text_format("%s:%u: %s needs systemd, which does not run this host",
                                         json_string_value(rule->source), rule->line,
                                         key_name(rule->key)));
    }
}

/* A certificate goes with its key. */
static void list_secrets(const struct policy *policy, struct list *names)
{
    static const char *const members[] = {"valueFile", "caKeyPath", "caCertPath"};
    const struct rules *rules = policy_rules(policy);

    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        for (size_t i = 0; i < COUNT(members); i++) {
            char *name = name_in_tree(member_text(rule->value, members[i]));

            if (name)
                list_take(names, name);
        }
}

/*
 * An earlier value of a secret may have leaked, so the present one stays, and so does the absence
 * of one that was deleted from under its rule. Only a secret that left with its rule comes back.
 */
static void keep_secrets(struct application *application, const struct policy *installed)
{
    CLEANUP(list_clear) struct list now = {0}, then = {0};

    list_secrets(installed, &now);
    list_secrets(application->policy, &then);
    for (size_t i = 0; i < now.count; i++)
        if (snapshot_find(&application->wanted, now.items[i]))
            snapshot_follow(&application->wanted, &application->in_force, now.items[i]);
    for (size_t i = 0; i < then.count; i++)
        if (snapshot_find(&application->in_force, then.items[i]))
            snapshot_follow(&application->wanted, &application->in_force, then.items[i]);
}

/* A deny in a file with a misspelt name would be lost, and the allows beside it go live. */
static void check_drop_in_names(struct application *application, const struct list *changed)
{
    for (size_t i = 0; i < changed->count; i++) {
        const char *name = changed->items[i], *dot = strrchr(basename(name), '.');

        if (starts_with(name, "policy.d/") && !strchr(name + strlen("policy.d/"), '/') &&
            snapshot_find(&application->wanted, name) &&
            (!dot || (!streq(dot, ".conf") && !streq(dot, ".json"))))
            review_add_error(
                application->review,
                text_format("%s/%s: would not be read; end its name in .conf or .json, or "
                            "move it out of policy.d",
                            application->source, name));
    }
}

static int review(struct application *application, char **error)
{
    CLEANUP(policy_freep) struct policy *installed = NULL;
    CLEANUP(list_clear) struct list changed = {0};
    json_t *files;
    int result = read_trees(application, error);

    if (result < 0)
        return result;
    if ((result = policy_inspect_copy(application->source, true, &application->policy)) < 0 ||
        (result = policy_inspect(PADDOCK_POLICY_DIR, NULL, &installed)) < 0)
        return text_fail(error, result, "cannot read the policy: %m");
    if (streq(application->source, TREES_PREVIOUS))
        keep_secrets(application, installed);
    application->review = review_policy(application->policy, installed);
    if (review_is_valid(application->review))
        check_against_host(application);
    snapshot_compare(&application->wanted, &application->in_force, &changed);
    if (!streq(application->source, TREES_PREVIOUS))
        check_drop_in_names(application, &changed);
    files = json_array();
    for (size_t i = 0; review_is_valid(application->review) && i < changed.count; i++)
        json_array_append_new(files, node_text(changed.items[i]));
    json_object_update_new(application->review, json_pack("{so sb}", "files", files, "changed",
                                                          json_array_size(files) > 0));
    return 0;
}

/* The source may have changed between the snapshot and the tests. */
static int check_written(const struct application *application, const char *tree, char **error)
{
    CLEANUP(policy_freep) struct policy *written = NULL;

    if (policy_inspect_copy(tree, true, &written) == 0 &&
        json_array_size(policy_faults(written)) == 0 &&
        streq(policy_digest(written), policy_digest(application->policy)))
        return 0;
    return text_fail(error, -EAGAIN, "%s changed while it was read; try again",
                     application->source);
}

static int record(const struct application *application, const char *person, char **error)
{
    const char *digest = policy_digest(application->policy);
    CLEANUP(freep)
    char *changes = json_dumps(json_object_get(application->review, "changes"), JSON_COMPACT);
    CLEANUP(freep)
    char *files = json_dumps(json_object_get(application->review, "files"), JSON_COMPACT);
    int result =
        audit_record(AUDIT_APPLY,
                     AUDIT_FIELDS({"POLICY", digest}, {"LOGIN_USER", person}, {"CHANGES", changes},
                                  {"FILES", files}, {"SOURCE", application->source}),
                     "%s applies policy %.12s", person, digest);

    return result < 0 ? text_fail(error, result, "cannot write the audit record: %m") : 0;
}

static int put_in_force(const struct application *application, char **error)
{
    CLEANUP(freep) char *person = cli_person(), *tree = NULL;
    json_auto_t *note = json_pack("{so ss}", "person", node_text(person), "digest",
                                  policy_digest(application->policy));
    CLEANUP(freep) char *text = must(json_dumps(note, JSON_COMPACT));
    int result;

    if ((result = trees_write(&application->wanted, &tree)) < 0 ||
        (result = check_written(application, tree, error)) < 0 ||
        (result = trees_link(&application->names, &application->in_force)) < 0 ||
        (result = record(application, person, error)) < 0 ||
        (result = trees_switch(tree, text)) < 0)
        if (!*error)
            text_fail(error, result, "cannot write to " PADDOCK_POLICY_DIR ": %s",
                      result == -EXDEV ? "its file system cannot replace a folder in one step; "
                                         "move the files out of its folders, and apply again"
                                       : strerror(-result));
    trees_tidy();
    return result;
}

static void print_outcome(const struct cli_call *call, const json_t *review)
{
    const json_t *name;
    size_t i;

    review_print_faults(review);
    if (!review_is_valid(review)) {
        cli_fail("nothing was applied; the policy in force stays");
        return;
    }
    if (!json_is_true(json_object_get(review, "changed"))) {
        puts("That tree is the policy already.");
        return;
    }
    puts(call->dry_run ? "It would change:" : "Applied. It changes:");
    json_array_foreach (json_object_get(review, "files"), i, name)
        printf("  file %s\n", json_string_value(name));
    review_print_changes(review);
}

int cli_apply(const struct cli_call *call)
{
    CLEANUP(application_done) struct application application = {call->operands[0]};
    CLEANUP(freep) char *error = NULL;
    CLEANUP(closep) int lock = -1;

    if (call->previous == (call->n_operands == 1))
        return cli_misuse(call, "give a DIR or --previous");
    lock = enrollment_lock(&error);
    if (lock < 0)
        return cli_fail("cannot apply a policy: %s", error);
    if (call->previous && access(application.source = TREES_PREVIOUS, F_OK) < 0)
        return cli_fail("there is no previous policy; only \"paddock apply\" keeps one");
    umask(022);
    if (review(&application, &error) < 0 ||
        (json_is_true(json_object_get(application.review, "changed")) && !call->dry_run &&
         put_in_force(&application, &error) < 0))
        return cli_fail_escaped("%s", error);
    if (!call->json)
        print_outcome(call, application.review);
    else if (cli_print_json(json_incref(application.review)) != CLI_EXIT_OK)
        return CLI_EXIT_FINDING;
    return review_is_valid(application.review) ? CLI_EXIT_OK : CLI_EXIT_FINDING;
}
