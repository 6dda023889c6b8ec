/* paddock show. */
#include "agent/cli/inquiry.h"
#include "agent/cli/pager.h"
#include "agent/lib/member.h"
#include "managed/keys.h"

static void print_value(const json_t *value)
{
    CLEANUP(freep) char *text = json_dumps(value, JSON_ENCODE_ANY);

    cli_print_text(text ? text : "?");
}

/* The member with this dotted name, or NULL. */
static const json_t *find_nested(const json_t *object, const char *name)
{
    CLEANUP(freep) char *copy = strdup(name);

    for (char *rest = copy, *part; (part = strsep(&rest, "."));)
        object = json_object_get(object, part);
    return copy ? object : NULL;
}

static void print_key(const json_t *report, const char *name)
{
    const json_t *value = find_nested(json_object_get(report, "settings"), name), *entry;
    const json_t *sources = json_object_get(json_object_get(report, "sources"), name);
    size_t i;

    if (!value || json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0))
        return;
    if (json_is_array(value) && json_array_size(sources) > 0) {
        printf("%s\n", name);
        json_array_foreach (sources, i, entry) {
            fputs("    ", stdout);
            print_value(json_object_get(entry, "value"));
            cli_print_source(entry);
            putchar('\n');
        }
        return;
    }
    printf("%s = ", name);
    print_value(value);
    json_array_foreach (sources, i, entry)
        cli_print_source(entry);
    puts(json_array_size(sources) > 0 ? "" : " (default)");
}

static void print_reasons(const char *heading, const json_t *entries)
{
    const json_t *entry;
    size_t i;

    if (json_array_size(entries) > 0)
        printf("\n%s:\n", heading);
    json_array_foreach (entries, i, entry) {
        fputs("    ", stdout);
        cli_print_text(cli_text(entry, "key"));
        if (json_object_get(entry, "value")) {
            putchar(' ');
            print_value(json_object_get(entry, "value"));
        }
        cli_print_source(entry);
        fputs(": ", stdout);
        cli_print_text(cli_text(entry, "reason"));
        putchar('\n');
    }
}

static void print_findings(const json_t *findings)
{
    const json_t *item;
    size_t i;

    if (json_array_size(findings) > 0)
        puts("\nFindings:");
    json_array_foreach (findings, i, item)
        printf("  %s: %s\n", member_text(item, "path"), member_text(item, "reason"));
}

static void print_weakened(const json_t *keys)
{
    const json_t *key;
    size_t i;

    if (json_array_size(keys) > 0)
        puts("\nThe boundary is lowered by:");
    json_array_foreach (keys, i, key)
        printf("    %s%s\n", json_string_value(key),
               key_find(json_string_value(key)) == KEY_ALLOW_NESTED_USER_NAMESPACES
                   ? ": the file boundary is lowered, as a command can make mounts of its own"
                   : "");
}

int cli_show(const struct cli_call *call)
{
    json_auto_t *report = NULL;
    int status = cli_inquire(call, NULL, &report);

    if (status != CLI_EXIT_OK)
        return status;
    pager_start(call);
    if (call->json)
        return cli_print_json(json_incref(report));
    printf("Account: %s\n", cli_text(report, "account"));
    if (*cli_text(report, "project"))
        printf("Project: %s\n", cli_text(report, "project"));
    printf("Digest:  %s\n\n", cli_text(report, "digest"));
    for (enum key key = 0; key < KEY_COUNT; key++)
        print_key(report, key_name(key));
    print_weakened(json_object_get(report, "weakened"));
    print_reasons("Ignored", json_object_get(report, "ignored"));
    print_reasons("Skipped on this host", json_object_get(report, "skipped"));
    print_reasons("Denies that match nothing", json_object_get(report, "unmatched"));
    print_findings(json_object_get(report, "findings"));
    return CLI_EXIT_OK;
}
