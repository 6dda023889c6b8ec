#include "agent/root/broker/survey.h"

#include "agent/root/base/census.h"
#include "agent/root/broker/connection.h"

#include <sys/syscall.h>

static struct presence *find(const struct sandbox *sandbox, ino_t id)
{
    return sandbox->n_present == 0 ? NULL
                                   : bsearch(&id, sandbox->present, sandbox->n_present,
                                             sizeof(struct presence), compare_inodes);
}

static int add(const struct census_process *process, void *data)
{
    struct sandbox *sandbox = data;

    if (find(sandbox, process->mounts))
        return 0;
    sandbox->present = grow(sandbox->present, sandbox->n_present, sizeof(struct presence));
    sandbox->present[sandbox->n_present++] = (struct presence){process->mounts};
    qsort(sandbox->present, sandbox->n_present, sizeof(struct presence), compare_inodes);
    return 0;
}

static int adopt_view(const struct census_process *process, void *views)
{
    struct live_view *view = view_table_find(views, process->mounts);

    if (!view && (view = view_table_adopt(views, process->mounts, process->thread)))
        view->in_use = true;
    return 0;
}

/* A connection counts too, since its first process may be yet to come. */
int survey_take(struct broker *broker)
{
    struct sandbox *sandbox = broker->sandbox,
                   before = {.present = take_ptr(&sandbox->present), sandbox->n_present};
    const struct connection *connection;
    struct live_view *view;
    size_t n_views = 0;
    int result;

    sandbox->n_present = 0;
    result = census_take(sandbox->base, CENSUS_NO_FOLDERS, add, sandbox);
    LIST_FOREACH (connection, &broker->connections, link)
        if (connection->view)
            add(&(struct census_process){.mounts = connection->view}, sandbox);
    for (size_t i = 0; i < before.n_present; i++)
        if (find(sandbox, before.present[i].id))
            find(sandbox, before.present[i].id)->process = take_ptr(&before.present[i].process);
    survey_clear(&before);
    if (result < 0 || !sandbox->views)
        return result;
    LIST_FOREACH (view, &sandbox->views->views, link)
        n_views += view->in_use = find(sandbox, view->id);
    return n_views < sandbox->n_present ? census_take(sandbox->base, 0, adopt_view, sandbox->views)
                                        : 0;
}

static int on_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;

    for (size_t i = 0; i < broker->sandbox->n_present; i++)
        if (broker->sandbox->present[i].process == source)
            broker->sandbox->present[i].process = sd_event_source_disable_unref(source);
    broker_want(broker, WANT_RECONCILE, SOON);
    return 0;
}

static int await_process(const struct census_process *process, void *data)
{
    struct broker *broker = data;
    struct presence *presence = find(broker->sandbox, process->mounts);

    if (presence && !presence->process)
        loop_watch(broker->event, &presence->process, (int)syscall(SYS_pidfd_open, process->pid, 0),
                   EPOLLIN, on_end, broker);
    return 0;
}

static bool is_all_awaited(const struct broker *broker)
{
    for (size_t i = 0; i < broker->sandbox->n_present; i++) {
        const struct presence *presence = &broker->sandbox->present[i];
        const struct connection *connection =
            presence->process ? NULL : LIST_FIRST(&broker->connections);

        while (connection && connection->view != presence->id)
            connection = LIST_NEXT(connection, link);
        if (!presence->process && !connection)
            return false;
    }
    return true;
}

bool survey_await_ends(struct broker *broker)
{
    return is_all_awaited(broker) ||
           (census_take(broker->sandbox->base, CENSUS_HOST_IDS, await_process, broker) == 0 &&
            is_all_awaited(broker));
}

void survey_clear(struct sandbox *sandbox)
{
    while (sandbox->n_present > 0)
        sd_event_source_disable_unref(sandbox->present[--sandbox->n_present].process);
    free(take_ptr(&sandbox->present));
}
