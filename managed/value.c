#include "managed/value.h"

#include "agent/lib/text.h"
#include "managed/domain.h"
#include "managed/pattern.h"

#include <ctype.h>
#include <pcre2.h>

#define TEXT_MAX 4096
#define SIZE_LOWEST (INT64_C(1) << 20)
#define SIZE_HIGHEST (INT64_C(1) << 50)

static const struct unit {
    enum key_type type;
    const char *spellings; /* each between bars, in lower case */
    int64_t factor;
} units[] = {
    {TYPE_SIZE, "||b|", 1},
    {TYPE_SIZE, "|k|kb|kib|", INT64_C(1) << 10},
    {TYPE_SIZE, "|m|mb|mib|", INT64_C(1) << 20},
    {TYPE_SIZE, "|g|gb|gib|", INT64_C(1) << 30},
    {TYPE_SIZE, "|t|tb|tib|", INT64_C(1) << 40},
    {TYPE_PERCENT, "|%|", 1},
    {TYPE_SECONDS, "||s|", 1},
    {TYPE_SECONDS, "|m|min|", 60},
    {TYPE_SECONDS, "|h|", 3600},
    {TYPE_SECONDS, "|d|", 86400},
};

int64_t value_integer(enum key_type type, const json_t *value)
{
    const char *text = json_string_value(value);
    char *end, spelling[8];
    int64_t product;

    /* A bare 2 could mean two processors. */
    if (json_is_integer(value) && type != TYPE_PERCENT)
        return json_integer_value(value) < 0 ? -1 : json_integer_value(value);
    if (!text || !isdigit((unsigned char)*text))
        return -1;

    int64_t number = strtoll(text, &end, 10);
    if (strchr(end, '|') || (size_t)snprintf(spelling, sizeof(spelling), "|%s|",
                                             end + (*end == ' ')) >= sizeof(spelling))
        return -1;
    for (const struct unit *unit = units; unit < units + COUNT(units); unit++)
        if (unit->type == type && strcasestr(unit->spellings, spelling))
            return __builtin_mul_overflow(number, unit->factor, &product) ? -1 : product;
    return -1;
}

static const char *file_problem(const char *text)
{
    if (text[0] != '/' || strchr(text, '$') || text[strlen(text) - 1] == ' ')
        return "is not an absolute path; write it in full, from /";
    return NULL;
}

static const char *device_problem(const char *text)
{
    if (!starts_with(text, "/dev/") || !text[strspn(text + 4, "/*") + 4] || strstr(text, ".."))
        return "is not a device; write a path like /dev/nvidia*";
    return pattern_problem(text);
}

static const char *address_problem(const char *text)
{
    struct domain_host host;
    size_t start = text[0] == '[';

    if (domain_host_parse(text + start, strcspn(text + start, "/]"), &host) < 0 || !host.is_address)
        return "is not an address; write one like 192.0.2.1, or a range like 192.0.2.0/24";
    return domain_pattern_problem(text);
}

static const char *url_path_problem(const char *text)
{
    if (*text != '/' || strpbrk(text, "#\\") || strstr(text, "/../") || strstr(text, "/./") ||
        strchr(strchrnul(text, '?'), '='))
        return "is not a path; write one like /api/**, with no query, fragment or dot segment";
    return NULL;
}

static const char *target_problem(const char *text)
{
    CLEANUP(freep) char *host = must(strndup(text, strcspn(text, "/")));
    const char *problem = domain_pattern_problem(host);

    if (strstr(text, "://"))
        return "is a URL; write HOST or HOST/PATH, with no scheme";
    return problem || !text[strlen(host)] ? problem : url_path_problem(text + strlen(host));
}

static const char *method_problem(const char *text)
{
    const char *end = text;

    while (isalpha((unsigned char)*end) || *end == '-' || *end == '_')
        end++;
    return *end || end == text ? "is not a method; write one like \"POST\"" : NULL;
}

static const char *ref_problem(const char *text)
{
    if (!starts_with(text, "refs/") || strpbrk(text, " ~^:\\"))
        return "is not a ref; write it in full, like \"refs/heads/agent/**\"";
    return NULL;
}

static const char *proxy_problem(const char *text)
{
    static const char problem[] = "is not a proxy's address; write http://HOST:PORT or "
                                  "socks5://HOST:PORT, with USER:PASSWORD@ before HOST if need be";
    struct domain_host host;
    uint16_t port;

    if (!starts_with(text, "http://") && !starts_with(text, "socks5://") &&
        !starts_with(text, "socks5h://"))
        return problem;

    const char *at = strrchr(text, '@'), *start = at ? at + 1 : strstr(text, "//") + 2;
    size_t length = strcspn(start, "/");
    CLEANUP(freep) char *authority = must(strndup(start, length));
    if (domain_authority_parse(authority, &host, &port) < 0 || (start[length] && start[length + 1]))
        return problem;
    return NULL;
}

static const char *command_problem(const char *text)
{
    if (!*text || text[0] == ' ' || text[strlen(text) - 1] == ' ')
        return "is empty, or starts or ends with a space; write a pattern like \"docker *\"";
    return NULL;
}

static const char *variable_problem(const char *text)
{
    const char *p = text;

    while (isalnum((unsigned char)*p) || *p == '_')
        p++;
    if (*p || p == text || isdigit((unsigned char)*text))
        return "is not a variable's name; write one like DEPLOY_TOKEN, with no \"$\" or wildcard";
    return NULL;
}

static const char *expression_problem(const char *text)
{
    PCRE2_SIZE offset;
    int number;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &number, &offset, NULL);

    if (!code)
        return "is not a regular expression; check its brackets and backslashes (PCRE2 syntax)";
    pcre2_code_free(code);
    return NULL;
}

static const char *question_problem(const char *text)
{
    const char *target = strchr(text, ' ');
    struct domain_host host;
    uint16_t port;

    if ((starts_with(text, "request ") || starts_with(text, "push ")) && strchr(target + 1, ' ') &&
        strstr(target, "://"))
        return NULL;
    if (starts_with(text, "connect ")
            ? domain_authority_parse(target + 1, &host, &port) == 0
            : (starts_with(text, "read ") || starts_with(text, "write ")) &&
                  (target[1] == '/' || starts_with(target + 1, "~/")))
        return NULL;
    return "is not a question; write \"connect HOST:PORT\", \"request METHOD URL\", \"push URL "
           "REF\", "
           "or \"read PATH\" or \"write PATH\" with a path from / or ~/";
}

static const struct type {
    const char *(*text_problem)(const char *text);
    const char *number_problem; /* set for the types that are numbers */
    int64_t lowest, highest;
} types[TYPE_VIOLATIONS + 1] = {
    [TYPE_NUMBER] = {NULL, "is out of range; write a whole number from 0 to 32, without quotes", 0,
                     VALUE_NUMBER_MAX},
    [TYPE_PORT] = {NULL, "is not a port; write a number from 1 to 65535, without quotes", 1,
                   UINT16_MAX},
    [TYPE_SECONDS] = {NULL, "is not a time; write whole seconds, or a text like \"10m\" or \"2h\"",
                      0, INT32_MAX},
    [TYPE_SIZE] = {NULL, "is not a size of at least 1M; write a text like \"512M\" or \"2G\"",
                   SIZE_LOWEST, SIZE_HIGHEST},
    [TYPE_PERCENT] = {NULL, "is not a share of processors; write a text like \"50%\" or \"200%\"",
                      1, 1000000},
    [TYPE_TASKS] = {NULL,
                    "is out of range; write a whole number from 16 to 4194304, without quotes", 16,
                    4194304},
    [TYPE_COUNT] = {NULL, "is out of range; write a whole number from 0 to 4096, without quotes", 0,
                    4096},
    [TYPE_FILE] = {file_problem},
    [TYPE_PATH] = {pattern_problem},
    [TYPE_DEVICE] = {device_problem},
    [TYPE_DOMAIN] = {domain_pattern_problem},
    [TYPE_ADDRESS] = {address_problem},
    [TYPE_URL_PATH] = {url_path_problem},
    [TYPE_TARGET] = {target_problem},
    [TYPE_METHOD] = {method_problem},
    [TYPE_REF] = {ref_problem},
    [TYPE_PROXY] = {proxy_problem},
    [TYPE_COMMAND] = {command_problem},
    [TYPE_VARIABLE] = {variable_problem},
    [TYPE_EXPRESSION] = {expression_problem},
    [TYPE_QUESTION] = {question_problem},
};

static const char *text_problem(const struct key_form *form, const char *text)
{
    if (!text)
        return "is not a text; write it in double quotes";
    if (form->type == TYPE_PERMISSION) /* Other tools' rules hold anything, even whole scripts. */
        return NULL;
    if (strlen(text) > TEXT_MAX)
        return "is too long; a text has at most 4096 bytes";
    for (const char *p = text; *p; p++)
        if (iscntrl((unsigned char)*p))
            return "holds a control character; remove it, and write a backslash as \\\\";
    if (form->type != TYPE_CHOICE)
        return types[form->type].text_problem ? types[form->type].text_problem(text) : NULL;
    for (const char *const *choice = form->choices; *choice; choice++)
        if (streq(*choice, text))
            return NULL;
    return "is not one of the choices";
}

const char *value_problem(const struct key_form *form, const json_t *value)
{
    const struct type *type = &types[form->type];

    if (form->type == TYPE_BOOL)
        return json_is_boolean(value) ? NULL : "is not a switch; write true or false, unquoted";
    if (form->fields)
        return json_is_object(value) ? NULL : "is not a group; write its fields within { }";
    if (!type->number_problem)
        return text_problem(form, json_string_value(value));

    int64_t number = value_integer(form->type, value);
    return number < type->lowest || number > type->highest ? type->number_problem : NULL;
}

json_t *value_canonical(enum key_type type, json_t *value)
{
    if (type != TYPE_DOMAIN && type != TYPE_ADDRESS && type != TYPE_TARGET && type != TYPE_METHOD)
        return json_incref(value);

    CLEANUP(freep) char *text = copy_text(json_string_value(value));
    const char *path = type == TYPE_TARGET ? strchrnul(text, '/') : strchr(text, '\0');
    char *out = text;
    for (const char *in = text; *in; in++)
        if (in >= path)
            *out++ = *in;
        else if (*in != '.' || (in + 1 < path && in[1] != ':'))
            *out++ = (char)(type == TYPE_METHOD ? toupper : tolower)((unsigned char)*in);
    return json_stringn(text, (size_t)(out - text));
}

json_t *value_redacted(enum key_type type, json_t *value)
{
    const char *text = type == TYPE_PROXY ? json_string_value(value) : NULL;
    const char *at = text ? strrchr(text, '@') : NULL;

    if (!at)
        return json_incref(value);
    return json_sprintf("%.*s://***%s", (int)strcspn(text, ":"), text, at);
}

bool value_widens(enum key key, const json_t *value)
{
    const char *mode = json_string_value(json_object_get(value, "mode"));

    switch (key_table[key].widens) {
    case WIDENS_IF_SET:
        return true;
    case WIDENS_IF_TRUE:
        return json_is_true(value);
    case WIDENS_IF_FALSE:
        return json_is_false(value);
    case WIDENS_IF_MASK:
        return mode && streq(mode, "mask");
    default:
        return false;
    }
}

const char *value_credential(const json_t *record)
{
    const json_t *path = json_object_get(record, "path");

    return json_string_value(path ? path : json_object_get(record, "name"));
}
