#include "managed/policy.h"

#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "managed/advice.h"
#include "managed/digest.h"
#include "managed/merge.h"
#include "managed/rules.h"
#include "managed/shipped.h"

#include <fcntl.h>
#include <limits.h>

#define POLICY_TREE_NAME_SIZE 64
#define SWITCHES_MAX 100 /* of the tree, while one reader tries */

struct watched {
    struct watched *next;
    struct file_stamp stamp;
    char path[];
};

struct policy {
    struct rules rules;
    struct watched *watched;
    json_t *faults, *warnings;
    bool missing; /* policy.conf is, and nothing else is wrong */
    char digest[DIGEST_SIZE];
    char tree[POLICY_TREE_NAME_SIZE];
};

struct loader {
    struct policy *policy;
    const char *directory;
    uid_t owner;
    const struct policy_candidate *candidate;
    const char *target; /* the path that the candidate would have */
    bool candidate_read;
    json_t *contents; /* names and digests, in the order read */
    bool failed;      /* memory ran out */
    bool is_copy, for_this_host;
    const struct policy_opener *opener; /* or NULL */
};

static void watch(struct loader *loader, const char *path)
{
    struct watched *watched = malloc(sizeof(*watched) + strlen(path) + 1);

    loader->failed |= !watched;
    if (!watched)
        return;
    *watched = (struct watched){loader->policy->watched, file_stamp(path)};
    memcpy(watched->path, path, strlen(path) + 1);
    loader->policy->watched = watched;
}

static void append(struct loader *loader, json_t *texts, json_t *text)
{
    loader->failed |= json_array_append_new(texts, text) < 0;
}

static int read_candidate(const char *path, char **text, char **error)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

    /* Opening never waits for a writer, but reading from a pipe that has one does. */
    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0)
        return text_fail(error, -errno, "%s: %s; name a readable file", path, strerror(errno));
    return file_read(fd, path, text, error);
}

/* Whether the name in /etc/paddock that leads to the file is no link of `paddock apply`'s. */
static bool is_placed_by_hand(const char *name)
{
    CLEANUP(freep)
    char *top = text_format(PADDOCK_POLICY_DIR "/%.*s", (int)strcspn(name, "/"), name);
    char target[PATH_MAX] = "";

    return !starts_with(name, "policy.d/") && access(top, F_OK) == 0 &&
           (readlink(top, target, sizeof(target) - 1) < 0 ||
            !starts_with(target, POLICY_TREE_LINK "/"));
}

static int read_from_copy(const struct loader *loader, const char *path, char **text, char **error)
{
    const char *top = path_is_within(path, loader->directory)    ? loader->directory
                      : path_is_within(path, PADDOCK_POLICY_DIR) ? PADDOCK_POLICY_DIR
                                                                 : NULL;
    const char *name = top ? path + strlen(top) + strspn(path + strlen(top), "/") : NULL;
    CLEANUP(freep) char *own = name ? path_join(loader->directory, name) : NULL;
    CLEANUP(freep) char *installed = name ? path_join(PADDOCK_POLICY_DIR, name) : NULL;

    if (!name)
        return file_read_guarded(path, loader->owner, text, error);
    while (starts_with(name, "./"))
        name += strlen("./");
    if (loader->for_this_host && !streq(name, "policy.conf") && access(own, F_OK) < 0 &&
        is_placed_by_hand(name))
        return file_read_guarded(installed, 0, text, error);
    if (*name == '.' || strstr(name, "/."))
        return text_fail(error, -EINVAL,
                         "%s: a name that starts with a dot is no part of the tree; rename or move "
                         "the file",
                         own);
    return file_read_guarded(own, FILE_ANY_OWNER, text, error);
}

static int read_installed(const struct loader *loader, const char *path, char **text, char **error)
{
    CLEANUP(closep)
    int fd = loader->opener ? loader->opener->open(path, false, error)
                            : guard_open(path, loader->owner, error);

    return fd < 0 ? fd : file_read(fd, path, text, error);
}

static int read_text(void *context, const char *path, char **text, char **error)
{
    struct loader *loader = context;
    bool is_candidate = loader->target && streq(path, loader->target);
    char digest[DIGEST_SIZE];

    watch(loader, path);
    loader->candidate_read |= is_candidate;

    int r = is_candidate      ? read_candidate(loader->candidate->path, text, error)
            : loader->is_copy ? read_from_copy(loader, path, text, error)
                              : read_installed(loader, path, text, error);
    if (r < 0)
        return r;
    digest_text(*text, digest);
    append(loader, loader->contents, json_pack("[os]", node_text(basename(path)), digest));
    return 0;
}

static bool has_suffix(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');

    return dot && streq(dot, suffix);
}

static int read_rules(struct loader *loader, const char *path, bool is_main, char **error)
{
    const struct node_includer includer = {loader->directory, read_text, loader};
    const char *source =
        loader->target && streq(path, loader->target) ? loader->candidate->path : path;
    bool is_json = has_suffix(path, ".json");
    CLEANUP(node_freep) struct node *root = NULL;
    CLEANUP(freep) char *text = NULL;

    int r = read_text(loader, path, &text, error);
    if (r < 0)
        return r;
    if (file_is_blank(text))
        return text_fail(error, -EINVAL, "%s:1: the file is empty; restore it%s", source,
                         is_main ? "" : ", or remove it");
    r = is_json ? node_read_json(text, source, &root, error)
                : node_read_conf(text, source, &includer, &root, error);
    if (r < 0)
        return r;
    if (is_main && !root->first)
        return text_fail(error, -EINVAL,
                         "%s:1: the file sets nothing, as if cut short; restore it, or write "
                         "\"sandbox = {};\" for the defaults",
                         source);
    r = rules_read(&loader->policy->rules, root, is_json ? RULES_MANAGED_JSON : RULES_CONF);
    if (is_main)
        shipped_mark(&loader->policy->rules, source);
    return r;
}

static int load_file(struct loader *loader, const char *path, bool is_main)
{
    struct policy *policy = loader->policy;
    CLEANUP(freep) char *error = NULL;
    bool before = loader->candidate_read;
    size_t index;
    int r = read_rules(loader, path, is_main, &error);
    json_t *note, *faults = !loader->candidate || loader->candidate_read != before
                                ? policy->faults
                                : policy->warnings;

    loader->failed |= r == -ENOMEM;
    if (r < 0)
        append(loader, faults, node_text(error));
    json_array_foreach (policy->rules.faults, index, note)
        append(loader, faults, rules_note_text(note));
    json_array_clear(policy->rules.faults);
    return r;
}

static void load_drop_in(struct loader *loader, const char *folder, const char *name)
{
    CLEANUP(freep) char *path = text_format("%s/%s", folder, name);
    CLEANUP(freep)
    char *skipped = text_format(
        "%s/%s: the file is not read; a drop-in's name ends in .conf or .json", folder, name);

    loader->failed |= !path;
    if (path && (has_suffix(name, ".conf") || has_suffix(name, ".json")))
        load_file(loader, path, false);
    else
        append(loader, loader->policy->warnings, node_text(skipped));
}

/* Not in the locale's order, which may differ between readers. */
static void list_drop_ins(struct loader *loader, const char *folder, struct list *names)
{
    CLEANUP(closedirp) DIR *list = NULL;
    CLEANUP(freep) char *error = NULL;
    const struct dirent *entry;
    int fd;

    watch(loader, folder);
    fd = loader->opener
             ? loader->opener->open(folder, true, &error)
             : guard_open_folder(folder, loader->is_copy ? GUARD_ANY_OWNER : loader->owner, &error);
    if (fd < 0 && fd != GUARD_NO_FOLDER)
        append(loader, loader->candidate ? loader->policy->warnings : loader->policy->faults,
               node_text(error));
    for (list = fd < 0 ? NULL : must(fdopendir(fd)); list && (errno = 0, entry = readdir(list));)
        if (*entry->d_name != '.')
            list_add(names, entry->d_name);
    loader->failed |= list && errno != 0;
    if (loader->candidate && starts_with(loader->candidate->name, "policy.d/"))
        list_add(names, basename(loader->candidate->name));
    list_sort(names);
}

static void load_drop_ins(struct loader *loader, const char *folder)
{
    CLEANUP(list_clear) struct list names = {0};

    list_drop_ins(loader, folder, &names);
    for (size_t i = 0; i < names.count; i++)
        load_drop_in(loader, folder, names.items[i]);
}

static int load(struct loader *loader)
{
    struct policy *policy = loader->policy;
    CLEANUP(freep) char *main_file = text_format("%s/policy.conf", loader->directory);
    CLEANUP(freep) char *folder = text_format("%s/policy.d", loader->directory);

    if (!main_file || !folder || !policy->faults || !policy->warnings)
        return -ENOMEM;
    watch(loader, loader->directory);

    int r = load_file(loader, main_file, true);
    load_drop_ins(loader, folder);
    if (loader->candidate && !loader->candidate_read)
        load_file(loader, loader->target, false);
    policy->missing = r == -ENOENT && json_array_size(policy->faults) == 1;
    if (loader->failed || advice_collect(&policy->rules, policy->warnings) < 0)
        return -ENOMEM;
    return digest_json(loader->contents, policy->digest);
}

static int load_new(struct loader loader, struct policy **policy)
{
    CLEANUP(policy_freep) struct policy *loaded = allocate(1, sizeof(*loaded));
    json_auto_t *contents = json_array();

    loaded->faults = json_array();
    loaded->warnings = json_array();
    loader.policy = loaded;
    loader.contents = contents;

    int r = load(&loader);
    if (r < 0)
        return r;
    *policy = take_ptr(&loaded);
    return 0;
}

static void read_tree_name(const struct loader *loader, char name[static POLICY_TREE_NAME_SIZE])
{
    CLEANUP(freep) char *link = path_join(loader->directory, POLICY_TREE_LINK);
    ssize_t length = loader->opener ? 0 : readlink(link, name, POLICY_TREE_NAME_SIZE - 1);

    name[length > 0 ? length : 0] = '\0';
    if (loader->opener)
        loader->opener->name_tree(name, POLICY_TREE_NAME_SIZE);
}

/* No two trees have the same name, so files that were read between two equal ones are of one tree.
 */
static int load_one_tree(struct loader loader, struct policy **policy)
{
    /* The installed policy is root's alone. One elsewhere may also be the caller's own. */
    loader.owner = streq(loader.directory, PADDOCK_POLICY_DIR) ? 0 : geteuid();
    for (int tries = 0; tries < SWITCHES_MAX; tries++) {
        CLEANUP(policy_freep) struct policy *loaded = NULL;
        char before[POLICY_TREE_NAME_SIZE];

        read_tree_name(&loader, before);

        int r = load_new(loader, &loaded);
        if (r < 0)
            return r;
        read_tree_name(&loader, loaded->tree);
        if (streq(before, loaded->tree)) {
            *policy = take_ptr(&loaded);
            return 0;
        }
    }
    return -EAGAIN;
}

int policy_inspect(const char *directory, const struct policy_candidate *candidate,
                   struct policy **policy)
{
    CLEANUP(freep)
    char *target = !candidate                  ? NULL
                   : candidate->name[0] == '/' ? copy_text(candidate->name)
                                               : text_format("%s/%s", directory, candidate->name);

    return load_one_tree((struct loader){NULL, directory, .candidate = candidate, target}, policy);
}

int policy_inspect_copy(const char *directory, bool for_this_host, struct policy **policy)
{
    return load_new((struct loader){NULL, directory, geteuid(), .is_copy = true,
                                    .for_this_host = for_this_host},
                    policy);
}

int policy_verdict(const struct policy *policy, char **error)
{
    if (json_array_size(policy->faults) == 0)
        return 0;
    *error = rules_join(policy->faults);
    return policy->missing ? -ENOENT : -EINVAL;
}

static int load_valid(struct loader loader, struct policy **policy, char **error)
{
    CLEANUP(policy_freep) struct policy *loaded = NULL;
    int r = load_one_tree(loader, &loaded);

    if (r < 0)
        return text_fail(error, r, "%s: %m", loader.directory);
    r = policy_verdict(loaded, error);
    if (r < 0)
        return r;
    *policy = take_ptr(&loaded);
    return 0;
}

int policy_load(const char *directory, struct policy **policy, char **error)
{
    return load_valid((struct loader){NULL, directory}, policy, error);
}

int policy_load_through(const struct policy_opener *opener, struct policy **policy, char **error)
{
    return load_valid((struct loader){NULL, PADDOCK_POLICY_DIR, .opener = opener}, policy, error);
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    for (struct watched *watched = policy->watched, *next; watched; watched = next) {
        next = watched->next;
        free(watched);
    }
    rules_clear(&policy->rules);
    json_decref(policy->faults);
    json_decref(policy->warnings);
    free(policy);
}

void policy_freep(struct policy **policy)
{
    policy_free(*policy);
}

bool policy_is_current(const struct policy *policy)
{
    for (const struct watched *watched = policy->watched; watched; watched = watched->next) {
        struct file_stamp now = file_stamp(watched->path);

        if (!file_stamp_holds(&watched->stamp, &now))
            return false;
    }
    return true;
}

const char *policy_digest(const struct policy *policy)
{
    return policy->digest;
}

const char *policy_tree(const struct policy *policy)
{
    return policy->tree;
}

const json_t *policy_warnings(const struct policy *policy)
{
    return policy->warnings;
}

const json_t *policy_faults(const struct policy *policy)
{
    return policy->faults;
}

const struct rules *policy_rules(const struct policy *policy)
{
    return &policy->rules;
}

/* A profile that applies is cut down to its name and this account. */
char *policy_export(const struct policy *policy, const struct settings_account *account)
{
    json_auto_t *all = json_pack("{s:s, s:[]}", "digest", policy->digest, "rules");

    for (const struct rule *rule = policy->rules.items;
         rule != policy->rules.items + policy->rules.count; rule++) {
        json_t *profile;

        if (!merge_applies(rule, account))
            continue;
        profile = rule->profile
                      ? json_pack("{s:O*, s:[s]}", "name", json_object_get(rule->profile, "name"),
                                  "accounts", account->name)
                      : json_null();
        if (json_array_append_new(json_object_get(all, "rules"),
                                  json_pack("[iiibb O? O? O o]", rule->key, rule->origin,
                                            rule->line, rule->is_base, rule->gives_way, rule->value,
                                            rule->written, rule->source, profile)) < 0)
            return NULL;
    }
    return json_dumps(all, JSON_COMPACT);
}

static json_t *unless_null(json_t *value)
{
    return json_is_null(value) ? NULL : value;
}

struct policy *policy_import(const char *text, const char *fault)
{
    struct policy *policy = allocate(1, sizeof(*policy));
    json_auto_t *all = text ? json_loads(text, 0, NULL) : NULL;
    json_t *item;
    size_t i;

    policy->faults = json_array();
    if (!all)
        json_array_append_new(policy->faults,
                              node_text(fault ? fault : "the policy cannot be read"));
    snprintf(policy->digest, sizeof(policy->digest), "%s", all ? member_text(all, "digest") : "");
    json_array_foreach (json_object_get(all, "rules"), i, item) {
        struct rule rule = {.is_base = json_is_true(json_array_get(item, 3)),
                            .gives_way = json_is_true(json_array_get(item, 4)),
                            .value = unless_null(json_array_get(item, 5)),
                            .written = unless_null(json_array_get(item, 6)),
                            .source = json_array_get(item, 7),
                            .profile = unless_null(json_array_get(item, 8))};

        json_unpack(item, "[iii]", &rule.key, &rule.origin, &rule.line);
        rules_add(&policy->rules, &rule);
    }
    return policy;
}
