#include "managed/command.h"

#include "agent/lib/cleanup.h"

#define NESTING_MAX 3
#define BLANKS " \t"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *const reserved_words[] = {
    "!",    "{",  "}",   "[[",       "]]", "case", "coproc", "do",   "done", "elif",  "else",
    "esac", "fi", "for", "function", "if", "in",   "select", "then", "time", "until", "while",
};

/* Programs and builtins that run their arguments as a command. */
static const char *const wrappers[] = {
    "builtin", "command", "env", "exec", "nice", "nohup", "stdbuf", "sudo", "timeout", "xargs",
};

static bool is_among(const char *word, size_t length, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == length && memcmp(words[i], word, length) == 0)
            return true;
    return false;
}

static bool is_assignment(const char *word)
{
    size_t length = strspn(word, NAME_CHARACTERS);

    return length > 0 && (word[length] == '=' || starts_with(word + length, "+="));
}

/* Claude Code runs this before each command, to try its own rm. It removes nothing. */
static bool is_probe(const char *command)
{
    return streq(command, "rm -f") || streq(command, "rm -f /dev/null");
}

/* Tries a command as it stands, without its folder, and without each word that only leads in. */
static bool matches_command(const char *pattern, const char *command)
{
    bool wrapped = false;

    for (int skipped = 0; *command && skipped < 32; skipped++) {
        size_t length = strcspn(command, " ");
        const char *slash = memrchr(command, '/', length);
        const char *name = slash ? slash + 1 : command;

        if (is_probe(name))
            return false;
        if (command_matches(pattern, command) || (slash && command_matches(pattern, name)))
            return true;
        if (is_among(name, strcspn(name, " "), wrappers, COUNT(wrappers)))
            wrapped = true;
        else if (!is_assignment(command) && !(wrapped && strchr("-0123456789", *command)) &&
                 !is_among(command, length, reserved_words, COUNT(reserved_words)))
            return false;
        command += length + (command[length] == ' ');
    }
    return false;
}

struct scan {
    const char *in;
    char quote;     /* the open one, or 0 */
    char outer[32]; /* the quote that each open substitution interrupted */
    size_t depth;
    const char *output;
    bool in_backticks;
    bool keeps_values; /* whole, for a text that will be read again */
};

/* Whether the character ends a command. Follows substitutions in and out of double quotes. */
static bool take_separator(struct scan *scan, char c)
{
    bool opens = (c == '$' && *scan->in == '(') || (c == '`' && !scan->in_backticks) ||
                 (c == '(' && !scan->quote);
    bool closes = !opens && (c == '`' || (c == ')' && !scan->quote));

    scan->in += opens && c == '$';
    scan->in_backticks ^= c == '`';
    if (opens && scan->depth < sizeof(scan->outer))
        scan->outer[scan->depth++] = scan->quote;
    if (opens || closes)
        scan->quote = '\0';
    if (closes && scan->depth > 0)
        scan->quote = scan->outer[--scan->depth];
    return opens || closes || (!scan->quote && strchr(";&|\n", c));
}

/* Copies the next command, with no quotes or arrows, and single spaces between its words. */
static void next_command(struct scan *scan, char *command)
{
    char *out = command;
    bool in_value = false; /* after a word's "=", where a quoted space must not end the word */

    scan->output = NULL;
    while (*scan->in) {
        char c = *scan->in++;
        bool literal = scan->quote == '\'';

        in_value = c == '=' || (in_value && (scan->quote || !strchr(BLANKS, c)));
        if (in_value && !scan->keeps_values && strchr(BLANKS, c))
            continue;
        if (scan->quote ? c == scan->quote : c == '\'' || c == '"') {
            scan->quote = (char)(scan->quote ? '\0' : c);
        } else if (!literal && c == '\\' && *scan->in) {
            if (*scan->in++ != '\n')
                *out++ = scan->in[-1];
        } else if (!scan->quote && strchr("<>", c) && *scan->in && strchr("&|", *scan->in)) {
            /* In ">|" and "2>&1" the second sign ends no command. */
            scan->in++;
            if (out > command && out[-1] != ' ')
                *out++ = ' ';
        } else if (!literal && take_separator(scan, c)) {
            break;
        } else if (!scan->quote && c == '#' && (out == command || out[-1] == ' ')) {
            scan->in += strcspn(scan->in, "\n");
        } else if (!strchr(scan->quote ? BLANKS : BLANKS "<>", c)) {
            *out++ = c;
        } else if (out > command && out[-1] != ' ') {
            *out++ = ' ';
        }
        if (c == '>' && !scan->quote && scan->in[-1] != '&')
            scan->output = out;
    }
    *out = '\0';
    if (out > command && out[-1] == ' ')
        out[-1] = '\0';
}

/* Gives the script that a command hands to eval or to a shell's -c, or NULL. */
static const char *inner_script(const char *command)
{
    static const char *const starts[] = {"eval ",    "bash -c ", "bash -lc ", "sh -c ",
                                         "dash -c ", "zsh -c ",  "zsh -lc "};
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    const char *name = slash ? slash + 1 : command;

    for (size_t i = 0; i < COUNT(starts); i++)
        if (starts_with(name, starts[i]))
            return name + strlen(starts[i]);
    return NULL;
}

bool command_hands_on(const char *words)
{
    return inner_script(words);
}

/* Claude Code adds this to each command. The arrow is gone if it was outside the quotes. */
static void cut_empty_input(char *script)
{
    static const char *const ends[] = {" < /dev/null", " /dev/null"};
    size_t length = strlen(script);

    for (size_t i = 0; i < COUNT(ends); i++)
        if (length > strlen(ends[i]) && streq(script + length - strlen(ends[i]), ends[i]))
            script[length - strlen(ends[i])] = '\0';
}

static bool visit(const char *text, unsigned depth, command_fn *found, void *data)
{
    CLEANUP(freep) char *command = allocate(strlen(text) + 1, 1);
    struct scan scan = {.in = text};

    while (*scan.in) {
        struct scan again = scan;

        next_command(&scan, command);
        if (*command && found(&(struct command_part){command, scan.output, text, depth}, data))
            return true;
        if (!inner_script(command) || depth == NESTING_MAX)
            continue;
        again.keeps_values = true;
        next_command(&again, command);
        cut_empty_input(command);
        if (inner_script(command) && visit(inner_script(command), depth + 1, found, data))
            return true;
    }
    return false;
}

bool command_visit(const char *text, command_fn *found, void *data)
{
    return visit(text, 0, found, data);
}

static bool part_matches(const struct command_part *part, void *pattern)
{
    return matches_command(pattern, part->words);
}

bool command_matches_part(const char *pattern, const char *text)
{
    return (command_matches(pattern, text) && !is_probe(text)) ||
           command_visit(text, part_matches, (void *)pattern);
}

static bool copy_inner(const struct command_part *part, void *copy)
{
    if (part->depth > 0)
        *(char **)copy = copy_text(part->script);
    return part->depth > 0;
}

char *command_unwrap(const char *text)
{
    char *inner = NULL;

    return command_visit(text, copy_inner, &inner) ? inner : copy_text(text);
}

/* Copies from after an opening quote. Gives what follows the closing one, or NULL. */
static const char *copy_quoted(const char *in, char quote, char **out)
{
    for (; *in != quote; in++) {
        if (!*in || (quote == '"' && (strchr("$`", *in) || starts_with(in, "\\\n"))))
            return NULL;
        if (quote == '"' && in[0] == '\\' && in[1] && strchr("$`\"\\", in[1]))
            in++;
        *(*out)++ = *in;
    }
    return in + 1;
}

/* Gives what follows the word, or NULL if the shell would do more than remove its quotes. */
static const char *copy_word(const char *in, char **out)
{
    const char *start = in;

    while (in && *in && !strchr(BLANKS, *in)) {
        char c = *in++;

        if (strchr("|&;()<>$`*?[{\n", c) || (c == '#' && in - 1 == start) ||
            (c == '~' && (in - 1 == start || strchr("=:", in[-2]))) ||
            (c == '\\' && (!*in || *in == '\n')))
            return NULL;
        if (c == '\'' || c == '"')
            in = copy_quoted(in, c, out);
        else
            *(*out)++ = (char)(c == '\\' ? *in++ : c);
    }
    *(*out)++ = '\0';
    return in;
}

int command_split(const char *text, char ***argv)
{
    size_t length = strlen(text), slots = length / 2 + 2, count = 0;

    text += strspn(text, BLANKS);
    if (!*text || is_assignment(text) ||
        is_among(text, strcspn(text, BLANKS), reserved_words, COUNT(reserved_words)))
        return -EINVAL;

    CLEANUP(freep) char **words = malloc(slots * sizeof(char *) + length + 1);
    if (!words)
        return -ENOMEM;
    for (char *out = (char *)(words + slots); *text; text += strspn(text, BLANKS)) {
        words[count++] = out;
        text = copy_word(text, &out);
        if (!text)
            return -EINVAL;
    }
    words[count] = NULL;
    *argv = take_ptr(&words);
    return 0;
}
