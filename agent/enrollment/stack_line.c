#include "agent/enrollment/stack_line.h"

#include "agent/lib/cleanup.h"

#include <strings.h>

#define BLANKS " \t\n"

const char *const stack_type_names[STACK_ANY] = {"auth", "account", "password", "session"};

static const struct {
    const char *name;
    enum stack_kind kind;
    struct stack_control control;
} keywords[] = {
    {"required", STACK_MODULE, {.required = true}},
    {"requisite", STACK_MODULE, {.required = true, .requisite = true}},
    {"sufficient", STACK_MODULE, {.may_end = true}},
    {"optional", STACK_MODULE},
    {"include", STACK_INCLUDE},
    {"substack", STACK_SUBSTACK},
};

/* A word, or all that is between brackets. */
static char *next_word(char **rest)
{
    char *word = *rest ? *rest + strspn(*rest, BLANKS) : NULL;

    if (!word || !*word)
        return NULL;
    *rest = word + (*word == '[');
    return strsep(rest, *word == '[' ? "]" : BLANKS);
}

static bool parse_action(const char *action, struct stack_control *control)
{
    static const char *const plain[] = {"ignore", "ok", "bad", "die", "reset"};
    unsigned long jump = strtoul(action, NULL, 10);

    for (size_t i = 0; i < COUNT(plain); i++)
        if (strcasecmp(action, plain[i]) == 0)
            return true;
    if (strcasecmp(action, "done") == 0) {
        control->may_end = true;
        return true;
    }
    if (action[strspn(action, "0123456789")] || jump > STACK_LINES_MAX)
        return false;
    if (jump > control->jump)
        control->jump = jump;
    return true;
}

/* VALUE=ACTION pairs, with or without blanks around the sign. */
static bool parse_actions(char *text, struct stack_control *control)
{
    bool found = false;

    while (text && (text = strchr(text, '='))) {
        text += 1 + strspn(text + 1, BLANKS);
        found = true;
        if (!parse_action(strsep(&text, BLANKS), control))
            return false;
    }
    return found;
}

static enum stack_kind parse_control(char *word, struct stack_control *control)
{
    for (size_t i = 0; i < COUNT(keywords); i++)
        if (strcasecmp(word, keywords[i].name) == 0) {
            *control = keywords[i].control;
            return keywords[i].kind;
        }
    return parse_actions(word, control) ? STACK_MODULE : STACK_UNKNOWN;
}

static enum stack_type parse_type(const char *word)
{
    enum stack_type type = STACK_AUTH;

    while (type < STACK_ANY && strcasecmp(word + (*word == '-'), stack_type_names[type]) != 0)
        type++;
    return type;
}

void stack_parse_line(char *text, struct stack_line *line)
{
    char *first = next_word(&text), *second = next_word(&text), *target = next_word(&text);
    const char *argument = next_word(&text);

    line->type = first ? parse_type(first) : STACK_ANY;
    line->kind = STACK_UNKNOWN;
    if (first && second && strcasecmp(first, "@include") == 0) {
        line->kind = STACK_INCLUDE;
        target = second;
    } else if (second && target && line->type != STACK_ANY) {
        line->kind = parse_control(second, &line->control);
    }
    if (target && strchr(target, '\r')) /* libpam takes it for a part of the name */
        line->kind = STACK_UNKNOWN;
    if (target && line->kind != STACK_INCLUDE && line->kind != STACK_SUBSTACK)
        target = basename(target);
    line->target = copy_text(target ? target : "");
    line->argument = copy_text(argument ? argument : "");
}
