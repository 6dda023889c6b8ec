/*
 * Jansson decides what is valid and decodes every scalar. It keeps neither lines nor repeated
 * names, so a second pass follows the brackets of the text that it has accepted.
 */
#include "agent/lib/text.h"
#include "managed/node.h"

#define SCALAR_FLAGS (JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL)
#define EXACT_MAX 9007199254740992.0

struct cursor {
    const char *at, *end;
    unsigned line;
    json_t *source;
};

static void skip_punctuation(struct cursor *cursor)
{
    for (; *cursor->at && strchr(" \t\r\n,:", *cursor->at); cursor->at++)
        cursor->line += *cursor->at == '\n';
}

static json_t *read_scalar(struct cursor *cursor)
{
    json_error_t status;
    json_t *value =
        json_loadb(cursor->at, (size_t)(cursor->end - cursor->at), SCALAR_FLAGS, &status);
    double number = json_real_value(value);

    cursor->at += value ? status.position : 0;
    if (!json_is_real(value) || number < -EXACT_MAX || number > EXACT_MAX ||
        number != (double)(json_int_t)number)
        return value;
    json_decref(value);
    return json_integer((json_int_t)number);
}

/* Sets *slot before it reads the children, so that the caller's tree owns them on failure too. */
static int read_node(struct cursor *cursor, bool named, int depth, struct node **slot)
{
    unsigned line = cursor->line;
    json_auto_t *name = named ? read_scalar(cursor) : NULL;

    skip_punctuation(cursor);

    char open = *cursor->at;
    json_t *value = open == '{' ? json_object() : open == '[' ? json_array() : read_scalar(cursor);
    struct node *node = *slot = node_new(json_string_value(name), value, cursor->source, line);
    if (!value || (named && !name))
        return -EBADMSG;
    if (open != '{' && open != '[')
        return 0;
    if (depth > NODE_DEPTH_MAX)
        return -E2BIG;

    cursor->at++;
    skip_punctuation(cursor);
    for (slot = &node->first; !strchr("]}", *cursor->at); slot = &(*slot)->next) {
        int r = read_node(cursor, open == '{', depth + 1, slot);

        if (r < 0)
            return r;
        skip_punctuation(cursor);
    }
    cursor->at++;
    return 0;
}

static const char *syntax_problem(const char *text, const json_error_t *status)
{
    const char *last = text + (status->position > 0 ? status->position - 1 : 0), *before = last;

    while (before > text && strchr(" \t\n", before[-1]))
        before--;
    switch (json_error_code(status)) {
    case json_error_premature_end_of_input:
        return "ends too early; close each quote and bracket, or restore the part that was cut off";
    case json_error_invalid_utf8:
        return "is not UTF-8; save the file as UTF-8";
    case json_error_stack_overflow:
        return "is nested deeper than 32 levels; flatten it";
    case json_error_null_character:
    case json_error_null_byte_in_key:
        return "has \\u0000 in a text; remove it";
    case json_error_numeric_overflow:
        return "has a number that is too large; write a smaller one";
    case json_error_end_of_input_expected:
        return "goes on after its closing bracket; keep everything in one { } object";
    default:
        break;
    }
    if (*last == '/' || *last == '#')
        return "has a comment, which JSON does not allow; remove it, or use a \"_comment\" key";
    if (*last == '`')
        return "has a Markdown fence; remove the lines with ```";
    if ((*last == '}' || *last == ']') && before > text && before[-1] == ',')
        return "has a comma before a closing bracket, which JSON does not allow; remove the comma";
    return "is not valid JSON; check the commas, brackets, backslashes and straight double quotes";
}

int node_read_json(const char *text, const char *source, struct node **root, char **error)
{
    json_error_t status;
    json_auto_t *name = node_text(source);
    json_t *whole = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &status);
    bool is_object = json_is_object(whole);

    if (!whole)
        return text_fail(error, -EINVAL, "%s:%d: the file %s (column %d)", source, status.line,
                         syntax_problem(text, &status), status.column);
    json_decref(whole);
    if (!is_object)
        return text_fail(error, -EINVAL, "%s:1: the file is not a JSON object; write { ... }",
                         source);

    CLEANUP(node_freep) struct node *tree = NULL;
    struct cursor cursor = {text, text + strlen(text), 1, name};
    int r = read_node(&cursor, false, 1, &tree);
    if (r == -E2BIG)
        return text_fail(error, r, "%s:%u: the file is nested deeper than 32 levels; flatten it",
                         source, cursor.line);
    if (r < 0)
        return text_fail(error, r, "%s: %m", source);
    *root = take_ptr(&tree);
    return 0;
}
