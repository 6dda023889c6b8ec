#include "agent/proxy/neighbours.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/rate.h"

#include <sys/param.h>

#define NAMES_MAX 256
#define ADDRESSES_MAX 4096 /* the oldest give way */
#define PATIENCE (4 * SECOND)
#define LIFETIME (30 * SECOND)

struct neighbours {
    struct resolver *resolver;
    sd_event_source *timer;
    void (*on_news)(void *data);
    void *data;
    json_t *requests; /* the rules that the addresses were gathered for */
    struct list names;
    struct lookup *lookups[NAMES_MAX];
    size_t n_lookups, n_waiting;
    uint64_t started;
    bool is_known;
    struct in6_addr *addresses;
    size_t n_added;
};

bool neighbours_have(const struct neighbours *neighbours, const struct in6_addr *address)
{
    for (size_t i = 0; i < MIN(neighbours->n_added, ADDRESSES_MAX); i++)
        if (IN6_ARE_ADDR_EQUAL(&neighbours->addresses[i], address))
            return true;
    return false;
}

void neighbours_add(struct neighbours *neighbours, const struct in6_addr *address)
{
    if (neighbours_have(neighbours, address))
        return;
    if (neighbours->n_added < ADDRESSES_MAX)
        neighbours->addresses = grow(neighbours->addresses, neighbours->n_added, sizeof(*address));
    neighbours->addresses[neighbours->n_added++ % ADDRESSES_MAX] = *address;
}

static void end_round(struct neighbours *neighbours)
{
    while (neighbours->n_lookups > 0) {
        struct lookup *lookup = neighbours->lookups[--neighbours->n_lookups];

        for (size_t i = 0; lookup->finished && i < lookup->count; i++)
            neighbours_add(neighbours, &lookup->addresses[i]);
        resolver_release(lookup);
    }
}

static int on_timer(sd_event_source *source, uint64_t now, void *data)
{
    struct neighbours *neighbours = data;

    end_round(neighbours);
    neighbours->is_known = true;
    neighbours->on_news(neighbours->data);
    return 0;
}

static void set_timer(struct neighbours *neighbours)
{
    sd_event_source_set_time_relative(neighbours->timer, neighbours->n_waiting > 0 ? PATIENCE : 0);
    sd_event_source_set_enabled(neighbours->timer, SD_EVENT_ONESHOT);
}

static void on_answer(void *data)
{
    struct neighbours *neighbours = data;

    if (--neighbours->n_waiting == 0)
        set_timer(neighbours);
}

static void start_round(struct neighbours *neighbours)
{
    end_round(neighbours);
    neighbours->started = clock_now(CLOCK_MONOTONIC);
    neighbours->n_waiting = 0;
    for (size_t i = 0; i < MIN(neighbours->names.count, NAMES_MAX); i++) {
        struct lookup *lookup = neighbours->lookups[neighbours->n_lookups++] = resolver_look_up(
            neighbours->resolver, neighbours->names.items[i], on_answer, neighbours);

        neighbours->n_waiting += !lookup->finished;
    }
    set_timer(neighbours);
}

struct neighbours *neighbours_new(sd_event *event, struct resolver *resolver,
                                  void (*on_news)(void *data), void *data)
{
    CLEANUP(freep) struct neighbours *made = allocate(1, sizeof(*made));

    *made = (struct neighbours){resolver, NULL, on_news, data, .is_known = true};
    if (sd_event_add_time(event, &made->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, made) < 0)
        return NULL;
    return take_ptr(&made);
}

/* No name is looked up that the account may not look up. Nor is any, if the next hop does that. */
void neighbours_follow(struct neighbours *neighbours, const struct rules *rules)
{
    CLEANUP(list_clear) struct list all = {0}, names = {0};
    json_t *requests = rules_get(rules, "requests");
    bool is_direct = !rules_get(rules, "parentProxy") &&
                     json_integer_value(rules_get(rules, "httpProxyPort")) <= 0 &&
                     json_integer_value(rules_get(rules, "socksProxyPort")) <= 0;
    struct domain_host host;

    rules_list_ruled(rules, &all);
    for (size_t i = 0; i < all.count && is_direct; i++)
        if (domain_host_parse(all.items[i], strlen(all.items[i]), &host) == 0 &&
            rules_decide(rules, &host, 0).verdict != RULES_DENY)
            list_add(&names, all.items[i]);
    if (list_equal(&names, &neighbours->names) && json_equal(requests, neighbours->requests))
        return;
    json_decref(neighbours->requests);
    neighbours->requests = json_incref(requests);
    end_round(neighbours);
    list_move(&neighbours->names, &names);
    neighbours->n_added = 0;
    free(take_ptr(&neighbours->addresses));
    neighbours->is_known = neighbours->names.count == 0;
    start_round(neighbours);
}

bool neighbours_are_known(struct neighbours *neighbours)
{
    if (neighbours->names.count > 0 && clock_now(CLOCK_MONOTONIC) > neighbours->started + LIFETIME)
        start_round(neighbours);
    return neighbours->is_known;
}
