/* What has to happen between commands: mending views, following the policy, ending old rules. */
#include "agent/lib/text.h"
#include "agent/planner/masking/masking.h"
#include "agent/planner/reports.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/admission.h"
#include "agent/root/broker/sandbox.h"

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
    struct stat identity;

    if (owned < 0)
        return errno == ENOENT || errno == ESRCH || errno == EACCES ? 0 : -errno;
    if (fstat(owned, &identity) < 0 || survey_find(survey, identity.st_ino))
        return 0;
    survey->uses = grow(survey->uses, survey->count, sizeof(*survey->uses));
    survey->uses[survey->count++] = (struct view_use){identity.st_ino, take_fd(&owned)};
    return 0;
}

static int survey_process(const struct census_process *process, void *survey)
{
    if (survey_find(survey, process->mounts))
        return 0;
    return survey_add(survey, openat(process->thread, "ns/mnt", O_RDONLY | O_CLOEXEC));
}

/* A connection counts too, since its first process may be yet to come. */
static int take_survey(struct broker *broker, struct survey *survey)
{
    const struct connection *connection;
    int result = census_take(broker->sandbox->base, false, survey_process, survey);

    LIST_FOREACH (connection, &broker->connections, link)
        if (result == 0 && connection->view >= 0)
            result = survey_add(survey, fcntl(connection->view, F_DUPFD_CLOEXEC, 3));
    return result;
}

static void complain(struct broker *broker, char **error)
{
    char **last = &broker->sandbox->last_complaint;

    if (*error && (!*last || !streq(*last, *error))) {
        broker_log(broker, "%s", *error);
        free(*last);
        *last = take_ptr(error);
    }
    free(take_ptr(error));
}

/* Keeps the last valid settings if the files are now bad. */
static int reread(struct broker *broker, const char *project, bool scrub,
                  struct settings **settings, char **error)
{
    struct settings *current;
    int result = reports_settings(broker->cache, project, scrub, &current, error);

    if (result < 0)
        return result;
    settings_unref(*settings);
    *settings = current;
    return 0;
}

/* A broken file of the account's keeps its own last rules, and never the last policy's. */
static void follow(struct broker *broker, struct tenant *tenant)
{
    CLEANUP(freep) char *ignored = NULL;

    if (reread(broker, tenant->project, tenant->scrub, &tenant->settings, &ignored) < 0)
        settings_cache_follow(broker->cache, broker->sandbox->boundary, tenant->scrub,
                              &tenant->settings);
}

/* False while the managed policy is invalid. */
static bool follow_boundary(struct broker *broker)
{
    CLEANUP(freep) char *ignored = NULL;
    struct sandbox *sandbox = broker->sandbox;
    bool valid = reread(broker, NULL, false, &sandbox->boundary, &ignored) == 0;

    sandbox->user_unread = !valid && (sandbox->user_unread || !sandbox->boundary);
    return valid ||
           settings_cache_follow(broker->cache, sandbox->boundary, false, &sandbox->boundary) == 0;
}

size_t sandbox_list_settings(const struct sandbox *sandbox, struct settings **list)
{
    size_t count = 0;

    if (sandbox->boundary)
        list[count++] = sandbox->boundary;
    for (size_t i = 0; count > 0 && i < sandbox->n_tenants; i++)
        if (sandbox->tenants[i].project)
            list[count++] = sandbox->tenants[i].settings;
    return count;
}

/* What a released account has left running gets no host, and so no secret. */
static int apply_network(struct broker *broker, char **error)
{
    struct sandbox *sandbox = broker->sandbox;
    struct settings *list[SANDBOX_TENANTS_MAX + 1];
    size_t count =
        broker->designated && !sandbox->user_unread ? sandbox_list_settings(sandbox, list) : 0;
    int result;

    if (!sandbox->boundary || (count == 0 && sandbox->cut_off))
        return 0;
    result = egress_set_rules(sandbox->egress, list, count, error);
    sandbox->cut_off = count == 0 && result == 0;
    return result;
}

/* Drops the tenants that have no process, and brings the others' settings up to date. */
static void review_tenants(struct broker *broker, const struct survey *survey)
{
    struct sandbox *sandbox = broker->sandbox;
    size_t kept = 0;

    for (struct tenant *tenant = sandbox->tenants; tenant < sandbox->tenants + sandbox->n_tenants;
         tenant++) {
        struct view_use *use = survey_find(survey, tenant->view);

        if (use) {
            follow(broker, tenant);
            use->settings = tenant->settings;
            sandbox->tenants[kept++] = *tenant;
        } else {
            free(tenant->project);
            settings_unref(tenant->settings);
        }
    }
    sandbox->n_tenants = kept;
}

static const struct sighting *find_sighting(const struct sandbox *sandbox, ino_t view)
{
    for (size_t i = 0; i < sandbox->n_sightings; i++)
        if (sandbox->sightings[i].view == view)
            return &sandbox->sightings[i];
    return NULL;
}

bool sandbox_is_old_view(const struct sandbox *sandbox, ino_t view)
{
    const struct sighting *sighting = find_sighting(sandbox, view);

    return sighting && sighting->old_since > 0;
}

static bool has_tenant_in(const struct sandbox *sandbox, ino_t view)
{
    for (size_t i = 0; i < sandbox->n_tenants; i++)
        if (sandbox->tenants[i].view == view)
            return true;
    return false;
}

/* Nothing tells which view a nested sandbox came from, so any change of settings makes it old. */
static void note_sightings(struct broker *broker, const struct survey *survey)
{
    struct sandbox *sandbox = broker->sandbox;
    struct sighting *sightings = allocate(survey->count, sizeof(*sightings));
    const char *digest = sandbox->boundary ? settings_digest(sandbox->boundary) : "";

    for (size_t i = 0; i < survey->count; i++) {
        const struct view_use *use = &survey->uses[i];
        const struct sighting *before = find_sighting(sandbox, use->id);
        struct sighting *now = &sightings[i];

        *now = before ? *before : (struct sighting){use->id};
        if (!*now->digest)
            snprintf(now->digest, sizeof(now->digest), "%s", digest);
        if (!use->old_rules && (has_tenant_in(sandbox, use->id) || streq(now->digest, digest)))
            now->old_since = 0;
        else if (now->old_since == 0)
            now->old_since = broker_now(broker);
    }
    free(sandbox->sightings);
    sandbox->sightings = sightings;
    sandbox->n_sightings = survey->count;
}

static bool is_overdue(const struct broker *broker, const struct sighting *sighting)
{
    const struct settings *settings = broker->sandbox->boundary;
    int64_t seconds = settings_integer(settings, KEY_DRAIN_TIMEOUT);

    if (sighting->old_since == 0)
        return false;
    if (seconds < 0)
        return streq(settings_string(settings, KEY_ON_POLICY_CHANGE), "kill");
    return broker_now(broker) >= sighting->old_since + seconds * SECOND;
}

static void end_old_rules(struct broker *broker)
{
    for (size_t i = 0; i < broker->sandbox->n_sightings; i++)
        if (is_overdue(broker, &broker->sandbox->sightings[i]))
            sandbox_evict(broker, broker->sandbox->sightings[i].view,
                          "they ran under file rules that the policy has replaced", NULL, NULL);
}

static bool is_at_rest(const struct broker *broker)
{
    return broker_now(broker) >= broker->sandbox->busy_at + REST_AFTER;
}

static void keep_up(struct broker *broker, struct survey *survey)
{
    struct sandbox *sandbox = broker->sandbox;
    char *error = NULL;
    bool valid = follow_boundary(broker);

    review_tenants(broker, survey);
    if (sandbox_furnish(broker, &error) == 0)
        apply_network(broker, &error);
    egress_refresh_secrets(sandbox->egress);
    complain(broker, &error);
    if (!sandbox->views)
        return;
    views_maintain(sandbox->views, valid ? sandbox->boundary : NULL, survey->uses, survey->count,
                   &error);
    if (survey->count == 0 && is_at_rest(broker))
        views_rest(sandbox->views);
    complain(broker, &error);
    if (valid)
        note_sightings(broker, survey);
    if (sandbox->boundary)
        end_old_rules(broker);
}

static int on_tick(sd_event_source *source, uint64_t now, void *broker)
{
    sandbox_reconcile(broker);
    return 0;
}

void sandbox_reconcile(struct broker *broker)
{
    CLEANUP(survey_done) struct survey survey = {0};
    CLEANUP(freep) char *error = NULL;
    int result;

    if (!broker->sandbox)
        return;
    identity_refresh(broker, &error);
    complain(broker, &error);
    result = take_survey(broker, &survey);
    if (result < 0 || survey.count > 0)
        broker->sandbox->busy_at = broker_now(broker);
    if (result == 0 && broker->account)
        keep_up(broker, &survey);
    if (!is_at_rest(broker)) {
        broker_set_timer(broker, &broker->sandbox->tick, TICK, on_tick, broker);
        return;
    }
    broker->sandbox->tick = sd_event_source_disable_unref(broker->sandbox->tick);
    launch_dismiss(&broker->spare_monitor);
}

static bool is_same_project(const char *a, const char *b)
{
    return a && b ? streq(a, b) : a == b;
}

static int note_tenant(struct sandbox *sandbox, const struct tenant *tenant, char **error)
{
    struct tenant *slot = sandbox->tenants, *end = sandbox->tenants + sandbox->n_tenants;

    while (slot < end && (slot->view != tenant->view || slot->scrub != tenant->scrub ||
                          !is_same_project(slot->project, tenant->project)))
        slot++;
    if (slot == sandbox->tenants + SANDBOX_TENANTS_MAX)
        return text_fail(error, -EBUSY, "the account has commands in %d projects; end some of them",
                         SANDBOX_TENANTS_MAX);
    if (slot == end) {
        *slot = (struct tenant){tenant->view, copy_text(tenant->project), tenant->scrub};
        sandbox->n_tenants++;
    }
    settings_ref(tenant->settings);
    settings_unref(slot->settings);
    slot->settings = tenant->settings;
    return 0;
}

int sandbox_add_tenant(struct broker *broker, const struct tenant *tenant, char **error)
{
    struct sandbox *sandbox = broker->sandbox;
    struct settings *before = sandbox->boundary;
    int result = reread(broker, NULL, false, &sandbox->boundary, error);

    /* The others' settings repeat the boundary's rules, so they must not lag behind it. */
    for (size_t i = 0; result == 0 && sandbox->boundary != before && i < sandbox->n_tenants; i++)
        follow(broker, &sandbox->tenants[i]);
    sandbox->user_unread &= result < 0;
    if (result < 0 || (result = note_tenant(sandbox, tenant, error)) < 0 ||
        (result = apply_network(broker, error)) < 0)
        return result;
    sandbox->busy_at = broker_now(broker);
    if (!sandbox->tick &&
        (result = broker_set_timer(broker, &sandbox->tick, TICK, on_tick, broker)) < 0)
        return text_fail(error, result, "cannot watch the sandbox: %s", strerror(-result));
    return 0;
}

static int find_tenant(const struct census_process *process, void *data)
{
    struct broker *broker = data;
    CLEANUP(freep) char *directory = admission_directory(process->thread), *error = NULL;
    CLEANUP(settings_unrefp) struct settings *settings = NULL;

    if (reread(broker, directory, false, &settings, &error) == 0)
        note_tenant(broker->sandbox,
                    &(struct tenant){process->mounts, (char *)settings_project_root(settings),
                                     false, settings},
                    &error);
    return 0;
}

void sandbox_find_tenants(struct broker *broker)
{
    census_take(broker->sandbox->base, false, find_tenant, broker);
    sandbox_reconcile(broker);
}
