/* Follows where the messages of a gRPC body end. Each is a flag byte, a length and that many bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct grpc_position {
    unsigned prefix_read; /* 0 between messages */
    uint32_t left;
};

/* Whether a body of this type, which may be NULL, is made of such messages. */
bool grpc_is_type(const char *content_type);

/* Takes the body's next bytes, and gives true if they end with a message. */
bool grpc_advance(struct grpc_position *position, const void *data, size_t size);
