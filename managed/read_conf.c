/*
 * libconfig parses, after one pass over the text. That pass splices in each @include, so that
 * libconfig opens no file unchecked, and refuses what libconfig would misread without a word: an
 * open comment or string at the end, a missing comma between strings, a number that wraps around.
 */
#include "agent/lib/text.h"
#include "managed/node.h"

#include <ctype.h>
#include <libconfig.h>
#include <stdint.h>

#define INCLUDE_DEPTH_MAX 8
#define INCLUDES_MAX 256 /* each adds three spans */
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-*.+"

struct splice {
    const struct node_includer *includer;
    FILE *out;
    unsigned line;   /* of the output */
    json_t *spans;   /* [first line of the output, source, its line], in order */
    json_t *strings; /* the line of the output on which each string value starts */
    size_t next_string;
    char open[NODE_DEPTH_MAX]; /* brackets; the first stands for the file */
    size_t depth;
    char previous; /* the first character of the last token */
    char **error;
};

struct input {
    const char *at;
    const char *source;
    unsigned line;
    int depth;
};

static int splice_file(struct splice *splice, struct input in);

static int refuse(const struct splice *splice, const struct input *in, const char *problem)
{
    return text_fail(splice->error, -EINVAL, "%s:%u: %s", in->source, in->line, problem);
}

static void append(struct splice *splice, const char *text, size_t length)
{
    must(fwrite(text, 1, length, splice->out) == length ? splice : NULL);
}

/* Gives 0, so that a token can end with it. */
static int copy(struct splice *splice, struct input *in, size_t length)
{
    append(splice, in->at, length);
    for (; length > 0; length--, in->at++) {
        in->line += *in->at == '\n';
        splice->line += *in->at == '\n';
    }
    return 0;
}

static void start_span(struct splice *splice, const struct input *in)
{
    json_t *span = json_pack("[ioi]", (int)splice->line, node_text(in->source), (int)in->line);

    json_array_append_new(splice->spans, span);
}

static int splice_include(struct splice *splice, struct input *in)
{
    const char *name = starts_with(in->at, "@include") ? in->at + strlen("@include") : "";

    name += strspn(name, " \t");

    int length = *name == '"' ? (int)strcspn(++name, "\"\\\n") : 0;
    if (length == 0 || name[length] != '"')
        return refuse(splice, in, "bad directive; write @include \"FILE\"");
    if (in->depth >= INCLUDE_DEPTH_MAX || json_array_size(splice->spans) > 3 * INCLUDES_MAX)
        return refuse(splice, in, "@include goes past 8 levels or 256 files; look for a loop");

    CLEANUP(freep) char *text = NULL, *cause = NULL;
    CLEANUP(freep)
    char *path = *name == '/' ? must(strndup(name, (size_t)length))
                              : text_format("%s/%.*s", splice->includer->directory, length, name);
    if (splice->includer->read(splice->includer->context, path, &text, &cause) < 0)
        return text_fail(splice->error, -EINVAL, "%s:%u: cannot include %s", in->source, in->line,
                         cause ? cause : path);

    int r = splice_file(splice, (struct input){text, path, 1, in->depth + 1});
    in->at = name + length + 1;
    start_span(splice, in);
    return r;
}

static int splice_string(struct splice *splice, struct input *in)
{
    const char *end = in->at + 1;
    bool in_list = splice->open[splice->depth] != '{';

    for (; *end && *end != '"'; end += end[0] == '\\' && end[1] ? 2 : 1)
        if (strncasecmp(end, "\\x00", 4) == 0)
            return refuse(splice, in, "a text holds \\x00; remove it");
    if (!*end)
        return refuse(splice, in,
                      "a text has no closing quote; add it, or restore the part that was cut off");
    if (in_list && splice->previous == '"')
        return refuse(splice, in, "two texts in a list have no comma between them; add one");
    /* libconfig would refuse this too, but leak the string. */
    if (!strchr(in_list ? "[(," : "=:\"", splice->previous))
        return refuse(splice, in,
                      "a text is out of place; write name = \"text\"; with no quotes around the "
                      "name, and commas between the entries of a list");
    if (splice->previous != '"')
        json_array_append_new(splice->strings, json_integer(splice->line));
    splice->previous = '"';
    return copy(splice, in, (size_t)(end + 1 - in->at));
}

static int splice_word(struct splice *splice, struct input *in, size_t length)
{
    const char *digits = in->at + (*in->at == '-' || *in->at == '+');

    if (!isdigit((unsigned char)*digits))
        return copy(splice, in, length);
    if (!in->at[length])
        return refuse(splice, in, "the file ends within a number; add \";\" if that is all of it");
    if (digits[0] == '0' && isdigit((unsigned char)digits[1]))
        return refuse(splice, in, "a number starts with 0; write it without");
    if (in->at[length - 1] != 'L' && strtoull(digits, NULL, 0) > INT32_MAX)
        return refuse(splice, in, "a number is too large; write a size with its unit, like \"4G\"");
    return copy(splice, in, length);
}

static int splice_token(struct splice *splice, struct input *in)
{
    const char *at = in->at;
    size_t word = strspn(at, WORD_CHARACTERS);

    if (strchr(" \t\n\f", *at))
        return copy(splice, in, 1);
    if (*at == '#' || starts_with(at, "//"))
        return copy(splice, in, strcspn(at, "\n"));
    if (starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");

        return end ? copy(splice, in, (size_t)(end + 2 - at))
                   : refuse(splice, in,
                            "a comment has no end; add */, or restore the part that was cut off");
    }
    if (*at == '"')
        return splice_string(splice, in);
    if (*at == '@')
        return splice_include(splice, in);

    splice->previous = *at;
    if (word > 0)
        return splice_word(splice, in, word);
    if (!strchr("{[()]}=:;,", *at))
        return refuse(splice, in,
                      "a character that libconfig does not take; put texts in straight double "
                      "quotes, and use plain spaces");
    if (strchr("{[(", *at) && splice->depth + 1 == sizeof(splice->open))
        return refuse(splice, in, "the file is nested deeper than 32 levels; flatten it");
    if (strchr("{[(", *at))
        splice->open[++splice->depth] = *at;
    else if (strchr(")]}", *at) && splice->depth > 0)
        splice->depth--;
    return copy(splice, in, 1);
}

static int splice_file(struct splice *splice, struct input in)
{
    size_t depth = splice->depth;
    int r = 0;

    start_span(splice, &in);
    while (r >= 0 && *in.at)
        r = splice_token(splice, &in);
    if (r < 0)
        return r;
    if (splice->depth > depth)
        return refuse(splice, &in,
                      "the file ends too early; close each bracket, or restore the part that was "
                      "cut off");

    /* The newline ends a last comment. A mistake found after it is still on the last line. */
    splice->line++;
    append(splice, "\n", 1);
    start_span(splice, &in);
    return 0;
}

/* Turns a line of the output into its source's, and gives that source. */
static json_t *locate(const struct splice *splice, unsigned *line)
{
    size_t index = json_array_size(splice->spans);
    json_t *span, *source = NULL;
    int first = 0, own = 0;

    do {
        span = json_array_get(splice->spans, --index);
        json_unpack(span, "[ioi]", &first, &source, &own);
    } while (index > 0 && (unsigned)first > *line);
    *line = *line < (unsigned)first ? (unsigned)own : *line - (unsigned)first + (unsigned)own;
    return source;
}

static json_t *setting_value(const config_setting_t *setting)
{
    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_GROUP:
        return json_object();
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        return json_integer(config_setting_get_int64(setting));
    case CONFIG_TYPE_FLOAT:
        return json_real(0.5); /* No key takes a fraction, so its value does not matter. */
    case CONFIG_TYPE_STRING:
        return json_string(config_setting_get_string(setting));
    case CONFIG_TYPE_BOOL:
        return json_boolean(config_setting_get_bool(setting));
    default:
        return json_array();
    }
}

static int convert(struct splice *splice, const config_setting_t *setting, struct node **slot)
{
    const char *name = config_setting_name(setting);
    bool is_string = config_setting_type(setting) == CONFIG_TYPE_STRING;
    unsigned line = config_setting_source_line(setting);

    /* libconfig places a string in a list on the line of whatever follows it. */
    if (is_string && !name)
        line = (unsigned)json_integer_value(json_array_get(splice->strings, splice->next_string));
    splice->next_string += is_string;

    json_t *source = locate(splice, &line), *value = setting_value(setting);
    if (!value && is_string)
        return text_fail(splice->error, -EINVAL,
                         "%s:%u: a text is not UTF-8; save the file as UTF-8",
                         json_string_value(source), line);
    *slot = node_new(name, value, source, line);

    slot = &(*slot)->first;
    for (int i = 0; i < config_setting_length(setting); i++, slot = &(*slot)->next) {
        int r = convert(splice, config_setting_get_elem(setting, (unsigned)i), slot);

        if (r < 0)
            return r;
    }
    return 0;
}

static int parse(struct splice *splice, const char *text, struct node **tree)
{
    CLEANUP(config_destroy) config_t config;

    config_init(&config);
    if (config_read_string(&config, text))
        return convert(splice, config_root_setting(&config), tree);

    const char *problem = config_error_text(&config);
    unsigned line = (unsigned)config_error_line(&config);
    const json_t *source = locate(splice, &line);
    const char *fix = strstr(problem, "duplicate") ? "keep one of them, or join their lists"
                      : strstr(problem, "mismatched")
                          ? "give every entry of the list the same type"
                          : "write name = value; with texts in double quotes, lists as [\"a\", "
                            "\"b\"] with no comma at the end, and lists of groups as ( { ... } )";
    return text_fail(splice->error, -EINVAL, "%s:%u: %s; %s", json_string_value(source), line,
                     problem, fix);
}

int node_read_conf(const char *text, const char *source, const struct node_includer *includer,
                   struct node **root, char **error)
{
    CLEANUP(node_freep) struct node *tree = NULL;
    CLEANUP(freep) char *spliced = NULL;
    size_t size;
    json_auto_t *spans = json_array(), *strings = json_array();
    struct splice splice = {includer,        NULL,          1, spans, strings, .open = "{",
                            .previous = '{', .error = error};

    if (text[strspn(text, " \t\n")] == '{')
        return text_fail(
            error, -EINVAL,
            "%s:1: this is JSON; install it in policy.d with a name that ends in .json", source);
    *error = NULL;
    splice.out = must(open_memstream(&spliced, &size));

    int r = splice_file(&splice, (struct input){text, source, 1, 0});
    must(fclose(splice.out) == 0 ? spliced : NULL);
    if (r >= 0)
        r = parse(&splice, spliced, &tree);
    if (r < 0)
        return r;
    *root = take_ptr(&tree);
    return 0;
}
