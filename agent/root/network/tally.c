#include "agent/root/network/tally.h"

#include "agent/lib/cleanup.h"

struct tally *tally_new(const struct channel_packet *packet)
{
    size_t size = 0;

    for (size_t i = 0; i < TEXT_COUNT; i++)
        size += packet->texts[i] ? strlen(packet->texts[i]) + 1 : 0;

    struct tally *tally = allocate(1, sizeof(*tally) + size);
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

bool tally_is_same(const struct channel_packet *a, const struct channel_packet *b)
{
    if (a->header.type != b->header.type || a->header.port != b->header.port)
        return false;
    for (size_t i = 0; i < TEXT_COUNT; i++)
        if (!streq(a->texts[i] ? a->texts[i] : "", b->texts[i] ? b->texts[i] : ""))
            return false;
    return true;
}

struct tally *tally_count(struct tally **list, const struct channel_packet *packet)
{
    struct tally **link = list;

    while (*link && !tally_is_same(&(*link)->packet, packet))
        link = &(*link)->next;

    struct tally *tally = *link ? *link : tally_new(packet);
    *link = tally->next;
    tally->next = *list;
    tally->count++;
    return *list = tally;
}

void tally_cut(struct tally **list, size_t kept)
{
    for (; *list && kept > 0; kept--)
        list = &(*list)->next;
    while (*list) {
        struct tally *first = *list;

        *list = first->next;
        free(first);
    }
}

bool tally_is_denial(const struct channel_packet *packet)
{
    return packet->header.type == CHANNEL_DENIED ||
           (packet->texts[TEXT_VERDICT] && streq(packet->texts[TEXT_VERDICT], "deny"));
}

const char *tally_target(const struct channel_packet *packet, char target[TARGET_MAX])
{
    const char *host = packet->texts[TEXT_HOST];
    int length = snprintf(target, TARGET_MAX, strchr(host, ':') ? "[%s]" : "%s", host);

    if (packet->header.port > 0)
        snprintf(target + length, TARGET_MAX - length, ":%u", packet->header.port);
    return target;
}
