#include "agent/root/network/records.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/member.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"
#include "agent/root/loop.h"
#include "agent/root/network/requests.h"

#include <time.h>

#define BURST 500      /* records written at once before counting starts */
#define PER_SECOND 20  /* and the rate at which that allowance returns */
#define TALLIES_MAX 64 /* distinct reports of one type in a second, before hosts merge */
#define DENIALS_KEPT 50

struct records {
    char *account;
    char digest[65];
    sd_event *event;
    sd_event_source *timer;
    void (*on_loss)(void *data);
    void *data;
    bool failing; /* the last record could not be written, so none is put off */
    uint64_t full_at, requests_full_at; /* of the rate limits */
    struct tally *counted;
    struct tally *denials; /* latest first */
    uint64_t n_denials;
    struct flows flows;
};

static int write_record(struct records *records, const struct channel_packet *packet,
                        uint64_t count)
{
    const struct flow *flow = flows_identify(&records->flows);
    const char *const *texts = packet->texts;
    bool injected = packet->header.type == CHANNEL_INJECTED;
    bool denied = packet->header.type == CHANNEL_DENIED;
    const char *rule = texts[TEXT_RULE] ? texts[TEXT_RULE] : "none";
    char times[40] = "", storage[TARGET_MAX];
    const char *target = tally_target(packet, storage);
    int result;

    if (count > 1)
        snprintf(times, sizeof(times), " (%s times)", TEXT_OF(count));

    const struct audit_field *fields = AUDIT_FIELDS(
        {"ACCOUNT", records->account}, {"POLICY", *records->digest ? records->digest : NULL},
        {"HOST", texts[TEXT_HOST]}, {"PORT", TEXT_OF(packet->header.port)},
        {injected ? "CREDENTIAL" : "RULE", rule},
        {"VERDICT", injected ? NULL
                    : denied ? "deny"
                             : "allow"},
        {"ROUTE", texts[TEXT_ROUTE]}, {"ADDRESS", texts[TEXT_ADDRESS]}, {"KEY", texts[TEXT_KEY]},
        {"SOURCE", texts[TEXT_SOURCE]}, {"REASON", texts[TEXT_REASON]}, {"COUNT", TEXT_OF(count)},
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

static int write_tally(struct records *records, const struct tally *tally, const struct flow *flow)
{
    int result;

    if (tally->packet.header.type == CHANNEL_CLOSED)
        return flows_write_close(&records->flows, tally, NULL, true);
    if (tally->packet.header.type < CHANNEL_REQUEST)
        return write_record(records, &tally->packet, tally->count);
    result =
        requests_write(records->account, *records->digest ? records->digest : NULL, tally, flow);
    records->failing = result < 0;
    return result;
}

/* What cannot be written stays, for the next try. */
static void flush(struct records *records)
{
    struct flow *reported = take_ptr(&records->flows.reported);

    for (struct tally **link = &records->counted, *tally; (tally = *link);) {
        if (write_tally(records, tally, NULL) == 0) {
            *link = tally->next;
            free(tally);
            continue;
        }
        if (!tally_is_denial(&tally->packet))
            records->on_loss(records->data);
        link = &tally->next;
    }
    records->flows.reported = reported;
}

static struct tally *count_later(void *data, const struct channel_packet *packet);

static int on_second(sd_event_source *source, uint64_t now, void *userdata)
{
    struct records *records = userdata;

    flush(records);
    if (records->counted)
        loop_set_timer(records->event, &records->timer, SECOND, on_second, records);
    return 0;
}

struct records *records_new(sd_event *event, const char *account, void (*on_loss)(void *data),
                            void *data)
{
    struct records *records = allocate(1, sizeof(*records));

    *records = (struct records){copy_text(account), .event = event, .on_loss = on_loss, data};
    records->flows = (struct flows){records->account, count_later, records};
    return records;
}

void records_free(struct records *records)
{
    if (!records)
        return;
    flows_close_all(&records->flows);
    flush(records);
    tally_cut(&records->counted, 0);
    tally_cut(&records->denials, 0);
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
static bool has_room(const struct records *records, const struct channel_packet *packet,
                     size_t room)
{
    size_t n = 0;

    for (const struct tally *tally = records->counted; tally; tally = tally->next) {
        if (tally_is_same(&tally->packet, packet))
            return true;
        n += tally->packet.header.type == packet->header.type &&
             tally_is_denial(&tally->packet) == tally_is_denial(packet);
    }
    return n < room;
}

static struct tally *count_later(void *data, const struct channel_packet *packet)
{
    struct records *records = data;
    const struct channel_packet merged = {
        {packet->header.type},
        {[TEXT_HOST] = "*",
         [TEXT_REASON] = "too many different destinations to name",
         [TEXT_VERDICT] = packet->texts[TEXT_VERDICT]},
    };
    struct channel_packet any_path = *packet;

    any_path.texts[TEXT_PATH] = "/**";
    any_path.texts[TEXT_STATUS] = NULL;
    if (packet->header.type == CHANNEL_REQUEST && !has_room(records, packet, TALLIES_MAX))
        packet = &any_path;
    if (!records->counted)
        loop_set_timer(records->event, &records->timer, SECOND, on_second, records);
    return tally_count(
        &records->counted,
        has_room(records, packet, packet == &any_path ? 2 * TALLIES_MAX : TALLIES_MAX) ? packet
                                                                                       : &merged);
}

struct flows *records_flows(struct records *records)
{
    return &records->flows;
}

/* Requests have their own allowance, so that a flood of them costs no connection its record. */
static bool is_written_at_once(struct records *records, bool is_request)
{
    for (const struct tally *tally = records->counted; tally; tally = tally->next)
        if ((tally->packet.header.type == CHANNEL_REQUEST) == is_request)
            return false;
    return rate_take(is_request ? &records->requests_full_at : &records->full_at,
                     SECOND / PER_SECOND, BURST * SECOND / PER_SECOND,
                     clock_now(CLOCK_MONOTONIC)) ||
           audit_check_sinks() < 0;
}

static int record(struct records *records, const struct channel_packet *packet)
{
    if (is_written_at_once(records, false) || records->failing)
        return write_record(records, packet, 1);
    count_later(records, packet);
    return 0;
}

static void remember_denial(struct records *records, const struct channel_packet *packet)
{
    struct tally *tally = tally_count(&records->denials, packet);

    tally->serial = ++records->n_denials;
    tally->time = time(NULL);
    tally_cut(&records->denials, DENIALS_KEPT);
}

/* A push is never counted with others. */
int records_add_request(struct records *records, const struct channel_packet *packet)
{
    const char *serial = packet->texts[TEXT_SERIAL], *bytes = packet->texts[TEXT_BYTES];
    struct tally one = {
        .packet = *packet, .count = 1, .bytes_out = bytes ? strtoull(bytes, NULL, 10) : 0};

    one.packet.texts[TEXT_SERIAL] = one.packet.texts[TEXT_BYTES] = NULL;
    if (tally_is_denial(packet))
        remember_denial(records, &one.packet);
    if (geteuid() != 0)
        return 0;
    if (packet->header.type == CHANNEL_PUSH || records->failing ||
        is_written_at_once(records, true))
        return write_tally(records, &one,
                           flows_find(&records->flows, serial ? strtoul(serial, NULL, 10) : 0));
    count_later(records, &one.packet)->bytes_out += one.bytes_out;
    return 0;
}

int records_add(struct records *records, const struct channel_packet *packet)
{
    int result = geteuid() == 0 ? record(records, packet) : 0;
    struct flow *flow = take_ptr(&records->flows.reported);

    if (flow && !flow->destination && packet->header.type == CHANNEL_ALLOWED && geteuid() == 0)
        flow->destination = tally_new(&(struct channel_packet){
            {CHANNEL_CLOSED, packet->header.port}, {[TEXT_HOST] = packet->texts[TEXT_HOST]}});
    if (packet->header.type == CHANNEL_DENIED)
        remember_denial(records, packet);
    return result;
}

uint64_t records_denial_count(const struct records *records)
{
    return records->n_denials;
}

json_t *records_recent_denials(const struct records *records, uint64_t since)
{
    json_t *denials = json_array();

    for (const struct tally *tally = records->denials; tally && tally->serial > since;
         tally = tally->next) {
        const char *const *texts = tally->packet.texts;
        bool is_request = tally->packet.header.type >= CHANNEL_REQUEST;
        CLEANUP(freep) char *request = is_request ? requests_describe(&tally->packet) : NULL;
        json_t *denial =
            json_pack("{sI si sI so* so* so* so* so* so* so* so*}", "time", (json_int_t)tally->time,
                      "port", tally->packet.header.port, "count", (json_int_t)tally->count, "host",
                      member_escaped(texts[TEXT_HOST]), "request", member_escaped(request), "route",
                      member_escaped(texts[TEXT_ROUTE]), "reason",
                      member_escaped(texts[TEXT_REASON]), "key", member_escaped(texts[TEXT_KEY]),
                      "rule", member_escaped(texts[TEXT_SOURCE] ? texts[TEXT_RULE] : NULL),
                      "source", member_escaped(texts[TEXT_SOURCE]), "line",
                      texts[TEXT_SOURCE] ? json_integer(tally->packet.header.number) : NULL);

        json_array_insert_new(denials, 0, denial);
    }
    return denials;
}
