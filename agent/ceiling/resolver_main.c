/*
 * paddock-resolve finds what the managed policy's file rules mean on this host, and so makes the
 * ceiling on files. It is confined as the planner is, and shares its code for that. It never reads
 * a request, a user's or project's settings, or a credential.
 */
#include "agent/ceiling/table.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/host_news.h"
#include "agent/session/helper.h"
#include "agent/session/link.h"

struct resolver {
    struct views_options options;
    int host_root;
    struct walks *walks;
    struct host_news host;
    struct list lines, hints;
    unsigned flags;
    struct layout *layout, *linked; /* of the last table, or NULL */
    unsigned host_version;          /* that they saw */
};

static void forget_layouts(struct resolver *resolver)
{
    layout_free(take_ptr(&resolver->layout));
    layout_free(take_ptr(&resolver->linked));
}

/* Gives true if the list is now another. */
static bool take_list(struct list *list, const struct wire_message *job, char tag)
{
    struct list taken = {0};
    bool changed;

    WIRE_EACH (text, job, tag)
        list_add(&taken, text);
    changed = !list_equal(list, &taken);
    list_move(list, &taken);
    return changed;
}

static void take_news(struct resolver *resolver, struct wire_message *job)
{
    unsigned flags = wire_get_bits(job, FIELD_FLAGS);
    bool changed = take_list(&resolver->hints, job, FIELD_HINT) || flags != resolver->flags;

    resolver->flags = flags;
    if ((wire_get(job, FIELD_LINE) && take_list(&resolver->lines, job, FIELD_LINE)) || changed)
        resolver->host_version = 0;
    if (wire_get(job, FIELD_SANDBOX)) {
        forget_layouts(resolver);
        walks_tidy(resolver->walks);
        closep(&resolver->options.base_root);
        resolver->options.base_root = job->n_fds > 0 ? take_fd(&job->fds[0]) : -1;
        link_set_base(resolver->options.base_root);
    }
    host_news_take(&resolver->host, job, resolver->walks);
}

/* A hint is the planner's word, and may name any folder; but so may a command's working directory.
 */
static int resolve(struct resolver *resolver, bool with_hints, struct layout **layout, char **error)
{
    const struct layout_source source = {
        &resolver->options,
        resolver->host_root,
        resolver->options.base_root,
        resolver->walks,
        &resolver->host.sockets,
        .dry = true,
        .for_ceiling = true,
        .wide = resolver->flags & (CEILING_ANY_READ | CEILING_ANY_WRITE | CEILING_ANY_SOCKET)};
    CLEANUP(list_clear) struct list lines = {0};
    CLEANUP(plan_unrefp) struct plan *plan = NULL;

    for (size_t i = 0; i < resolver->lines.count; i++)
        list_add(&lines, resolver->lines.items[i]);
    for (size_t i = 0; with_hints && i < resolver->hints.count; i++)
        if (*resolver->hints.items[i] == '/' && path_is_literal(resolver->hints.items[i]))
            list_take(&lines, text_format("%c!%s", RULE_PROJECT, resolver->hints.items[i]));
    if (plan_parse(lines.items, lines.count, &plan) < 0)
        return text_fail(error, -EBADMSG, "the managed policy's file rules cannot be read");
    return layout_new(plan, &source, layout, error);
}

/* The last layouts go last, so that their walks and watches carry over. No table means no change.
 */
static int run(void *data, struct wire_message *job, struct wire_message *result, char **error)
{
    CLEANUP(layout_freep) struct layout *layout = NULL, *linked = NULL;
    CLEANUP(freep) char *ignored = NULL;
    struct resolver *resolver = data;
    int status;

    take_news(resolver, job);
    if ((status = host_news_list_sockets(&resolver->host, error)) < 0)
        return status;
    watch_catch_up();
    if (resolver->layout && resolver->host_version == resolver->host.version + 1 &&
        layout_is_current(resolver->layout) &&
        (!resolver->linked || layout_is_current(resolver->linked)))
        return 0;
    resolver->host_version = 0;
    if ((status = resolve(resolver, false, &layout, error)) < 0)
        return status;
    /* One project that cannot be examined must not refuse the commands of all. */
    if (resolver->hints.count > 0)
        resolve(resolver, true, &linked, &ignored);
    if (table_write(layout, linked, resolver->flags, result) > OPERATIONS_MAX) {
        wire_clear(result);
        return text_fail(
            error, -E2BIG,
            "the managed file rules apply to more than %d paths; name whole folders in the policy",
            OPERATIONS_MAX);
    }
    forget_layouts(resolver);
    resolver->layout = take_ptr(&layout);
    resolver->linked = take_ptr(&linked);
    walks_tidy(resolver->walks);
    resolver->host_version = result->error < 0 ? 0 : resolver->host.version + 1;
    return 0;
}

int main(int argc, char **argv)
{
    struct resolver resolver = {{helper_account(argc, argv), .base_root = -1},
                                open("/", O_PATH | O_CLOEXEC),
                                walks_new(true)};

    helper_confine(&resolver.options.account, argv);
    helper_loop(run, NULL, &resolver);
}
