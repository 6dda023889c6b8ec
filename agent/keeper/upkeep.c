/* What has to happen between commands: mending views, following the policy, ending old rules. */
#include "agent/base/text.h"
#include "agent/egress/masking.h"
#include "agent/keeper/admission.h"
#include "agent/keeper/site.h"
#include "agent/reports/reports.h"
#include "agent/sandbox/census.h"

#include <fcntl.h>

#define TICK (SECOND * 2 / 5)

/* Commands come in bursts, and should not each have to make the reservations again. */
#define REST_AFTER (SECOND * 3 / 2)

/* The mount namespaces in use. Owns their descriptors. */
struct survey {
    struct view_use *uses;
    size_t count;
};

static void survey_done(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        close(survey->uses[i].namespace);
    free(survey->uses);
}

static struct view_use *survey_find(const struct survey *survey, ino_t view)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->uses[i].id == view)
            return &survey->uses[i];
    return NULL;
}

/* Takes the descriptor. A process may have ended in the meantime, and then there is none. */
static int survey_add(struct survey *survey, int namespace)
{
    CLEANUP(closep) int owned = namespace;
    struct view_use *uses;
    struct stat identity;

    if (owned < 0)
        return errno == ENOENT || errno == ESRCH || errno == EACCES ? 0 : -errno;
    if (fstat(owned, &identity) < 0 || survey_find(survey, identity.st_ino))
        return 0;
    uses = reallocarray(survey->uses, survey->count + 1, sizeof(*uses));
    if (!uses)
        return -ENOMEM;
    survey->uses = uses;
    uses[survey->count++] = (struct view_use){identity.st_ino, take_fd(&owned)};
    return 0;
}

static int survey_process(const struct census_process *process, void *survey)
{
    if (survey_find(survey, process->mounts))
        return 0;
    return survey_add(survey, openat(process->thread, "ns/mnt", O_RDONLY | O_CLOEXEC));
}

/* A connection counts too, since its first process may be yet to come. */
static int take_survey(struct keeper *keeper, struct survey *survey)
{
    const struct connection *connection;
    int result = census_take(keeper->site->frame, false, survey_process, survey);

    LIST_FOREACH (connection, &keeper->connections, link)
        if (result == 0 && connection->view >= 0)
            result = survey_add(survey, fcntl(connection->view, F_DUPFD_CLOEXEC, 3));
    return result;
}

static void complain(struct keeper *keeper, char **error)
{
    char **last = &keeper->site->last_complaint;

    if (*error && (!*last || !streq(*last, *error))) {
        keeper_log(keeper, "%s", *error);
        free(*last);
        *last = take_ptr(error);
    }
    free(take_ptr(error));
}

/* Keeps the last valid settings if the files are now bad. */
static int reread(struct keeper *keeper, const char *project, bool scrub,
                  struct settings **settings, char **error)
{
    struct settings *current;
    int result = reports_settings(keeper->cache, project, scrub, &current, error);

    if (result < 0)
        return result;
    settings_unref(*settings);
    *settings = current;
    return 0;
}

/* A broken file of the account's keeps its own last rules, and never the last policy's. */
static void follow(struct keeper *keeper, struct tenant *tenant)
{
    CLEANUP(freep) char *ignored = NULL;

    if (reread(keeper, tenant->project, tenant->scrub, &tenant->settings, &ignored) < 0)
        settings_cache_follow(keeper->cache, keeper->site->boundary, tenant->scrub,
                              &tenant->settings);
}

/* False while the managed policy is invalid. */
static bool follow_boundary(struct keeper *keeper)
{
    CLEANUP(freep) char *ignored = NULL;
    struct site *site = keeper->site;
    bool valid = reread(keeper, NULL, false, &site->boundary, &ignored) == 0;

    site->user_unread = !valid && (site->user_unread || !site->boundary);
    return valid ||
           settings_cache_follow(keeper->cache, site->boundary, false, &site->boundary) == 0;
}

size_t site_list_settings(const struct site *site, struct settings **list)
{
    size_t count = 0;

    if (site->boundary)
        list[count++] = site->boundary;
    for (size_t i = 0; count > 0 && i < site->n_tenants; i++)
        if (site->tenants[i].project)
            list[count++] = site->tenants[i].settings;
    return count;
}

/* What a released account has left running gets no host, and so no secret. */
static int apply_network(struct keeper *keeper, char **error)
{
    struct site *site = keeper->site;
    struct settings *list[SITE_TENANTS_MAX + 1];
    size_t count = keeper->designated && !site->user_unread ? site_list_settings(site, list) : 0;
    int result;

    if (!site->boundary || (count == 0 && site->cut_off))
        return 0;
    result = egress_set_rules(site->egress, list, count, error);
    site->cut_off = count == 0 && result == 0;
    return result;
}

/* Drops the tenants that have no process, and brings the others' settings up to date. */
static void review_tenants(struct keeper *keeper, const struct survey *survey)
{
    struct site *site = keeper->site;
    size_t kept = 0;

    for (struct tenant *tenant = site->tenants; tenant < site->tenants + site->n_tenants;
         tenant++) {
        struct view_use *use = survey_find(survey, tenant->view);

        if (use) {
            follow(keeper, tenant);
            use->settings = tenant->settings;
            site->tenants[kept++] = *tenant;
        } else {
            free(tenant->project);
            settings_unref(tenant->settings);
        }
    }
    site->n_tenants = kept;
}

static const struct sighting *find_sighting(const struct site *site, ino_t view)
{
    for (size_t i = 0; i < site->n_sightings; i++)
        if (site->sightings[i].view == view)
            return &site->sightings[i];
    return NULL;
}

bool site_is_old_view(const struct site *site, ino_t view)
{
    const struct sighting *sighting = find_sighting(site, view);

    return sighting && sighting->old_since > 0;
}

static bool has_tenant_in(const struct site *site, ino_t view)
{
    for (size_t i = 0; i < site->n_tenants; i++)
        if (site->tenants[i].view == view)
            return true;
    return false;
}

/* Nothing tells which view a nested sandbox came from, so any change of settings makes it old. */
static void note_sightings(struct keeper *keeper, const struct survey *survey)
{
    struct site *site = keeper->site;
    struct sighting *sightings = calloc(survey->count + 1, sizeof(*sightings));
    const char *digest = site->boundary ? settings_digest(site->boundary) : "";

    for (size_t i = 0; sightings && i < survey->count; i++) {
        const struct view_use *use = &survey->uses[i];
        const struct sighting *before = find_sighting(site, use->id);
        struct sighting *now = &sightings[i];

        *now = before ? *before : (struct sighting){use->id};
        if (!*now->digest)
            snprintf(now->digest, sizeof(now->digest), "%s", digest);
        if (!use->old_rules && (has_tenant_in(site, use->id) || streq(now->digest, digest)))
            now->old_since = 0;
        else if (now->old_since == 0)
            now->old_since = keeper_now(keeper);
    }
    free(site->sightings);
    site->sightings = sightings;
    site->n_sightings = sightings ? survey->count : 0;
}

static bool is_overdue(const struct keeper *keeper, const struct sighting *sighting)
{
    const struct settings *settings = keeper->site->boundary;
    int64_t seconds = settings_integer(settings, KEY_DRAIN_TIMEOUT);

    if (sighting->old_since == 0)
        return false;
    if (seconds < 0)
        return streq(settings_string(settings, KEY_ON_POLICY_CHANGE), "kill");
    return keeper_now(keeper) >= sighting->old_since + seconds * SECOND;
}

static void end_old_rules(struct keeper *keeper)
{
    for (size_t i = 0; i < keeper->site->n_sightings; i++)
        if (is_overdue(keeper, &keeper->site->sightings[i]))
            site_evict(keeper, keeper->site->sightings[i].view,
                       "they ran under file rules that the policy has replaced", NULL, NULL);
}

static bool is_at_rest(const struct keeper *keeper)
{
    return keeper_now(keeper) >= keeper->site->busy_at + REST_AFTER;
}

static void keep_up(struct keeper *keeper, struct survey *survey)
{
    struct site *site = keeper->site;
    char *error = NULL;
    bool valid = follow_boundary(keeper);

    review_tenants(keeper, survey);
    if (site_furnish(keeper, &error) == 0)
        apply_network(keeper, &error);
    egress_refresh_secrets(site->egress);
    complain(keeper, &error);
    if (!site->views)
        return;
    views_maintain(site->views, valid ? site->boundary : NULL, survey->uses, survey->count, &error);
    if (survey->count == 0 && is_at_rest(keeper))
        views_rest(site->views);
    complain(keeper, &error);
    if (valid)
        note_sightings(keeper, survey);
    if (site->boundary)
        end_old_rules(keeper);
}

static int on_tick(sd_event_source *source, uint64_t now, void *keeper)
{
    site_upkeep(keeper);
    return 0;
}

void site_upkeep(struct keeper *keeper)
{
    CLEANUP(survey_done) struct survey survey = {0};
    CLEANUP(freep) char *error = NULL;
    int result;

    if (!keeper->site)
        return;
    identity_refresh(keeper, &error);
    complain(keeper, &error);
    result = take_survey(keeper, &survey);
    if (result < 0 || survey.count > 0)
        keeper->site->busy_at = keeper_now(keeper);
    if (result == 0 && keeper->account)
        keep_up(keeper, &survey);
    if (!is_at_rest(keeper)) {
        keeper_set_timer(keeper, &keeper->site->tick, TICK, on_tick, keeper);
        return;
    }
    keeper->site->tick = sd_event_source_disable_unref(keeper->site->tick);
    launch_dismiss(&keeper->spare_monitor);
}

static bool is_same_project(const char *a, const char *b)
{
    return a && b ? streq(a, b) : a == b;
}

static int note_tenant(struct site *site, const struct tenant *tenant, char **error)
{
    struct tenant *slot = site->tenants, *end = site->tenants + site->n_tenants;

    while (slot < end && (slot->view != tenant->view || slot->scrub != tenant->scrub ||
                          !is_same_project(slot->project, tenant->project)))
        slot++;
    if (slot == site->tenants + SITE_TENANTS_MAX)
        return text_fail(error, -EBUSY, "the account has commands in %d projects; end some of them",
                         SITE_TENANTS_MAX);
    if (slot == end) {
        *slot = (struct tenant){tenant->view, NULL, tenant->scrub};
        if (tenant->project && !(slot->project = strdup(tenant->project)))
            return text_fail(error, -ENOMEM, "out of memory");
        site->n_tenants++;
    }
    settings_ref(tenant->settings);
    settings_unref(slot->settings);
    slot->settings = tenant->settings;
    return 0;
}

int site_add_tenant(struct keeper *keeper, const struct tenant *tenant, char **error)
{
    struct site *site = keeper->site;
    struct settings *before = site->boundary;
    int result = reread(keeper, NULL, false, &site->boundary, error);

    /* The others' settings repeat the boundary's rules, so they must not lag behind it. */
    for (size_t i = 0; result == 0 && site->boundary != before && i < site->n_tenants; i++)
        follow(keeper, &site->tenants[i]);
    site->user_unread &= result < 0;
    if (result < 0 || (result = note_tenant(site, tenant, error)) < 0 ||
        (result = apply_network(keeper, error)) < 0)
        return result;
    site->busy_at = keeper_now(keeper);
    if (!site->tick && (result = keeper_set_timer(keeper, &site->tick, TICK, on_tick, keeper)) < 0)
        return text_fail(error, result, "cannot watch the sandbox: %s", strerror(-result));
    return 0;
}

static int find_tenant(const struct census_process *process, void *data)
{
    struct keeper *keeper = data;
    CLEANUP(freep) char *directory = admission_directory(process->thread), *error = NULL;
    CLEANUP(settings_unrefp) struct settings *settings = NULL;

    if (reread(keeper, directory, false, &settings, &error) == 0)
        note_tenant(keeper->site,
                    &(struct tenant){process->mounts, (char *)settings_project_root(settings),
                                     false, settings},
                    &error);
    return 0;
}

void site_find_tenants(struct keeper *keeper)
{
    census_take(keeper->site->frame, false, find_tenant, keeper);
    site_upkeep(keeper);
}
