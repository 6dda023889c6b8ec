#include "agent/lib/redact/words.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/invocation.h"
#include "agent/lib/redact/forms.h"

#define NAME "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define SUBSTITUTIONS_MAX 16

struct reader {
    const struct word *script;
    const char *at, *end;
    bool is_in_doubt;
    unsigned depth;
    char closer; /* of the substitution that is being read, or 0 */
    words_visit_fn *visit;
    void *data;
};

/* What one level of substitution has read so far. */
struct line {
    struct sentence sentence, previous;
    char *delimiter; /* of the here-document that starts on the next line */
    bool is_literal, has_tabs;
};

static void read_commands(struct reader *reader);

void word_hide(const struct word *word, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++)
        if (!word->parent)
            word->mask[i] = INVOCATION_HIDDEN;
        else if (word->text[i] != WORD_EXPANSION)
            word_hide(word->parent, word->origins[i].at,
                      word->origins[i].at + word->origins[i].size);
}

static struct word *add_word(const struct reader *reader, struct sentence *sentence,
                             enum word_role role)
{
    sentence->words = grow(sentence->words, sentence->count, sizeof(*sentence->words));
    sentence->words[sentence->count] = (struct word){allocate(2, 1), 0, role, reader->script};
    return &sentence->words[sentence->count++];
}

static void sentence_clear(struct sentence *sentence)
{
    for (size_t i = 0; i < sentence->count; i++) {
        free(sentence->words[i].text);
        free(sentence->words[i].origins);
    }
    free(sentence->words);
    *sentence = (struct sentence){0};
}

/* The next `size` bytes of the script stand for this one. */
static void put(struct reader *reader, struct word *word, char byte, size_t size)
{
    word->origins = grow(word->origins, word->length, sizeof(*word->origins));
    word->origins[word->length] = (struct word_origin){reader->at - reader->script->text, size};
    word->text = grow(word->text, word->length + 1, 1);
    word->text[word->length++] = byte;
    word->text[word->length] = '\0';
    reader->at += size;
    /* An outer shell has put who knows what here. */
    reader->is_in_doubt |= size == 1 && byte == WORD_EXPANSION;
}

static void put_until(struct reader *reader, struct word *word, const char *end)
{
    while (reader->at < end)
        put(reader, word, *reader->at, 1);
}

static const char *find(const struct reader *reader, char byte)
{
    const char *found = memchr(reader->at, byte, reader->end - reader->at);

    return found ? found : reader->end;
}

static void read_substitution(struct reader *reader, char closer)
{
    char outer = reader->closer;

    reader->is_in_doubt |= closer == '`' || reader->depth == SUBSTITUTIONS_MAX;
    if (reader->depth == SUBSTITUTIONS_MAX)
        return;
    reader->depth++;
    reader->closer = closer;
    read_commands(reader);
    reader->closer = outer;
    reader->depth--;
}

/* Gives false if none starts here. */
static bool read_expansion(struct reader *reader, struct word *word)
{
    const char *next = reader->at + 1;
    bool is_old = *reader->at == '`';
    size_t size;

    if (!is_old && (*reader->at != '$' || next == reader->end || !strchr(NAME "({[@*#?$!-", *next)))
        return false;
    put(reader, word, WORD_EXPANSION, 0);
    if (is_old || *next == '(') {
        reader->at = is_old ? next : next + 1;
        reader->is_in_doubt |= *reader->at == '(';
        read_substitution(reader, is_old ? '`' : ')');
        return true;
    }
    size = *next == '{' ? strspn(next + 1, NAME ":-+=?#%/.,@*![]") + 1 : strspn(next, NAME);
    reader->is_in_doubt |= *next == '[' || (*next == '{' && next[size] != '}');
    reader->at = next + size + (size == 0 || (*next == '{' && next[size] == '}'));
    return true;
}

/* With no quote, reads the body of a here-document. */
static void read_expanding(struct reader *reader, struct word *word, char quote)
{
    while (reader->at < reader->end && *reader->at != quote) {
        char next = reader->at[1];

        if (*reader->at == '\\' && next == '\n') {
            reader->at += 2;
            reader->is_in_doubt |= !quote;
        } else if (*reader->at == '\\' && next && (strchr("$`\\", next) || next == quote)) {
            put(reader, word, next, 2);
        } else if (!read_expansion(reader, word)) {
            put(reader, word, *reader->at, 1);
        }
    }
}

/* $'...'. What its escapes stand for is not worked out. */
static void read_escaping(struct reader *reader, struct word *word)
{
    while (reader->at < reader->end && *reader->at != '\'') {
        if (*reader->at == '\\' && reader->at + 1 < reader->end)
            put(reader, word, (char)(reader->at[1] == 'n' ? '\n' : reader->at[1]), 2);
        else
            put(reader, word, *reader->at, 1);
    }
}

static void read_quoted(struct reader *reader, struct word *word)
{
    char opener = *reader->at;

    reader->at += opener == '$' ? 2 : 1;
    /* Not every shell has $'...'. */
    reader->is_in_doubt |= opener == '$' && find(reader, '\'')[-1] == '\\';
    if (opener == '$')
        read_escaping(reader, word);
    else if (opener == '"')
        read_expanding(reader, word, '"');
    else
        put_until(reader, word, find(reader, '\''));
    if (reader->at < reader->end)
        reader->at++;
    else
        reader->is_in_doubt = true;
}

/* After each of these, a shell may read quotes, "#" or "<<" in another way. */
static bool casts_doubt(const struct reader *reader, const struct word *word, const char *start)
{
    size_t name = strspn(start, NAME);

    return forms_list_has("alias =~", word->text, word->length) ||
           (reader->closer && streq(word->text, "case")) ||
           (name > 0 && start[name] == '[' && !memchr(start, ']', reader->at - start)) ||
           (*reader->at == '(' && strchr("?*+@!", reader->at[-1]));
}

static void read_word(struct reader *reader, struct word *word)
{
    const char *start = reader->at;
    size_t name = strspn(start, NAME);

    if (word->role == WORD_ARGUMENT && name > 0 && start[name + (start[name] == '+')] == '=')
        word->role = WORD_ASSIGNMENT;
    while (reader->at < reader->end && *reader->at != reader->closer &&
           (*reader->at == '`' || !strchr(WORD_BREAKS, *reader->at))) {
        if (starts_with(reader->at, "\\\n"))
            reader->at += 2;
        else if (*reader->at == '\\' && reader->at + 1 < reader->end)
            put(reader, word, reader->at[1], 2);
        else if (strchr("'\"", *reader->at) || starts_with(reader->at, "$'"))
            read_quoted(reader, word);
        else if (!read_expansion(reader, word))
            put(reader, word, *reader->at, 1);
    }
    reader->is_in_doubt |= casts_doubt(reader, word, start);
}

static void read_redirection(struct reader *reader, struct line *line)
{
    bool is_string = starts_with(reader->at, "<<<");
    bool is_document = !is_string && starts_with(reader->at, "<<");
    struct word *word = add_word(reader, &line->sentence, is_string ? WORD_INPUT : WORD_FILE);
    const char *start;

    reader->at += is_string ? 3 : reader->at[1] && strchr("<>&|", reader->at[1]) ? 2 : 1;
    if (is_document && (line->has_tabs = *reader->at == '-'))
        reader->at++;
    start = reader->at += strspn(reader->at, " \t");
    read_word(reader, word);
    if (!is_document)
        return;
    reader->is_in_doubt |= line->delimiter || strchr(word->text, WORD_EXPANSION);
    free(line->delimiter);
    line->delimiter = copy_text(word->text);
    line->is_literal = (size_t)(reader->at - start) != word->length;
}

static void finish(struct reader *reader, struct line *line, bool is_piped)
{
    if (line->sentence.count == 0)
        return;
    line->sentence.is_in_doubt = reader->is_in_doubt;
    line->sentence.feeder = line->previous.count > 0 ? &line->previous : NULL;
    reader->visit(&line->sentence, reader->data);
    sentence_clear(&line->previous);
    if (is_piped)
        line->previous = line->sentence;
    else
        sentence_clear(&line->sentence);
    line->sentence = (struct sentence){0};
}

static void read_document(struct reader *reader, struct line *line)
{
    CLEANUP(freep) char *delimiter = take_ptr(&line->delimiter);
    struct word *body = add_word(reader, &line->sentence, WORD_INPUT);
    const char *start = reader->at, *end = reader->end, *after = end;
    size_t length = strlen(delimiter);

    for (; reader->at < end; reader->at = find(reader, '\n') + 1) {
        const char *text = reader->at + (line->has_tabs ? strspn(reader->at, "\t") : 0);

        if (strncmp(text, delimiter, length) != 0)
            continue;
        if (text + length == find(reader, '\n')) {
            reader->end = reader->at;
            after = text + length;
            break;
        }
        reader->is_in_doubt |= reader->closer; /* bash lets a ")" follow it */
    }
    reader->at = start;
    if (line->is_literal)
        put_until(reader, body, reader->end);
    else
        read_expanding(reader, body, '\0');
    reader->at = after;
    reader->end = end;
    finish(reader, line, false);
}

static void read_commands(struct reader *reader)
{
    struct line line = {0};

    for (unsigned groups = 0; reader->at < reader->end;) {
        char byte = *reader->at;

        if (byte == reader->closer && (byte == '`' || groups == 0)) {
            reader->at++;
            break;
        }
        if (strchr(" \t", byte) || starts_with(reader->at, "\\\n")) {
            reader->at += byte == '\\' ? 2 : 1;
        } else if (byte == '#') {
            put_until(reader, add_word(reader, &line.sentence, WORD_INPUT), find(reader, '\n'));
            reader->is_in_doubt |= reader->closer == '`';
        } else if (strchr("<>", byte) || starts_with(reader->at, "&>")) {
            read_redirection(reader, &line);
        } else if (strchr("\n;&|()", byte)) {
            reader->is_in_doubt |= starts_with(reader->at++, "((");
            groups += (byte == '(') - (byte == ')' && groups > 0);
            finish(reader, &line, byte == '|' && *reader->at != '|');
            if (byte == '\n' && line.delimiter)
                read_document(reader, &line);
        } else {
            /* The number of a descriptor is not the command. */
            size_t digits = strspn(reader->at, "0123456789");
            bool is_number = digits > 0 && reader->at[digits] && strchr("<>", reader->at[digits]);

            read_word(reader,
                      add_word(reader, &line.sentence, is_number ? WORD_FILE : WORD_ARGUMENT));
        }
    }
    reader->is_in_doubt |= line.delimiter != NULL;
    finish(reader, &line, false);
    sentence_clear(&line.previous);
    free(line.delimiter);
}

void words_read(const struct word *script, bool is_in_doubt, words_visit_fn *visit, void *data)
{
    read_commands(&(struct reader){script, script->text, script->text + script->length, is_in_doubt,
                                   .visit = visit, .data = data});
}
