#include "agent/inspect/file_history.h"

#include "agent/lib/rate.h"

#include <string.h>
#include <sys/fanotify.h>

#define NEW_FOR (2 * SECOND)
#define REPEAT_AFTER (60 * SECOND) /* for a file that stays open, such as a log */

static uint64_t mix(uint64_t digest, const unsigned char *bytes, size_t size)
{
    while (size-- > 0)
        digest = (digest ^ *bytes++) * UINT64_C(0x100000001b3);
    return digest;
}

struct trace *history_find(struct history *history, const void *id, size_t size, const char *name)
{
    uint64_t key =
        mix(mix(UINT64_C(0xcbf29ce484222325), id, size), (const void *)name, strlen(name));
    struct trace *trace = &history->traces[(key ^ key >> 32) % HISTORY_SIZE];

    if (trace->key != key)
        *trace = (struct trace){key, .has_displaced = trace->key != 0};
    return trace;
}

/* Making a file, filling it, setting its mode and closing it are one change. */
uint64_t history_sift(struct trace *trace, uint64_t mask, pid_t process, uint64_t now)
{
    uint64_t news = mask & ~(FAN_MODIFY | FAN_CLOSE_WRITE), age = now - trace->reported_at;
    bool goes_on = trace->writer == process && trace->is_open;

    if ((mask & FAN_CREATE) || ((mask & FAN_MODIFY) && (!goes_on || age >= REPEAT_AFTER))) {
        news |= mask & FAN_CREATE ? 0 : FAN_MODIFY;
        *trace = (struct trace){trace->key, now, now, process, true, mask & FAN_CREATE};
        goes_on = true;
        age = 0;
    } else if (mask & FAN_MODIFY) {
        trace->has_unreported = age >= NEW_FOR;
        trace->repeats++;
    }
    if (trace->writer == process && trace->is_new && age < NEW_FOR)
        news &= ~FAN_ATTRIB;
    if (mask & (FAN_MODIFY | FAN_ATTRIB | FAN_MOVED_TO))
        trace->changed_at = now;
    if (mask & FAN_CLOSE_WRITE) {
        if (goes_on && trace->has_unreported)
            news |= FAN_MODIFY;
        else if (!goes_on || age >= NEW_FOR)
            news |= FAN_CLOSE_WRITE;
        trace->is_open = trace->is_open && !goes_on;
    }
    return news;
}
