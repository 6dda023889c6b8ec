#include "agent/lib/member.h"

#include "agent/lib/text.h"

json_t *member_escaped(const char *text)
{
    CLEANUP(freep) char *escaped = text ? text_escape(text) : NULL;

    return json_string(escaped);
}
