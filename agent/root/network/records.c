#include "agent/root/network/records.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"

#include <inttypes.h>
#include <sys/param.h>
#include <systemd/sd-id128.h>
#include <time.h>

#define BURST 500      /* records written at once before counting starts */
#define PER_SECOND 20  /* and the rate at which that allowance returns */
#define TALLIES_MAX 64 /* distinct reports of one type in a second, before hosts merge */
#define DENIALS_KEPT 50
#define FLOWS_MAX 4096
#define TARGET_MAX (CHANNEL_TEXT_MAX + sizeof("[]:65535"))

/* A packet that owns its texts. */
struct tally {
    struct tally *next;
    struct channel_packet packet;
    uint64_t count;
    uint64_t serial; /* of the latest denial that it stands for */
    time_t time;
    uint64_t bytes_in, bytes_out; /* of the closed connections that it stands for */
    char texts[];
};

/* A connection that has been allowed and is open, or the one that a report is about. */
struct flow {
    struct flow *next;
    uint32_t serial;
    uint64_t opened;
    struct tally *destination;    /* a CHANNEL_CLOSED packet; NULL until it has been allowed */
    char id[SD_ID128_STRING_MAX]; /* empty while it has no record of its own */
    struct records_client client;
};

struct records {
    char *account;
    char digest[65];
    sd_event_source *timer;
    void (*on_loss)(void *data);
    void *data;
    bool failing;     /* the last record could not be written, so none is put off */
    uint64_t full_at; /* of the rate limit */
    struct tally *counted;
    struct tally *denials; /* latest first */
    uint64_t n_denials;
    records_find_fn *find;
    void *find_data;
    struct flow *flows; /* latest first */
    size_t n_flows;
    struct flow *reported; /* what the next report is about, or NULL */
    char ends[128];        /* of its socket */
};

static struct tally *tally_new(const struct channel_packet *packet)
{
    size_t size = 0;

    for (size_t i = 0; i < TEXT_COUNT; i++)
        size += packet->texts[i] ? strlen(packet->texts[i]) + 1 : 0;

    struct tally *tally = calloc(1, sizeof(*tally) + size);
    if (!tally)
        return NULL;

    char *end = tally->texts;
    tally->packet.header = packet->header;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        if (!packet->texts[i])
            continue;
        tally->packet.texts[i] = end;
        end = stpcpy(end, packet->texts[i]) + 1;
    }
    return tally;
}

static bool is_same(const struct channel_packet *a, const struct channel_packet *b)
{
    if (a->header.type != b->header.type || a->header.port != b->header.port)
        return false;
    for (size_t i = 0; i < TEXT_COUNT; i++)
        if (!streq(a->texts[i] ? a->texts[i] : "", b->texts[i] ? b->texts[i] : ""))
            return false;
    return true;
}

/* Counts the packet in the list, and moves its tally to the front. NULL if memory ran out. */
static struct tally *count_in(struct tally **list, const struct channel_packet *packet)
{
    struct tally **link = list;

    while (*link && !is_same(&(*link)->packet, packet))
        link = &(*link)->next;

    struct tally *tally = *link ? *link : tally_new(packet);
    if (!tally)
        return NULL;
    *link = tally->next;
    tally->next = *list;
    tally->count++;
    return *list = tally;
}

static void cut(struct tally **list, size_t kept)
{
    for (; *list && kept > 0; kept--)
        list = &(*list)->next;
    while (*list) {
        struct tally *first = *list;

        *list = first->next;
        free(first);
    }
}

static const char *format_target(const struct channel_packet *packet, char target[TARGET_MAX])
{
    const char *host = packet->texts[TEXT_HOST];
    int length = snprintf(target, TARGET_MAX, strchr(host, ':') ? "[%s]" : "%s", host);

    if (packet->header.port > 0)
        snprintf(target + length, TARGET_MAX - length, ":%u", packet->header.port);
    return target;
}

/* `flow` is NULL for a tally of several. Only a worker that has died leaves the bytes unknown. */
static int write_close(struct records *records, const struct tally *sum, const struct flow *flow,
                       bool is_known)
{
    const struct flow none = {0}, *one = flow ? flow : &none;
    char port[8], count[24], in[24], out[24], seconds[32], storage[TARGET_MAX];

    snprintf(port, sizeof(port), "%u", sum->packet.header.port);
    snprintf(count, sizeof(count), "%" PRIu64, flow ? 1 : sum->count);
    snprintf(in, sizeof(in), "%" PRIu64, sum->bytes_in);
    snprintf(out, sizeof(out), "%" PRIu64, sum->bytes_out);
    snprintf(seconds, sizeof(seconds), "%" PRIu64,
             (clock_now(CLOCK_MONOTONIC) - one->opened) / SECOND);
    return audit_record(
        AUDIT_EGRESS_CLOSE,
        AUDIT_FIELDS(
            {"ACCOUNT", records->account}, {"HOST", sum->packet.texts[TEXT_HOST]}, {"PORT", port},
            {"SESSION", one->client.session}, {"PID", one->client.process},
            {"EXE", one->client.program}, {"CONNECTION_ID", flow ? flow->id : NULL},
            {"BYTES_IN", is_known ? in : NULL}, {"BYTES_OUT", is_known ? out : NULL},
            {"SECONDS", flow ? seconds : NULL}, {"COUNT", count},
            {"REASON", is_known ? NULL : "the egress worker ended, and its counts with it"}),
        "%s sent %s bytes to %s and got %s", records->account, is_known ? out : "?",
        format_target(&sum->packet, storage), is_known ? in : "?");
}

/* A connection gets its id and its client with its first record of its own. */
static const struct flow *identify(struct records *records)
{
    static const struct flow none;
    struct flow *flow = records->reported;
    sd_id128_t random;

    if (flow && !*flow->id && sd_id128_randomize(&random) >= 0) {
        sd_id128_to_string(random, flow->id);
        if (records->find)
            records->find(records->find_data, records->ends, &flow->client);
    }
    return flow ? flow : &none;
}

static int write_record(struct records *records, const struct channel_packet *packet,
                        uint64_t count)
{
    const struct flow *flow = identify(records);
    const char *const *texts = packet->texts;
    bool injected = packet->header.type == CHANNEL_INJECTED;
    bool denied = packet->header.type == CHANNEL_DENIED;
    const char *rule = texts[TEXT_RULE] ? texts[TEXT_RULE] : "none";
    char port[8], number[24], times[40] = "", storage[TARGET_MAX];
    const char *target = format_target(packet, storage);
    int result;

    snprintf(port, sizeof(port), "%u", packet->header.port);
    snprintf(number, sizeof(number), "%" PRIu64, count);
    if (count > 1)
        snprintf(times, sizeof(times), " (%s times)", number);

    const struct audit_field *fields = AUDIT_FIELDS(
        {"ACCOUNT", records->account}, {"POLICY", *records->digest ? records->digest : NULL},
        {"HOST", texts[TEXT_HOST]}, {"PORT", port}, {injected ? "CREDENTIAL" : "RULE", rule},
        {"VERDICT", injected ? NULL
                    : denied ? "deny"
                             : "allow"},
        {"ROUTE", texts[TEXT_ROUTE]}, {"ADDRESS", texts[TEXT_ADDRESS]}, {"KEY", texts[TEXT_KEY]},
        {"SOURCE", texts[TEXT_SOURCE]}, {"REASON", texts[TEXT_REASON]}, {"COUNT", number},
        {"SESSION", flow->client.session}, {"PID", flow->client.process},
        {"EXE", flow->client.program}, {"CONNECTION_ID", *flow->id ? flow->id : NULL});
    if (injected)
        result = audit_record(AUDIT_CREDENTIAL, fields, "%s used the credential %s at %s%s",
                              records->account, rule, target, times);
    else
        result = audit_record(AUDIT_EGRESS, fields, "%s was %s %s%s%s%s", records->account,
                              denied ? "denied" : "allowed", target, times,
                              texts[TEXT_REASON] ? ": " : "",
                              texts[TEXT_REASON] ? texts[TEXT_REASON] : "");
    records->failing = result < 0;
    return result;
}

/* What cannot be written stays, for the next try. */
static void flush(struct records *records)
{
    struct flow *reported = take_ptr(&records->reported);

    for (struct tally **link = &records->counted, *tally; (tally = *link);) {
        if ((tally->packet.header.type == CHANNEL_CLOSED
                 ? write_close(records, tally, NULL, true)
                 : write_record(records, &tally->packet, tally->count)) == 0) {
            *link = tally->next;
            free(tally);
            continue;
        }
        if (tally->packet.header.type != CHANNEL_DENIED)
            records->on_loss(records->data);
        link = &tally->next;
    }
    records->reported = reported;
}

static void start_timer(struct records *records)
{
    sd_event_source_set_time_relative(records->timer, SECOND);
    sd_event_source_set_enabled(records->timer, SD_EVENT_ONESHOT);
}

static int on_second(sd_event_source *source, uint64_t now, void *userdata)
{
    struct records *records = userdata;

    flush(records);
    if (records->counted)
        start_timer(records);
    return 0;
}

struct records *records_new(sd_event *event, const char *account, void (*on_loss)(void *data),
                            void *data)
{
    struct records *records = allocate(1, sizeof(*records));

    records->on_loss = on_loss;
    records->data = data;
    records->account = copy_text(account);
    if (sd_event_add_time(event, &records->timer, CLOCK_MONOTONIC, UINT64_MAX, 0, on_second,
                          records) < 0) {
        records_free(records);
        return NULL;
    }
    return records;
}

void records_free(struct records *records)
{
    if (!records)
        return;
    records_close_all(records);
    flush(records);
    cut(&records->counted, 0);
    cut(&records->denials, 0);
    sd_event_source_disable_unref(records->timer);
    free(records->account);
    free(records);
}

void records_set_policy(struct records *records, const char *digest)
{
    flush(records);
    snprintf(records->digest, sizeof(records->digest), "%s", digest);
}

/* Each type has its own room, so that a flood of denials cannot hide where traffic really went. */
static bool has_room(const struct records *records, const struct channel_packet *packet)
{
    size_t n = 0;

    for (const struct tally *tally = records->counted; tally; tally = tally->next) {
        if (is_same(&tally->packet, packet))
            return true;
        n += tally->packet.header.type == packet->header.type;
    }
    return n < TALLIES_MAX;
}

static struct tally *count_later(struct records *records, const struct channel_packet *packet)
{
    const struct channel_packet merged = {
        {packet->header.type},
        {[TEXT_HOST] = "*", [TEXT_REASON] = "too many different destinations to name"},
    };

    if (!records->counted)
        start_timer(records);
    return count_in(&records->counted, has_room(records, packet) ? packet : &merged);
}

static void close_flow(struct records *records, struct flow **link,
                       const struct channel_packet *counts)
{
    struct flow *flow = *link;
    struct tally *sum = flow->destination;

    if (sum && !*flow->id && counts)
        sum = count_later(records, &sum->packet);
    if (sum && counts && counts->texts[TEXT_RULE] && counts->texts[TEXT_KEY]) {
        sum->bytes_in += strtoull(counts->texts[TEXT_RULE], NULL, 10);
        sum->bytes_out += strtoull(counts->texts[TEXT_KEY], NULL, 10);
    }
    if (sum && *flow->id)
        write_close(records, sum, flow, counts != NULL);
    *link = flow->next;
    records->n_flows--;
    free(flow->destination);
    free(flow->client.session);
    free(flow->client.process);
    free(flow->client.program);
    free(flow);
}

void records_close_all(struct records *records)
{
    records->reported = NULL;
    while (records->flows)
        close_flow(records, &records->flows, NULL);
}

void records_follow(struct records *records, const struct channel_packet *packet)
{
    struct flow **link = &records->flows;

    while (*link && (*link)->serial != packet->header.number)
        link = &(*link)->next;
    records->reported = NULL;
    if (packet->header.type == CHANNEL_CLOSED) {
        if (*link)
            close_flow(records, link, packet);
        return;
    }
    if (!*link) {
        if (records->n_flows == FLOWS_MAX)
            records_close_all(records);
        struct flow *flow = allocate(1, sizeof(*flow));

        *flow = (struct flow){records->flows, packet->header.number, clock_now(CLOCK_MONOTONIC)};
        *(link = &records->flows) = flow;
        records->n_flows++;
    }
    records->reported = *link;
    snprintf(records->ends, sizeof(records->ends), "%s",
             packet->texts[TEXT_HOST] ? packet->texts[TEXT_HOST] : "");
}

bool records_has_client(const struct records *records)
{
    return records->reported != NULL;
}

void records_set_finder(struct records *records, records_find_fn *find, void *data)
{
    records->find = find;
    records->find_data = data;
}

static int record(struct records *records, const struct channel_packet *packet)
{
    if (!records->counted) {
        if (rate_take(&records->full_at, SECOND / PER_SECOND, BURST * SECOND / PER_SECOND,
                      clock_now(CLOCK_MONOTONIC)) ||
            audit_check_sinks() < 0)
            return write_record(records, packet, 1);
    }
    if (!records->failing && count_later(records, packet))
        return 0;
    return write_record(records, packet, 1);
}

int records_add(struct records *records, const struct channel_packet *packet)
{
    int result = geteuid() == 0 ? record(records, packet) : 0;

    struct flow *flow = take_ptr(&records->reported);

    if (flow && !flow->destination && packet->header.type == CHANNEL_ALLOWED && geteuid() == 0)
        flow->destination = tally_new(&(struct channel_packet){
            {CHANNEL_CLOSED, packet->header.port}, {[TEXT_HOST] = packet->texts[TEXT_HOST]}});
    if (packet->header.type != CHANNEL_DENIED)
        return result;

    struct tally *tally = count_in(&records->denials, packet);
    records->n_denials++;
    if (tally) {
        tally->serial = records->n_denials;
        tally->time = time(NULL);
    }
    cut(&records->denials, DENIALS_KEPT);
    return result;
}

uint64_t records_denial_count(const struct records *records)
{
    return records->n_denials;
}

static void set_text(json_t *object, const char *name, const char *text)
{
    CLEANUP(freep) char *escaped = text ? text_escape(text) : NULL;

    if (escaped)
        json_object_set_new(object, name, json_string(escaped));
}

json_t *records_recent_denials(const struct records *records)
{
    json_t *denials = json_array();

    for (const struct tally *tally = records->denials; tally; tally = tally->next) {
        const char *const *texts = tally->packet.texts;
        json_t *denial = json_pack("{s:I, s:i, s:I}", "time", (json_int_t)tally->time, "port",
                                   tally->packet.header.port, "count", (json_int_t)tally->count);

        set_text(denial, "host", texts[TEXT_HOST]);
        set_text(denial, "route", texts[TEXT_ROUTE]);
        set_text(denial, "reason", texts[TEXT_REASON]);
        set_text(denial, "key", texts[TEXT_KEY]);
        if (texts[TEXT_SOURCE]) {
            set_text(denial, "rule", texts[TEXT_RULE]);
            set_text(denial, "source", texts[TEXT_SOURCE]);
            json_object_set_new(denial, "line", json_integer(tally->packet.header.number));
        }
        json_array_insert_new(denials, 0, denial);
    }
    return denials;
}

void records_add_denials(const struct records *records, uint64_t since,
                         struct wire_message *message)
{
    char storage[TARGET_MAX];

    for (const struct tally *tally = records->denials; tally && tally->serial > since;
         tally = tally->next) {
        const char *reason = tally->packet.texts[TEXT_REASON];

        wire_add(message, FIELD_DENIAL, tally->packet.texts[TEXT_HOST]);
        wire_add(message, FIELD_DENIAL, format_target(&tally->packet, storage));
        wire_add(message, FIELD_DENIAL, reason ? reason : "no reason given");
    }
}
