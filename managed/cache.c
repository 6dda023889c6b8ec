#include "managed/cache.h"

#include "agent/lib/text.h"
#include "managed/locate.h"
#include "managed/merge.h"
#include "managed/untrusted.h"

#define IDLE_PROJECTS 17 /* 16, and "no project" */

struct slot {
    struct locate_file found;
    struct untrusted_file file;
};

struct project {
    char *root; /* empty for none */
    struct slot local, shared;
    struct settings *settings[2]; /* without and with the scrub variable */
    uint64_t used;
};

struct settings_cache {
    struct settings_cache_options options;
    json_t *texts; /* what the options point to */
    const char **groups;
    struct policy *policy; /* valid or not */
    struct slot user, flag;
    struct project **projects;
    size_t n_projects;
    uint64_t clock;
};

static void own_text(struct settings_cache *cache, const char **text)
{
    json_t *copy = json_string_nocheck(*text);

    json_array_append_new(cache->texts, copy);
    *text = json_string_value(copy);
}

struct settings_cache *settings_cache_new(const struct settings_cache_options *options)
{
    struct settings_cache *made = allocate(1, sizeof(*made));
    struct settings_cache_options *own = &made->options;
    size_t n_groups = 0;

    while (options->account.groups && options->account.groups[n_groups])
        n_groups++;
    *own = *options;
    made->texts = json_array();
    own->account.groups = made->groups = allocate(n_groups + 1, sizeof(char *));
    own_text(made, &own->policy_directory);
    own_text(made, &own->account.name);
    own_text(made, &own->account.home);
    own_text(made, &own->flag_file);
    own_text(made, &own->own_workspace);
    for (size_t i = 0; i < n_groups; i++) {
        made->groups[i] = options->account.groups[i];
        own_text(made, &made->groups[i]);
    }
    return made;
}

static void forget_settings(struct project *project)
{
    for (size_t i = 0; i < COUNT(project->settings); i++)
        settings_unref(take_ptr(&project->settings[i]));
}

static void forget_all_settings(struct settings_cache *cache)
{
    for (size_t i = 0; i < cache->n_projects; i++)
        forget_settings(cache->projects[i]);
}

static void free_project(struct project *project)
{
    forget_settings(project);
    untrusted_clear(&project->local.file);
    untrusted_clear(&project->shared.file);
    free(project->root);
    free(project);
}

void settings_cache_free(struct settings_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < cache->n_projects; i++)
        free_project(cache->projects[i]);
    untrusted_clear(&cache->user.file);
    untrusted_clear(&cache->flag.file);
    policy_free(cache->policy);
    json_decref(cache->texts);
    free(cache->projects);
    free(cache->groups);
    free(cache);
}

void settings_cache_freep(struct settings_cache **cache)
{
    settings_cache_free(*cache);
}

void settings_cache_set_policy(struct settings_cache *cache, struct policy *policy)
{
    if (!policy || !cache->policy || !streq(policy_digest(cache->policy), policy_digest(policy)))
        forget_all_settings(cache);
    policy_free(cache->policy);
    cache->policy = policy;
}

int settings_cache_set_flag_text(struct settings_cache *cache, const char *name, const char *text)
{
    cache->flag.found.present = true;
    return untrusted_parse(&cache->options.account, name, text, &cache->flag.file);
}

static int refresh_policy(struct settings_cache *cache, char **error)
{
    const char *directory = cache->options.policy_directory;
    int r;

    /* An invalid one is read each time: its cause may lie in a folder that is not watched. */
    if (directory && (!settings_cache_policy(cache) || !policy_is_current(cache->policy))) {
        struct policy *policy = NULL;

        r = policy_inspect(directory, NULL, &policy);
        settings_cache_set_policy(cache, policy);
        if (r < 0)
            return text_fail(error, r, "%s: %m", directory);
    }
    r = policy_verdict(cache->policy, error);
    if (r != -ENOENT || !cache->options.own_workspace)
        return r;
    free(take_ptr(error));
    return 0;
}

/* Gives 1 if what the file says has changed. */
static int refresh_slot(const struct settings_cache *cache, struct slot *slot, enum scope scope,
                        const char *folder, const char *name, const struct locate_file *found,
                        char **error)
{
    struct untrusted_file file = {0};
    bool changed = found->fixed != slot->found.fixed;

    if (found->present == slot->found.present && !slot->file.fault &&
        (!found->present || file_stamp_holds(&slot->found.stamp, &found->stamp))) {
        slot->found = *found;
        return changed;
    }

    int r = found->present ? untrusted_read(&cache->options.account, cache->options.open_file,
                                            scope, folder, name, &file, error)
                           : 0;
    if (r < 0)
        return r;
    changed |= !streq(file.digest, slot->file.digest);
    untrusted_clear(&slot->file);
    *slot = (struct slot){*found, file};
    return changed;
}

/* A new project replaces the idle one that was used longest ago, and never one with commands. */
static struct project *find_project(struct settings_cache *cache, const char *root)
{
    struct project **slot = NULL;
    size_t n_idle = 0;

    for (size_t i = 0; i < cache->n_projects; i++) {
        struct project *project = cache->projects[i];

        if (streq(project->root, root))
            return project;
        if (settings_is_shared(project->settings[0]) || settings_is_shared(project->settings[1]))
            continue;
        if (n_idle++ == 0 || project->used < (*slot)->used)
            slot = &cache->projects[i];
    }
    if (n_idle >= IDLE_PROJECTS) {
        free_project(*slot);
    } else {
        cache->projects = grow(cache->projects, cache->n_projects, sizeof(struct project *));
        slot = &cache->projects[cache->n_projects++];
    }
    *slot = allocate(1, sizeof(**slot));
    (*slot)->root = copy_text(root);
    return *slot;
}

static int refresh_files(struct settings_cache *cache, struct project *project,
                         const struct locate_result *found, struct merge_input *input, char **error)
{
    const struct {
        enum scope scope;
        struct slot *slot;
        const char *folder, *name;
    } files[] = {
        {SCOPE_FLAG, &cache->flag, ".", cache->options.flag_file},
        {SCOPE_USER, &cache->user, cache->options.account.home, LOCATE_SETTINGS},
        {SCOPE_PROJECT, &project->shared, project->root, LOCATE_SETTINGS},
        {SCOPE_LOCAL, &project->local, project->root, LOCATE_LOCAL_SETTINGS},
    };

    for (size_t i = 0; i < COUNT(files); i++) {
        struct slot *slot = files[i].slot;
        int r = !files[i].name ? 0
                               : refresh_slot(cache, slot, files[i].scope, files[i].folder,
                                              files[i].name, &found->files[files[i].scope], error);

        if (r < 0)
            return r;
        if (r > 0 && (slot == &cache->flag || slot == &cache->user))
            forget_all_settings(cache);
        else if (r > 0)
            forget_settings(project);
        if (slot->file.fault)
            return text_fail(error, -EINVAL, "%s", slot->file.fault);
        input->layers[files[i].scope] = (struct merge_layer){
            slot->found.present ? &slot->file.rules : NULL, slot->file.linked, slot->found.fixed};
    }
    return 0;
}

int settings_cache_get(struct settings_cache *cache, const char *cwd, bool scrub,
                       struct settings **settings, char **error)
{
    const struct settings_cache_options *options = &cache->options;
    struct merge_input input = {&options->account, .own_workspace = options->own_workspace,
                                .scrub = scrub};
    struct locate_result found;

    int r = refresh_policy(cache, error);
    if (r < 0)
        return r;
    r = locate_settings(&options->account, cwd, !options->own_workspace, options->flag_file,
                        &found);
    if (r < 0)
        return text_fail(error, r, "cannot look for the settings of %s: %m", options->account.name);

    struct project *project = find_project(cache, found.root);
    project->used = ++cache->clock;
    input.project_root = *project->root ? project->root : NULL;
    input.layers[SCOPE_MANAGED].rules = policy_rules(cache->policy);
    r = refresh_files(cache, project, &found, &input, error);
    if (r >= 0 && !project->settings[scrub])
        r = settings_new(&input, &project->settings[scrub], error);
    if (r < 0)
        return r;
    *settings = settings_ref(project->settings[scrub]);
    return 0;
}

static bool have_equal_values(const struct settings *a, const struct settings *b)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (settings_json(a, key) != settings_json(b, key) &&
            !json_equal(settings_json(a, key), settings_json(b, key)))
            return false;
    return streq(settings_digest(a), settings_digest(b));
}

int settings_cache_follow(const struct settings_cache *cache, const struct settings *boundary,
                          bool scrub, struct settings **settings)
{
    const struct policy *policy = settings_cache_policy(cache);
    struct merge_input input = {&cache->options.account, .scrub = scrub};
    CLEANUP(settings_unrefp) struct settings *made = NULL;
    CLEANUP(freep) char *ignored = NULL;

    if (!policy)
        return -EINVAL;
    input.project_root = *settings ? settings_project_root(*settings) : NULL;
    input.layers[SCOPE_MANAGED].rules = policy_rules(policy);
    input.layers[SCOPE_USER] = (struct merge_layer){settings_layer(boundary, SCOPE_USER),
                                                    .fixed = cache->user.found.fixed};
    input.layers[SCOPE_FLAG].rules = cache->flag.found.present ? &cache->flag.file.rules : NULL;
    input.layers[SCOPE_PROJECT].rules = settings_layer(*settings, SCOPE_PROJECT);
    input.layers[SCOPE_LOCAL].rules = settings_layer(*settings, SCOPE_LOCAL);

    int r = settings_new(&input, &made, &ignored);
    /* Rules that no longer go together with the policy must not keep the old policy alive. */
    if (r < 0) {
        free(take_ptr(&ignored));
        r = settings_from_policy(policy, input.account, &made, &ignored);
    }
    if (r < 0 || (*settings && have_equal_values(*settings, made)))
        return r;
    settings_unref(*settings);
    *settings = take_ptr(&made);
    return 0;
}

const struct policy *settings_cache_policy(const struct settings_cache *cache)
{
    return cache->policy && json_array_size(policy_faults(cache->policy)) == 0 ? cache->policy
                                                                               : NULL;
}

int settings_from_policy(const struct policy *policy, const struct settings_account *account,
                         struct settings **settings, char **error)
{
    const struct merge_input input = {account, {[SCOPE_MANAGED] = {policy_rules(policy)}}};

    return settings_new(&input, settings, error);
}
