/* A response that the proxy gives in the server's place. Header only. */
#pragma once

#include "agent/proxy/parse/buffer.h"

struct http_answer {
    unsigned status;
    const char *type; /* static */
    struct buffer body;
};

static inline void http_answer_with_text(struct http_answer *answer, unsigned status,
                                         const char *text)
{
    *answer = (struct http_answer){status, "text/plain; charset=utf-8"};
    buffer_printf(&answer->body, "paddock: %s\n", text);
}

static inline void http_answer_clear(struct http_answer *answer)
{
    buffer_clear(&answer->body);
}
