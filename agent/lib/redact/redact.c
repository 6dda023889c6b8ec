/* Walks a command's words. Tells the programs and the code, which stay, from the values. */
#include "agent/lib/redact/redact.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/invocation.h"
#include "agent/lib/redact/fields.h"
#include "agent/lib/redact/forms.h"

#define NESTING_MAX 10 /* of shell text within a word of shell text */
#define RESERVED_WORDS "! { if then elif else while until do time coproc"

enum runner_kind {
    RUNS_PROGRAM,
    RUNS_SHELL_TEXT, /* its operand, if a code option came before */
    RUNS_CODE,       /* of another language */
    RUNS_ALL_WORDS,  /* joins them, and gives them to a shell */
};

/* Programs that run one of their operands. */
static const struct runner {
    const char *names;         /* without a version at the end */
    const char *values, *code; /* the letters of the options that take a value, and code */
    enum runner_kind kind;
    unsigned operands; /* before the one that runs */
} runners[] = {
    {"sh bash dash ash ksh zsh fish paddock-sh", "oO", "c", RUNS_SHELL_TEXT},
    {"su runuser flock script", "gGsuwE", "c", RUNS_SHELL_TEXT, 1},
    {"env", "uCa", "S", RUNS_SHELL_TEXT},
    {"eval trap watch", "n", "", RUNS_ALL_WORDS},
    {"ssh", "bBcDeEFiIJlLmoOpQRSwW", "", RUNS_ALL_WORDS, 1},
    {"python pypy", "WX", "c", RUNS_CODE},
    {"node perl ruby php lua", "I", "eEpr", RUNS_CODE},
    {"sudo doas", "CDghpRrtTuU", "", RUNS_PROGRAM},
    {"timeout taskset chrt chroot", "ks", "", RUNS_PROGRAM, 1},
    {"xargs", "adEILnPs", "", RUNS_PROGRAM},
    {"sshpass", "dfpP", "", RUNS_PROGRAM},
    {". source builtin command exec nohup setsid nice ionice stdbuf", "aceino", "", RUNS_PROGRAM},
};

struct level {
    unsigned depth;
    bool is_shell; /* a shell reads the text; else it only looks like a command */
};

struct walk {
    const struct sentence *sentence;
    struct level level;
    unsigned doubt; /* FIELD_IN_DOUBT, or 0 */
    form_rows rows;
    const char *previous, *before_that;
    enum form_kind awaited; /* FORM_OPTION or FORM_PAIR, if is_awaited */
    bool is_awaited, reads_secret;

    bool wants_program;
    const struct runner *runner; /* the latest */
    unsigned operands;
    bool wants_value, wants_code, is_past_options;
    bool joins, is_joined_in_doubt;
};

static void walk_sentence(const struct sentence *sentence, void *level);

static const char *name_of(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static bool has_form(const struct walk *walk, enum form_kind kind, const char *text)
{
    return forms_have(kind, walk->rows, text, strlen(text));
}

static const struct runner *find_runner(const char *path)
{
    const char *name = name_of(path);
    size_t length = strlen(name);

    while (length > 1 && strchr("0123456789.", name[length - 1]))
        length--;
    for (const struct runner *runner = runners; runner < runners + COUNT(runners); runner++)
        if (forms_list_has(runner->names, name, length))
            return runner;
    return NULL;
}

static void read_nested(const struct walk *walk, const struct word *word, bool is_shell)
{
    if (walk->level.depth < NESTING_MAX)
        words_read(word, walk->sentence->is_in_doubt || walk->is_joined_in_doubt, walk_sentence,
                   &(struct level){walk->level.depth + 1, is_shell && walk->level.is_shell});
}

/* Any word may be a command for some program that the table does not know. */
static void hide_in_data(const struct walk *walk, const struct word *word, unsigned flags)
{
    fields_hide(word, flags | walk->doubt);
    if (strpbrk(word->text, " \t\n"))
        read_nested(walk, word, false);
}

/* smbclient and lftp have separators of their own. With no password, the user is the token. */
static void hide_awaited(const struct walk *walk, const struct word *word, const char *value,
                         enum form_kind kind)
{
    const char *end = word->text + word->length, *split = value + strcspn(value, ":%,");

    if (kind == FORM_OPTION)
        fields_hide_value(word, value, end, walk->doubt);
    else if (*split && split[1])
        fields_hide_value(word, split + 1, end, walk->doubt);
    else if (*split)
        fields_hide_value(word, value, split, walk->doubt);
}

static void take_option(struct walk *walk, const struct word *word)
{
    static const enum form_kind kinds[] = {FORM_OPTION, FORM_PAIR, FORM_ATTACHED};
    const char *text = word->text;
    size_t name = text[1] == '-' ? strcspn(text, "=") : text[1] ? 2 : 1;
    /* The last of a few letters, as in curl -sSu. */
    bool is_cluster = text[1] != '-' && word->length > 2 && word->length < 7;

    for (size_t i = 0; i < COUNT(kinds); i++) {
        bool is_listed = forms_have(kinds[i], walk->rows, text, name);

        if (is_listed && text[name])
            hide_awaited(walk, word, text + name + (name > 2),
                         kinds[i] == FORM_PAIR ? FORM_PAIR : FORM_OPTION);
        else if (kinds[i] != FORM_ATTACHED &&
                 (is_listed ||
                  (is_cluster && kinds[i] == FORM_PAIR &&
                   forms_have(FORM_PAIR, walk->rows, (char[]){'-', text[word->length - 1]}, 2))))
            walk->is_awaited = true, walk->awaited = kinds[i];
        if (is_listed)
            return;
    }
    if (!walk->wants_program && !strpbrk(text, "=" WORD_BREAKS) &&
        forms_name_a_secret(text, word->length))
        walk->is_awaited = true, walk->awaited = FORM_OPTION;
}

/* Text with blanks in it is taken for a command, unless something shows that it is one field. */
static unsigned field_flags(const struct walk *walk, const struct word *word)
{
    const char *text = word->text;
    size_t name = strcspn(text, "=");

    if (has_form(walk, FORM_CARRIER, walk->previous) ||
        (*text == '-' && forms_have(FORM_CARRIER, 0, text, name)))
        return FIELD_IS_WHOLE | FIELD_IS_CARRIED;
    return (*text == '-' && forms_name_a_secret(text, name)) || word->role == WORD_ASSIGNMENT ||
                   !strpbrk(text, " \t\n")
               ? FIELD_IS_WHOLE
               : 0;
}

static void take_argument(struct walk *walk, const struct word *word, bool is_awaited)
{
    const char *text = word->text;
    const struct runner *runner = find_runner(text);

    /* A next word that starts as options do shows that the option took none. */
    if (is_awaited && !starts_with(text, "--") && !(*text == '-' && word->length <= 2))
        hide_awaited(walk, word, text, walk->awaited);
    else if (*text == '-')
        take_option(walk, word);
    else if (has_form(walk, FORM_SETTER, walk->before_that) && !strchr(walk->previous, '=') &&
             forms_name_a_secret(walk->previous, strlen(walk->previous)))
        hide_awaited(walk, word, text, FORM_OPTION);
    hide_in_data(walk, word, field_flags(walk, word));
    /* As in docker exec BOX sh -c TEXT. */
    if (runner == runners)
        walk->runner = runner;
    else if (walk->runner == runners && find_runner(walk->previous) == runners && *text == '-' &&
             text[1] != '-' && strchr(text, 'c'))
        walk->wants_program = walk->wants_code = true;
}

static void take_runners_option(struct walk *walk, const struct word *word)
{
    const char *text = word->text, *last = text + word->length - 1;
    bool is_short = text[1] && text[1] != '-';
    unsigned doubt = walk->doubt;

    /* Code can be attached to an option. */
    walk->doubt = FIELD_IN_DOUBT;
    take_argument(walk, word, false);
    walk->doubt = doubt;
    walk->is_past_options = walk->wants_code && (streq(text, "--") || streq(text, "-"));
    walk->wants_value = is_short ? strchr(walk->runner->values, *last) && !strchr(text, '=') &&
                                       strpbrk(text, walk->runner->values) == last
                                 : forms_list_has("--rcfile --init-file", text, word->length);
    walk->wants_code |= is_short && strpbrk(text, walk->runner->code);
}

static void take_program(struct walk *walk, const struct word *word)
{
    const struct runner *runner = find_runner(word->text);

    if (!walk->level.is_shell)
        hide_in_data(walk, word, 0);
    walk->rows = 0;
    walk->is_past_options = false;
    walk->runner = runner;
    walk->operands = runner ? runner->operands : 0;
    walk->wants_program = runner || forms_list_has(RESERVED_WORDS, word->text, word->length);
    walk->joins |= runner && runner->kind == RUNS_ALL_WORDS;
    /* The first word of an array, or of a line that is not a command. */
    if (*word->text == '-' && word->parent && !strchr(word->text, '='))
        take_option(walk, word);
}

static bool is_assignment(const struct walk *walk, const struct word *word)
{
    size_t name = strcspn(word->text, "=/" WORD_BREAKS);

    return walk->runner ? name > 0 && word->text[name] == '=' &&
                              (walk->joins || forms_list_has("env sudo", walk->runner->names,
                                                             strcspn(walk->runner->names, " ")))
                        : word->role == WORD_ASSIGNMENT;
}

/* For the words from a command's start up to the program that it runs in the end. */
static void take_leading(struct walk *walk, const struct word *word, bool is_awaited)
{
    bool wants_value = walk->wants_value;

    walk->wants_value = false;
    if (wants_value) {
        if (is_awaited)
            hide_awaited(walk, word, word->text, walk->awaited);
    } else if (walk->runner && !walk->is_past_options && word->text[0] &&
               strchr("-+", word->text[0])) {
        take_runners_option(walk, word);
    } else if (walk->runner && walk->wants_code) {
        if (walk->runner->kind == RUNS_CODE)
            hide_in_data(walk, word, 0);
        else
            read_nested(walk, word, true);
        /* An expansion may come to nothing, and then the next word is the code. */
        walk->wants_program = walk->wants_code =
            strspn(word->text, "\1") == word->length && word->length > 0;
    } else if (is_assignment(walk, word)) {
        hide_in_data(walk, word, FIELD_IS_WHOLE);
    } else if (walk->operands > 0) {
        walk->operands--;
    } else {
        take_program(walk, word);
    }
}

/* A quote that one word opens reaches into those that follow. */
static void take_joined(struct walk *walk, const struct word *word, bool is_awaited)
{
    const char *end = word->text + word->length;

    if (is_awaited)
        hide_awaited(walk, word, word->text, walk->awaited);
    read_nested(walk, word, true);
    while (end > word->text && strchr(" \t", end[-1]))
        end--;
    walk->wants_program = end == word->text ? walk->wants_program : !!strchr(WORD_BREAKS, end[-1]);
    walk->runner = NULL;
    walk->operands = 0;
    walk->wants_code = false;
}

static void take_word(struct walk *walk, const struct word *word)
{
    bool is_awaited = walk->is_awaited;

    walk->is_awaited = false;
    if (walk->joins && !walk->wants_value && strpbrk(word->text, WORD_BREAKS))
        take_joined(walk, word, is_awaited);
    else if (walk->wants_program)
        take_leading(walk, word, is_awaited);
    else
        take_argument(walk, word, is_awaited);
    if (walk->joins) {
        walk->doubt = FIELD_IN_DOUBT;
        walk->is_joined_in_doubt |= strpbrk(word->text, "'\"\\`<([{\1") != NULL;
    }
    walk->rows |= forms_of_program(name_of(word->text));
    walk->reads_secret |= has_form(walk, FORM_INPUT, word->text);
    walk->before_that = walk->previous;
    walk->previous = word->text;
}

/* echo SECRET | docker login --password-stdin, or the same with <<<. */
static void hide_input(const struct walk *walk)
{
    const struct sentence *feeder = walk->sentence->feeder;
    const struct word *word;

    for (word = walk->sentence->words; word < walk->sentence->words + walk->sentence->count; word++)
        if (word->role == WORD_INPUT && *word->text != '#')
            hide_awaited(walk, word, word->text, FORM_OPTION);
    if (!feeder || feeder->count < 2 ||
        !forms_list_has("echo printf", feeder->words->text, feeder->words->length))
        return;
    word = &feeder->words[feeder->count - 1];
    if (word->role <= WORD_ASSIGNMENT)
        hide_awaited(walk, word, word->text, FORM_OPTION);
}

static void walk_sentence(const struct sentence *sentence, void *level)
{
    struct walk walk = {sentence,
                        *(const struct level *)level,
                        sentence->is_in_doubt ? FIELD_IN_DOUBT : 0,
                        .previous = "",
                        .before_that = "",
                        .wants_program = true};

    for (const struct word *word = sentence->words; word < sentence->words + sentence->count;
         word++)
        if (word->role == WORD_INPUT)
            hide_in_data(&walk, word, 0);
        else if (word->role != WORD_FILE)
            take_word(&walk, word);
    if (walk.reads_secret)
        hide_input(&walk);
}

static struct word whole_word(const char *text)
{
    size_t length = strlen(text);

    return (struct word){(char *)text, length,
                         .mask = memset(allocate(length + 1, 1), ' ', length)};
}

void redact_find(const char *program, const char *const *argv, struct list *masks)
{
    /* The caller chooses the first word freely, and links give a program many names. */
    const char *first = !*argv || find_runner(program) ? program : *argv;
    struct sentence sentence = {0};

    for (; argv[sentence.count]; sentence.count++) {
        sentence.words = grow(sentence.words, sentence.count, sizeof(*sentence.words));
        sentence.words[sentence.count] = whole_word(sentence.count ? argv[sentence.count] : first);
    }
    if (sentence.count > 0)
        walk_sentence(&sentence, &(struct level){0, true});
    for (size_t i = 0; i < sentence.count; i++) {
        char *mask = sentence.words[i].mask, *last = strrchr(mask, INVOCATION_HIDDEN);

        *(last ? last + 1 : mask) = '\0';
        list_take(masks, mask);
    }
    free(sentence.words);
}

char *redact_script(const char *script)
{
    CLEANUP(list_clear) struct list masks = {0};

    redact_find("bash", (const char *[]){"bash", "-c", "--", script, NULL}, &masks);
    return invocation_redact(script, (const char *[]){NULL},
                             masks.count > 3 ? masks.items[3] : NULL);
}
