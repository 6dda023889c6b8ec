#include "agent/lib/audit/audit.h"
#include "agent/lib/message.h"

#include "agent/lib/audit/budget.h"
#include "agent/lib/audit/events.h"
#include "agent/lib/audit/journal.h"
#include "agent/lib/audit/logfile.h"
#include "agent/lib/audit/record.h"
#include "agent/lib/audit/spool.h"

#include <inttypes.h>
#include <stdarg.h>

#define JOURNAL_PATIENCE (SECOND / 5)
#define IMPATIENCE SECOND
#define STAMP_SIZE 224
#define ACCOUNT_NAME_SIZE 200

/* One record on its way out. */
struct delivery {
    char account[ACCOUNT_NAME_SIZE]; /* whose budget pays, as part of a file name; or empty */
    char *body;                      /* of what the journal gets; NULL if it gets nothing */
    struct iovec datagram;
    char *whole;     /* the body for the overflow file, if the journal gets less */
    size_t withheld; /* and by how many bytes */

    struct chain_link link;
    char head[288];
    bool sent;    /* journald's socket took it */
    bool spooled; /* and it will be rescued if journald drops it */
};

static void delivery_done(struct delivery *delivery)
{
    free(delivery->body);
    free(delivery->datagram.iov_base);
    free(delivery->whole);
}

static bool is_worth_waiting(const struct counter *counter, uint64_t now)
{
    return !counter->journal_away && now >= counter->impatient_until;
}

/* Writes the fields that depend on the record's place: as the head of a line, and for journald. */
static void extend_chain(struct delivery *delivery, struct counter *counter, char stamp[STAMP_SIZE])
{
    struct chain_link *link = &delivery->link;
    size_t head, fields;

    link->from = counter->chained;
    link->number = counter->chained = ++counter->last;
    link->time = clock_now(CLOCK_REALTIME);
    chain_extend(counter->chain, link, counter->chain);
    head = snprintf(delivery->head, sizeof(delivery->head),
                    RECORD_HEAD "\"PADDOCK_TIME\":\"%" PRIu64 "\",\"PADDOCK_CHAIN\":\"%s\",",
                    link->number, link->time, link->time, counter->chain);
    fields = snprintf(stamp, STAMP_SIZE,
                      "PADDOCK_SEQ=%" PRIu64 "\nPADDOCK_TIME=%" PRIu64 "\nPADDOCK_CHAIN=%s\n",
                      link->number, link->time, counter->chain);
    if (link->from == link->number - 1)
        return;
    snprintf(delivery->head + head, sizeof(delivery->head) - head,
             "\"PADDOCK_CHAIN_FROM\":\"%" PRIu64 "\",", link->from);
    snprintf(stamp + fields, STAMP_SIZE - fields, "PADDOCK_CHAIN_FROM=%" PRIu64 "\n", link->from);
}

/*
 * Sends under the lock, so that records arrive in the order of their numbers. Gives -EAGAIN, with
 * no number taken, if journald's queue is full and the caller should wait for room.
 */
static int number_and_send(struct delivery *delivery, int journal, uint64_t deadline)
{
    struct counter counter;
    CLEANUP(closep) int lock = counter_lock(&counter);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    char stamp[STAMP_SIZE];
    int result;

    if (lock < 0)
        return lock;
    extend_chain(delivery, &counter, stamp);
    if (!delivery->body)
        return counter_store(lock, &counter);

    result = journal < 0 ? journal : journal_send(journal, delivery->datagram, stamp);
    if (result == -EAGAIN && is_worth_waiting(&counter, now)) {
        if (now < deadline)
            return -EAGAIN;
        counter.impatient_until = now + IMPATIENCE;
    }
    delivery->sent = result == 0;
    counter.journal_away = !delivery->sent;
    /* The daemon's own records come before its rescuer has started, and permit nothing. */
    if (delivery->sent && (spool_is_tended(&counter) || !*delivery->account))
        delivery->spooled = spool_append(&counter, delivery->head, delivery->body) == 0;
    return counter_store(lock, &counter);
}

/* A record that is lost still takes its number, which leaves a gap for the auditor. */
static int deliver(struct delivery *delivery)
{
    CLEANUP(closep) int journal = delivery->body ? journal_connect() : -1;
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + JOURNAL_PATIENCE;
    char mark[96];
    int result;

    while ((result = number_and_send(delivery, journal, deadline)) == -EAGAIN)
        journal_await_room(journal, deadline);
    if (result == 0 && delivery->whole) {
        snprintf(mark, sizeof(mark), "%s\"PADDOCK_OVERFLOW\":\"%zu\",",
                 delivery->body ? RECORD_COPY : "", delivery->withheld);
        result = logfile_append_overflow(
            delivery->account, (struct logfile_line){delivery->head, mark, delivery->whole});
    }
    if (result < 0 || !delivery->body || delivery->spooled)
        return result;
    return logfile_append(
        (struct logfile_line){delivery->head, delivery->sent ? RECORD_COPY : "", delivery->body});
}

static int prepare(struct delivery *delivery, struct record *record)
{
    size_t size = record_size(record);
    enum budget_verdict verdict =
        *delivery->account ? budget_charge(delivery->account, size) : BUDGET_WHOLE;

    if (verdict != BUDGET_WHOLE) {
        if (record->incomplete || !(delivery->whole = record_as_body(record)))
            return -ENOMEM;
        delivery->withheld = verdict == BUDGET_CUT ? record_cut(record, BUDGET_CUT_FIELD) : size;
        if (verdict == BUDGET_NOTHING)
            return 0;
        record_add_number(record, "PADDOCK_CUT", delivery->withheld);
    }
    if (record->incomplete || !(delivery->body = record_as_body(record)))
        return -ENOMEM;
    return record_as_datagram(record, &delivery->datagram);
}

/* An account cannot cause these from its sandbox, and must not keep them from the journal. */
static bool is_free(enum audit_event event)
{
    return event == AUDIT_ENROLL || event == AUDIT_RELEASE || event == AUDIT_STRAY ||
           event == AUDIT_STOP || event == AUDIT_FREEZE || event == AUDIT_THAW ||
           event == AUDIT_EVIDENCE;
}

static void set_account(struct delivery *delivery, const char *name)
{
    snprintf(delivery->account, sizeof(delivery->account), "%s", name);
    for (char *slash = delivery->account; (slash = strchr(slash, '/'));)
        *slash = ':';
}

int audit_record(enum audit_event event, const struct audit_field *fields, const char *format, ...)
{
    CLEANUP(delivery_done) struct delivery delivery = {0};
    CLEANUP(record_done) struct record record = {0};
    CLEANUP(freep) char *message = NULL;
    va_list arguments;
    int result;

    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    va_end(arguments);
    if (!message)
        return -ENOMEM;

    extern int audit_channel_fd;
    if (audit_channel_fd >= 0) {
        CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(event), answer = {0};

        wire_add(&request, 'T', message);
        for (; fields && fields->name; fields++)
            wire_add_all(&request, 'E',
                         fields->value ? (const char *[]){fields->name, fields->value, NULL}
                                       : NULL);
        return wire_send(audit_channel_fd, &request) < 0 ||
                       wire_receive(audit_channel_fd, &answer, 64) < 0
                   ? -EIO
                   : -wire_number(wire_get(&answer, 'N'));
    }
    record_add(&record, "", "MESSAGE", message);
    record_add(&record, "", "MESSAGE_ID", audit_events[event].message_id);
    record_add_number(&record, "PRIORITY", audit_events[event].priority);
    record_add(&record, "", "SYSLOG_IDENTIFIER", "paddock");
    record_add(&record, "PADDOCK_", "EVENT", audit_events[event].name);
    for (; fields && fields->name; fields++) {
        if (!fields->value)
            continue;
        record_add(&record, "PADDOCK_", fields->name, fields->value);
        if (streq(fields->name, "ACCOUNT") && !is_free(event))
            set_account(&delivery, fields->value);
    }
    result = prepare(&delivery, &record);
    chain_digest_fields(record.fields, record.count, delivery.link.content);
    return result < 0 ? result : deliver(&delivery);
}

int audit_check_sinks(void)
{
    CLEANUP(closep) int journal = journal_connect();
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    struct counter counter;

    counter_peek(&counter);
    if (journal >= 0 && spool_is_tended(&counter) &&
        journal_await_room(journal, is_worth_waiting(&counter, now) ? now + JOURNAL_PATIENCE : 0))
        return 0;
    return logfile_check();
}
