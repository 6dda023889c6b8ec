#include "agent/proxy/names.h"

#include "agent/lib/channel.h"
#include "agent/lib/cleanup.h"

#include <sys/mman.h>

#define SLOTS 4096
#define FIRST_ADDRESS (CHANNEL_STAND_INS + 1)
#define ADDRESSES \
    ((1U << (32 - CHANNEL_STAND_IN_BITS)) - \
     SLOTS) /* a multiple of SLOTS that stops short of broadcast */

struct slot {
    uint32_t address;
    char name[DOMAIN_NAME_MAX + 1];
};

struct names {
    uint32_t next;
    struct slot slots[SLOTS];
};

_Static_assert(sizeof(struct names) <= CHANNEL_NAMES_SIZE, "the table fits its file");

struct names *names_map(int fd)
{
    void *names = mmap(NULL, sizeof(struct names), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    return names == MAP_FAILED ? NULL : names;
}

struct in_addr names_assign(struct names *names, const struct domain_host *host)
{
    struct slot *slot = names->slots;

    for (; slot < names->slots + SLOTS && slot->address; slot++)
        if (strncmp(slot->name, host->name, sizeof(slot->name)) == 0)
            return (struct in_addr){htonl(slot->address)};

    uint32_t index = names->next % ADDRESSES;
    names->next = index + 1;
    slot = &names->slots[index % SLOTS];
    memcpy(slot->name, host->name, sizeof(slot->name));
    slot->address = FIRST_ADDRESS + index;
    return (struct in_addr){htonl(slot->address)};
}

bool names_find(const struct names *names, const struct in6_addr *address, struct domain_host *host)
{
    uint32_t number = ntohl(address->s6_addr32[3]);
    const struct slot *slot = &names->slots[(number - FIRST_ADDRESS) % SLOTS];

    return IN6_IS_ADDR_V4MAPPED(address) && slot->address == number &&
           domain_host_parse(slot->name, strnlen(slot->name, sizeof(slot->name)), host) == 0;
}
