#include "agent/proxy/parse/graphql.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"

#define LETTERS "_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define BLOCK "\"\"\""
#define MUTATIONS_MAX 1000

/* Besides these, a token's kind is its first byte. */
enum {
    TOKEN_END = 0,
    TOKEN_NAME = 'a',
    TOKEN_VALUE = '0',
    TOKEN_BAD = '?',
};

struct lexer {
    const char *at, *start;
    int kind;
};

/* Servers differ on which characters past ASCII end a line. */
static bool skip_comment(struct lexer *lexer)
{
    for (; *lexer->at && *lexer->at != '\n' && *lexer->at != '\r'; lexer->at++)
        if (((unsigned char)*lexer->at < ' ' && *lexer->at != '\t') ||
            starts_with(lexer->at, "\xe2\x80\xa8") || starts_with(lexer->at, "\xe2\x80\xa9") ||
            starts_with(lexer->at, "\xc2\x85"))
            return false;
    /* And some take only a line feed for the end. */
    return *lexer->at != '\r' || lexer->at[1] == '\n';
}

/* A block with a quote or a backslash in it would end elsewhere for a server that knows no blocks.
 */
static bool skip_string(struct lexer *lexer)
{
    if (starts_with(lexer->at, BLOCK)) {
        lexer->at += strlen(BLOCK);
        lexer->at += strcspn(lexer->at, "\"\\");
        if (!starts_with(lexer->at, BLOCK))
            return false;
        lexer->at += strlen(BLOCK);
        return true;
    }
    for (lexer->at++; *lexer->at != '"'; lexer->at++) {
        lexer->at += *lexer->at == '\\';
        if (!*lexer->at || *lexer->at == '\n' || *lexer->at == '\r')
            return false;
    }
    lexer->at++;
    return true;
}

static int scan(struct lexer *lexer)
{
    for (; *(lexer->at += strspn(lexer->at, " \t\r\n,")) == '#';)
        if (!skip_comment(lexer))
            return TOKEN_BAD;
    lexer->start = lexer->at;
    if (!*lexer->at)
        return TOKEN_END;
    if (*lexer->at == '"')
        return skip_string(lexer) ? TOKEN_VALUE : TOKEN_BAD;
    if (strchr(LETTERS, *lexer->at)) {
        lexer->at += strspn(lexer->at, LETTERS DIGITS);
        return TOKEN_NAME;
    }
    lexer->at++;
    if (strchr(DIGITS "+-", *lexer->start))
        return TOKEN_VALUE;
    return strchr("!$&().:=@[]{|}", *lexer->start) ? *lexer->start : TOKEN_BAD;
}

/* After the end or a bad token, there are no others. */
static int advance(struct lexer *lexer)
{
    return lexer->kind = lexer->kind == TOKEN_BAD ? TOKEN_BAD : scan(lexer);
}

static bool is_word(const struct lexer *lexer, const char *word)
{
    return lexer->kind == TOKEN_NAME && (size_t)(lexer->at - lexer->start) == strlen(word) &&
           starts_with(lexer->start, word);
}

/* Passes a group with all that is in it, if one starts here. */
static void skip_group(struct lexer *lexer, int open, int close)
{
    for (size_t depth = 0; lexer->kind == open || depth > 0; advance(lexer)) {
        if (lexer->kind == TOKEN_END || lexer->kind == TOKEN_BAD) {
            lexer->kind = TOKEN_BAD;
            return;
        }
        depth += lexer->kind == open;
        if (lexer->kind == close && --depth == 0) {
            advance(lexer);
            return;
        }
    }
}

static void skip_arguments_and_directives(struct lexer *lexer)
{
    for (skip_group(lexer, '(', ')'); lexer->kind == '@'; skip_group(lexer, '(', ')')) {
        if (advance(lexer) != TOKEN_NAME)
            lexer->kind = TOKEN_BAD;
        advance(lexer);
    }
}

static bool read_fields(struct lexer *lexer, struct list *mutations)
{
    for (advance(lexer); lexer->kind == TOKEN_NAME && mutations->count < MUTATIONS_MAX;) {
        struct lexer name = *lexer;

        if (advance(lexer) == ':') {
            advance(lexer);
            name = *lexer;
            advance(lexer);
        }
        if (name.kind != TOKEN_NAME)
            return false;
        if (!is_word(&name, "__typename"))
            list_take(mutations, must(strndup(name.start, (size_t)(name.at - name.start))));
        skip_arguments_and_directives(lexer);
        skip_group(lexer, '{', '}');
    }
    return lexer->kind == '}' && advance(lexer) != TOKEN_BAD;
}

static bool read_definition(struct lexer *lexer, struct list *mutations)
{
    bool is_mutation = is_word(lexer, "mutation");
    size_t words = is_word(lexer, "fragment")                                                 ? 4
                   : is_mutation || is_word(lexer, "query") || is_word(lexer, "subscription") ? 2
                                                                                              : 0;

    for (; words > 0 && lexer->kind == TOKEN_NAME; words--)
        advance(lexer);
    skip_arguments_and_directives(lexer);
    if (lexer->kind != '{')
        return false;
    if (is_mutation)
        return read_fields(lexer, mutations);
    skip_group(lexer, '{', '}');
    return true;
}

static bool read_request(const json_t *request, struct list *mutations)
{
    struct lexer lexer = {member_text(request, "query")};
    size_t known = 1 + (json_object_get(request, "variables") != NULL) +
                   (json_object_get(request, "operationName") != NULL);

    if (!lexer.at || json_object_size(request) != known || advance(&lexer) == TOKEN_END)
        return false;
    while (lexer.kind != TOKEN_END)
        if (!read_definition(&lexer, mutations))
            return false;
    return true;
}

bool graphql_read(const char *body, size_t size, struct list *mutations)
{
    json_auto_t *all = body && size <= GRAPHQL_SIZE_MAX
                           ? json_loadb(body, size, JSON_REJECT_DUPLICATES, NULL)
                           : NULL;
    bool is_plain = json_is_array(all) ? json_array_size(all) > 0 : read_request(all, mutations);

    for (size_t i = 0; is_plain && i < json_array_size(all); i++)
        is_plain = read_request(json_array_get(all, i), mutations);
    list_sort(mutations);
    return is_plain;
}
