#include "agent/root/broker/broker.h"

#include "agent/lib/text.h"

#include <stdarg.h>

uint64_t broker_now(const struct broker *broker)
{
    uint64_t now = 0;

    sd_event_now(broker->event, CLOCK_MONOTONIC, &now);
    return now;
}

void broker_log(const struct broker *broker, const char *format, ...)
{
    CLEANUP(freep) char *text = NULL, *safe = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = text_format_list(format, arguments);
    va_end(arguments);
    safe = text_escape(text);
    fprintf(stderr, "paddockd: %s: %s\n", identity_name(broker), safe);
}

void broker_wake(struct broker *broker)
{
    sd_event_source_set_enabled(broker->turn, SD_EVENT_ONESHOT);
}

static int on_later(sd_event_source *source, uint64_t now, void *data)
{
    struct broker *broker = data;

    broker_want(broker, broker->wants_later, 0);
    broker->wants_later = 0;
    return 0;
}

/* Without the timer, the rules would stop holding unseen. */
void broker_want(struct broker *broker, unsigned wants, uint64_t delay)
{
    uint64_t due = UINT64_MAX;

    if (delay == 0) {
        broker->wants |= wants;
        broker->wanted_at = wants & WANT_RECONCILE ? clock_now(CLOCK_MONOTONIC) : broker->wanted_at;
        broker_wake(broker);
        return;
    }
    if (broker->wants_later)
        sd_event_source_get_time(broker->later, &due);
    broker->wants_later |= wants;
    if (broker_now(broker) + delay < due &&
        loop_set_timer(broker->event, &broker->later, delay, on_later, broker) < 0)
        abort();
}

bool broker_is_occupied(const struct broker *broker)
{
    return broker->jobs.type != 0 || helper_is_busy(&broker->policy.reader.helper);
}

bool identity_is_cut_off(const struct broker *broker)
{
    return !broker->designated || account_is_frozen(broker->uid);
}

const char *identity_name(const struct broker *broker)
{
    static char number[24];

    return broker->account ? broker->account->entry.pw_name : text_number(number, broker->uid);
}

bool sandbox_is_ready(const struct broker *broker)
{
    return broker->sandbox && broker->sandbox->views && base_is_alive(broker->sandbox->base);
}
