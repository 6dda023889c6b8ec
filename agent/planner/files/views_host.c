/* What the views do when the host's mounts and sockets change. */
#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/planner/files/views_state.h"

int views_follow_mounts(struct views *views, char **error)
{
    struct follower *follower = &views->follower;
    unsigned before = follower->version;
    int result = follow_host_mounts(follower);
    struct entry *entry;

    if (follower->version != before) {
        walks_distrust(views->walks);
        views->host_version++;
    }
    TAILQ_FOREACH (entry, &views->entries, order)
        for (size_t i = 0; i < follower->lost.count; i++)
            if (!list_has(&entry->lost, follower->lost.items[i]))
                list_add(&entry->lost, follower->lost.items[i]);
    list_clear(&follower->lost);
    if (result < 0)
        return text_fail(error, result, "cannot follow the host's mounts: %s", strerror(-result));
    return 0;
}

int views_follow_host(struct views *views, char **error)
{
    CLEANUP(list_clear) struct list sockets = {0};
    int result = views_follow_mounts(views, error);

    if (result < 0)
        return result;
    result = sockets_list(&views->sockets, views->stage.proc, views->options.account.uid,
                          &views->follower.host, &sockets);
    if (result < 0)
        return text_fail(error, result,
                         "cannot list the host's sockets to hide them: %s; the kernel needs the "
                         "unix_diag module",
                         strerror(-result));
    if (!views->options.unprivileged &&
        (result = pipes_list(&views->pipes, views->stage.proc, views->options.account.uid,
                             &sockets)) < 0)
        return text_fail(error, result, "cannot list the host's named pipes to hide them: %s",
                         strerror(-result));
    views->host_version += !list_equal(&sockets, &views->host_sockets);
    list_move(&views->host_sockets, &sockets);
    return 0;
}

/* A rule's own mount can look like the host's. */
static bool has_rule_at(const char *point, const void *data)
{
    const struct layout *layout = data;

    for (size_t i = 0; i < layout->n_operations; i++)
        if (path_is_within(layout->operations[i].node->path, point))
            return true;
    return false;
}

void views_release_mounts(struct views *views, struct entry *entry)
{
    if (entry->lost.count > 0 && entry->layout)
        follow_release(&views->follower, entry->namespace, &entry->lost, has_rule_at,
                       entry->layout);
}

int views_let_go(struct views *views, char **error)
{
    CLEANUP(identity_restore) struct identity before = identity_assume(&views->options.account);
    int result = views_follow_mounts(views, error);
    struct entry *entry;

    TAILQ_FOREACH (entry, &views->entries, order)
        entry->offered &= entry->mounts_version == views->follower.version;
    views_drop_idle(views, true);
    return result;
}

int views_automount_fd(const struct views *views)
{
    return views->follower.automounts.requests[0];
}

/* Nobody gets past the point before the answer, so the rules are in place by then. */
static bool bring_automount(struct views *views, const char *point, char **error)
{
    CLEANUP(identity_restore) struct identity before = identity_assume(&views->options.account);
    struct entry *entry;
    bool brought = false;

    if (views_follow_host(views, error) < 0)
        return false;
    TAILQ_FOREACH (entry, &views->entries, order) {
        if (!entry->in_use || follow_automount(&views->follower, entry->namespace, point) <= 0)
            continue;
        entry->incomplete = true;
        if (!*error && views_repair(views, entry, error) == 0)
            brought = true;
        else
            follow_withdraw(&views->follower, entry->namespace, point);
    }
    return brought;
}

int views_serve_automount(struct views *views, char **error)
{
    struct automount_request request;

    if (automount_next_request(&views->follower.automounts, &request))
        automount_answer(&request, automount_on_host(&request, &views->options.account) &&
                                       bring_automount(views, request.path, error));
    return *error ? -EIO : 0;
}
