#include "agent/lib/cleanup.h"
#include "managed/keys.h"
#include "managed/reference/reference.h"

#define MARK "@KEYS@\n"

static const char *const type_names[] = {
    [TYPE_BOOL] = "true or false",
    [TYPE_NUMBER] = "number",
    [TYPE_PORT] = "port",
    [TYPE_SECONDS] = "time",
    [TYPE_SIZE] = "size",
    [TYPE_PERCENT] = "percentage",
    [TYPE_TASKS] = "number",
    [TYPE_COUNT] = "number",
    [TYPE_TEXT] = "text",
    [TYPE_FILE] = "absolute path",
    [TYPE_PATH] = "path",
    [TYPE_DEVICE] = "device",
    [TYPE_DOMAIN] = "domain",
    [TYPE_ADDRESS] = "address range",
    [TYPE_TARGET] = "host and path",
    [TYPE_PROXY] = "proxy URL",
    [TYPE_COMMAND] = "command pattern",
    [TYPE_VARIABLE] = "variable",
    [TYPE_KEY] = "key",
    [TYPE_PERMISSION] = "rule",
};

static const char *const access_names[] = {
    [ACCESS_MANAGED] = "managed only",
    [ACCESS_NARROW] = "any scope may narrow",
    [ACCESS_USER] = "unlock for user",
    [ACCESS_PROJECT] = "unlock for user or project",
    [ACCESS_DOMAINS] = "unlocked with allowedDomains",
    [ACCESS_FEEDS] = "as the key that it feeds",
};

static void write_type(enum key key)
{
    const struct key_form *form = &key_table[key].form;

    CLEANUP(freep) char *choices = form->choices ? key_list_choices(form) : NULL;

    if (choices)
        printf("%s%s", form->list ? "list of " : "", choices);
    else if (!form->fields)
        printf(form->list ? "list of %ss" : "%s", type_names[form->type]);
    else
        printf("%s", form->list ? "list of " : key_is_list(key) ? "map, or list of " : "");
    for (const struct key_form *field = form->fields; field && field->name; field++)
        printf("%s%s%s", field == form->fields ? "{" : ", ", field->name, field[1].name ? "" : "}");
}

static void write_roff(enum key key)
{
    const struct key_info *info = &key_table[key];

    printf(".TP\n.B %s\nTakes: ", key_name(key));
    write_type(key);
    printf(". Default: %s. Access: %s.\n.br\n", info->fallback ? info->fallback : "none",
           access_names[info->access]);
    for (const char *p = info->help; *p; p++)
        printf(*p == '-' ? "\\%c" : "%c", *p);
    putchar('\n');
}

static void write_markdown(enum key key)
{
    const struct key_info *info = &key_table[key];

    printf("| `%s` | ", key_name(key));
    write_type(key);
    printf(info->fallback ? " | `%s` | %s | " : " | %s | %s | ",
           info->fallback ? info->fallback : "none", access_names[info->access]);
    for (const char *p = info->help; *p; p++)
        printf(*p == '*' ? "\\%c" : "%c", *p);
    puts(" |");
}

static int write_manual(const char *template)
{
    CLEANUP(fclosep) FILE *file = fopen(template, "re");
    CLEANUP(freep) char *line = NULL;
    size_t size = 0;

    while (file && getline(&line, &size, file) > 0) {
        if (!streq(line, MARK))
            fputs(line, stdout);
        for (enum key key = 0; streq(line, MARK) && key < KEY_COUNT; key++)
            write_roff(key);
    }
    return file && !ferror(file) ? 0 : -1;
}

static int write_page(void)
{
    puts("# Policy keys\n\n"
         "[policy.md](policy.md) explains scopes, unlocking and the forms of values. This page is\n"
         "generated from `managed/keys.c` by `cmake --build --preset default -t policy-keys`.\n\n"
         "| Key | Takes | Default | Access | Meaning |\n| --- | --- | --- | --- | --- |");
    for (enum key key = 0; key < KEY_COUNT; key++)
        write_markdown(key);
    return 0;
}

int main(int argc, char **argv)
{
    int r = argc == 2 && streq(argv[1], "schema")   ? reference_write_schema()
            : argc == 2 && streq(argv[1], "page")   ? write_page()
            : argc == 3 && streq(argv[1], "manual") ? write_manual(argv[2])
                                                    : -1;

    if (r >= 0 && fflush(stdout) == 0)
        return EXIT_SUCCESS;
    fputs("write_reference failed; it takes \"schema\", \"page\" or \"manual TEMPLATE\"\n", stderr);
    return EXIT_FAILURE;
}
