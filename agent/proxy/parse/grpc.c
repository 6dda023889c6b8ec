#include "agent/proxy/parse/grpc.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/cursor.h"

#define TYPE "application/grpc"
#define PREFIX_SIZE 5

bool grpc_is_type(const char *content_type)
{
    return content_type && starts_with(content_type, TYPE) &&
           strchr("+;", content_type[strlen(TYPE)]);
}

bool grpc_advance(struct grpc_position *position, const void *data, size_t size)
{
    for (struct cursor input = {data, size}; input.left > 0;) {
        if (position->prefix_read < PREFIX_SIZE) {
            /* The flag is shifted out. */
            position->left = position->left << 8 | cursor_number(&input, 1);
            position->prefix_read++;
        } else {
            size_t taken = input.left < position->left ? input.left : position->left;

            position->left -= (uint32_t)cursor_take(&input, taken).left;
        }
        if (position->prefix_read == PREFIX_SIZE && position->left == 0)
            position->prefix_read = 0;
    }
    return position->prefix_read == 0;
}
