/* Where Paddock's lines must stand in one stack. Pure. */
#pragma once

#include "agent/enrollment/stack.h"
#include "agent/lib/paths.h"

#define MODULE "pam_paddock.so"
#define SIGNATURE "# added by paddock setup"
#define GUARD "requisite\t" MODULE
/* Success ends the stack, so that a line that is added after this one never runs in the sandbox. */
#define JOIN "[success=done ignore=ignore default=die]\t" MODULE
/* Stands in for the module once that is gone. It never makes a stack succeed. */
#define BAR_TEST "pam_succeed_if.so quiet_success user notingroup " PADDOCK_GROUP
#define BAR "[success=ignore default=die]\t" BAR_TEST "\t" SIGNATURE " --remove"

struct rule {
    const char *name;
    enum stack_type type;
    bool joins; /* it needs the pair "first=NAME" and "last=NAME", around all other modules */
};

bool order_line_has(const struct stack_line *line, const char *text);

/* Whether it names the module, or is a bar. */
bool order_is_ours(const struct stack_line *line);

/* Whether it is "requisite pam_paddock.so", with no argument. */
bool order_is_guard(const struct stack_line *line);

/* A line that jumps over the one at `index`; with `or_ends`, also one that ends the stack early. */
const struct stack_line *order_find_skip(const struct stack *stack, size_t index, bool or_ends);

/* 0 if the stack is as the rule wants it. *problem is one line that the caller frees. */
int order_check(const struct stack *stack, const struct rule *rule, char **problem);
