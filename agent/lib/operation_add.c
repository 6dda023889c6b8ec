#include "agent/lib/operation.h"

void operation_add(struct wire_message *message, const struct file_operation *operation)
{
    wire_add_format(message, FIELD_OPERATION, "%x %x %jx %jx %s:%s", operation->kind,
                    operation->flags, (uintmax_t)operation->device, (uintmax_t)operation->inode,
                    operation->source, operation->path);
}
