/* A GraphQL document, and a whole body. */
#include "agent/lib/cleanup.h"
#include "agent/proxy/parse/graphql.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *query = must(strndup((const char *)data, size)), *body = NULL;
    json_auto_t *request = json_pack("{ss+}", "query", query, "\nmutation { last }");
    CLEANUP(list_clear) struct list mutations = {0};

    graphql_read((const char *)data, size, &mutations);
    list_clear(&mutations);
    /* Nothing that comes before a mutation can hide it. */
    if ((body = json_dumps(request, 0)) && graphql_read(body, strlen(body), &mutations))
        REQUIRE(list_has(&mutations, "last") || strstr(query, "query") ||
                strstr(query, "fragment") || strstr(query, "subscription") || strchr(query, '@'));
    return 0;
}
