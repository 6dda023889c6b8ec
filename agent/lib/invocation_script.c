#include "agent/lib/invocation.h"

#include <stddef.h>

const char *invocation_script(const char *const *argv)
{
    const char *const *script = invocation_find_script(argv);

    return script ? *script : NULL;
}
