/* A request's head: a glob, a target and a header's value, each on a line. */
#include "agent/lib/cleanup.h"
#include "agent/proxy/parse/exclusive.h"
#include "agent/proxy/parse/fields.h"
#include "agent/proxy/parse/head.h"
#include "managed/request_path.h"
#include "tests/fuzz/fuzz.h"

static void check_path(const char *written, const char *target)
{
    enum glob_reach narrow, wide;
    const char *problem;
    CLEANUP(freep) char *path = request_path_read(target, &problem);
    CLEANUP(freep) char *grant = request_glob_read(written, false, &narrow);
    CLEANUP(freep) char *restriction = request_glob_read(written, true, &wide);

    REQUIRE(!path != !problem);
    if (!path)
        return;
    REQUIRE(*path == '/' && !strstr(path, "//") && !strstr(path, "/../") && !strchr(path, '\\'));
    REQUIRE(!request_glob_matches(grant, narrow, path) ||
            request_glob_matches(restriction, wide, path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *placeholders = json_pack("[ss]", "paddock1", "paddock22");
    CLEANUP(freep) char *text = must(strndup((const char *)data, size));
    CLEANUP(buffer_clear) struct buffer fields = {0};
    char *value = text;
    const char *glob = strsep(&value, "\n"), *target = strsep(&value, "\n");

    head_classify((const char *)data, size);
    if (!value)
        return 0;
    check_path(glob, target);
    fields_add(&fields, "Authorization", value);
    fields_add(&fields, "Cookie", value);
    fields_add(&fields, "Content-Type", value);
    head_overrides_method(target, &fields);
    head_has_plain_json(&fields);
    exclusive_find_other(placeholders, target, &fields);
    exclusive_drop_cookies(placeholders, &fields);
    REQUIRE(!fields_find(&fields, "Cookie") || strstr(value, "paddock"));
    return 0;
}
