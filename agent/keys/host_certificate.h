/* An OpenSSH certificate of a host. Pure: it checks no signature. */
#pragma once

#include "agent/lib/cursor.h"

/* The cursors point into what was read. */
struct host_certificate {
    const char *key_type;     /* of the plain key */
    struct cursor key_fields; /* which follow the type in that key */
    struct cursor principals; /* counted strings */
    struct cursor authority;  /* the key that is said to have signed it */
    bool is_in_force;         /* for a host, at that time, and with nothing that ssh would refuse */
};

/* False if it is a plain key, of an unknown type, or malformed. */
bool host_certificate_read(struct cursor blob, uint64_t now, struct host_certificate *certificate);
