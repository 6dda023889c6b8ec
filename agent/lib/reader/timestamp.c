#include "agent/lib/reader/timestamp.h"

#include "agent/lib/cleanup.h"

#include <ctype.h>
#include <time.h>

static const char *const calendar_forms[] = {
    "%Y-%m-%d",          "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
    "%Y-%m-%dT%H:%M:%S", "%H:%M",          "%H:%M:%S",
};

static const struct {
    const char *name;
    int offset;
} days[] = {{"yesterday", -1}, {"today", 0}, {"tomorrow", 1}};

/* Any start of a name will do. */
static const struct {
    const char *name;
    unsigned seconds;
} units[] = {{"seconds", 1},  {"secs", 1},     {"minutes", 60},  {"mins", 60},
             {"hours", 3600}, {"days", 86400}, {"weeks", 604800}};

static struct tm midnight(time_t now)
{
    struct tm day;

    localtime_r(&now, &day);
    return (struct tm){
        .tm_year = day.tm_year, .tm_mon = day.tm_mon, .tm_mday = day.tm_mday, .tm_isdst = -1};
}

/* The next three give -1 for a text of another form. */
static time_t parse_zone(const char *zone, struct tm *fields)
{
    struct tm offset = {0}, normal = *fields;
    time_t utc = timegm(&normal);
    const char *rest;

    if (normal.tm_mon != fields->tm_mon)
        return -1;
    if (!*zone)
        return mktime(fields);
    rest = streq(zone, " UTC") ? "" : strptime(zone, "%z", &offset);
    return rest && !*rest ? utc - offset.tm_gmtoff : -1;
}

static time_t parse_calendar(const char *text, time_t now)
{
    for (size_t i = 0; i < COUNT(days); i++) {
        struct tm day = midnight(now);

        day.tm_mday += days[i].offset;
        if (streq(text, days[i].name))
            return mktime(&day);
    }
    for (size_t i = 0; i < COUNT(calendar_forms); i++) {
        struct tm fields = midnight(now);
        const char *rest = strptime(text, calendar_forms[i], &fields);
        time_t seconds = rest ? parse_zone(rest, &fields) : -1;

        if (seconds >= 0)
            return seconds;
    }
    return -1;
}

static time_t parse_counted(const char *text, time_t now)
{
    const char *digits = text + (*text == '-' || *text == '@');
    char *unit;
    long long count = strtoll(digits, &unit, 10);
    size_t length;

    if (!isdigit((unsigned char)*digits) || count > UINT32_MAX * 4LL)
        return -1;
    if (*text == '@')
        return *unit ? -1 : count;
    unit += *unit == ' ';
    length = strcspn(unit, " ");
    if (length == 0 || !streq(unit + length, *text == '-' ? "" : " ago"))
        return -1;
    for (size_t i = 0; i < COUNT(units); i++)
        if (strncmp(unit, units[i].name, length) == 0)
            return count * units[i].seconds > now ? 0 : now - count * units[i].seconds;
    return -1;
}

int timestamp_parse(const char *text, uint64_t now, uint64_t *usec)
{
    time_t seconds = parse_calendar(text, (time_t)(now / SECOND));

    if (seconds < 0)
        seconds = parse_counted(text, (time_t)(now / SECOND));
    if (seconds < 0 && !streq(text, "now"))
        return -EINVAL;
    *usec = seconds < 0 ? now : seconds * SECOND;
    return 0;
}

const char *timestamp_format(uint64_t usec, char text[TIMESTAMP_TEXT_SIZE])
{
    time_t seconds = (time_t)(usec / SECOND);
    struct tm fields;

    if (!localtime_r(&seconds, &fields) || !strftime(text, TIMESTAMP_TEXT_SIZE, "%FT%T%z", &fields))
        snprintf(text, TIMESTAMP_TEXT_SIZE, "@%lld", (long long)seconds);
    return text;
}
