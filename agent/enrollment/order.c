#include "agent/enrollment/order.h"

#include "agent/lib/text.h"

bool order_line_has(const struct stack_line *line, const char *text)
{
    return memmem(line->file->text + line->start, line->end - line->start, text, strlen(text));
}

static bool is_module(const struct stack_line *line)
{
    return line->kind == STACK_MODULE && streq(line->target, MODULE);
}

bool order_is_ours(const struct stack_line *line)
{
    return (line->kind != STACK_INCLUDE && starts_with(line->target, MODULE)) ||
           order_line_has(line, BAR);
}

bool order_is_guard(const struct stack_line *line)
{
    return is_module(line) && line->control.requisite && !*line->argument;
}

/* The module lets its last line end a stack only once the account is in the sandbox. */
const struct stack_line *order_find_skip(const struct stack *stack, size_t index, bool or_ends)
{
    for (size_t i = 0; i < index; i++) {
        const struct stack_line *line = stack->lines[i];
        bool ends =
            line->control.may_end && !(is_module(line) && starts_with(line->argument, "last="));

        if (i + line->control.jump >= index || (or_ends && ends))
            return line;
    }
    return NULL;
}

static int fail_at(char **problem, const struct stack_line *line, const char *what)
{
    return text_fail(problem, -ENOKEY, "%s:%u %s", line->file->path, line->number, what);
}

/* The index of the line with this argument, or the stack's length. */
static size_t find_line(const struct stack *stack, const char *role, const char *service)
{
    size_t i = 0;

    while (i < stack->count &&
           !(is_module(stack->lines[i]) && starts_with(stack->lines[i]->argument, role) &&
             streq(stack->lines[i]->argument + strlen(role), service)))
        i++;
    return i;
}

static int check_pair(const struct stack *stack, const char *service, char **problem)
{
    size_t first = find_line(stack, "first=", service), last = find_line(stack, "last=", service);
    const struct stack_line *skip;

    if (last < stack->count && (skip = order_find_skip(stack, last, true)))
        return fail_at(problem, skip, "can skip " MODULE);
    if (first >= last || last == stack->count || !stack->lines[first]->control.requisite ||
        !order_line_has(stack->lines[last], "default=die]"))
        return text_fail(problem, -ENOKEY,
                         "its session stack lacks the first or the last line of " MODULE);
    for (size_t i = 0; i < stack->count; i++)
        if (i < first && !is_module(stack->lines[i]))
            return fail_at(problem, stack->lines[i],
                           "comes before " MODULE ", and would close the session in the sandbox");
        else if (i > last && !is_module(stack->lines[i]))
            return fail_at(problem, stack->lines[i],
                           "comes after " MODULE ", and does not run for a designated account");
    return 0;
}

int order_check(const struct stack *stack, const struct rule *rule, char **problem)
{
    const struct stack_line *obstacle = NULL;

    for (size_t i = 0; i < stack->count; i++) {
        const struct stack_line *line = stack->lines[i], *skip = order_find_skip(stack, i, true);
        bool denies = streq(line->target, "pam_deny.so") && line->control.required;

        if (!skip && (rule->joins ? denies && i == 0 : denies || order_is_guard(line)))
            return 0;
        if (order_is_guard(line) && !obstacle)
            obstacle = skip;
    }
    if (rule->joins && (!obstacle || find_line(stack, "last=", rule->name) < stack->count))
        return check_pair(stack, rule->name, problem);
    if (obstacle)
        return fail_at(problem, obstacle, "can skip " MODULE);
    return text_fail(problem, -ENOKEY, "its %s stack has no requisite " MODULE,
                     stack_type_names[rule->type]);
}
