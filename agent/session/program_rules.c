#include "agent/session/program_rules.h"

#include "agent/session/link.h"
#include "managed/command.h"

/* Each project's settings repeat the boundary's rules. */
static void write_patterns(FILE *out, const struct settings *settings, bool is_boundary)
{
    static const enum key keys[] = {KEY_PERMISSIONS_DENY, KEY_PERMISSIONS_ASK};

    for (size_t i = 0; i < COUNT(keys); i++) {
        const struct settings_list list = settings_list(settings, keys[i]);

        for (const struct settings_entry *e = list.entries; e != list.entries + list.count; e++)
            if (is_boundary || e->scope == SCOPE_PROJECT || e->scope == SCOPE_LOCAL)
                fprintf(out, "%s\n", e->value);
    }
}

int program_rules_store(struct sandbox_plan *sandbox, char **error)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_STORE);
    struct settings *list[PROJECTS_MAX + 1];
    size_t count = planner_list_settings(sandbox, list), size;
    CLEANUP(freep) char *text = NULL;
    FILE *out = must(open_memstream(&text, &size));
    int result;

    for (size_t i = 0; i < count; i++)
        write_patterns(out, list[i], i == 0);
    fclose(out);
    if (count == 0 || streq(text, sandbox->program_rules ? sandbox->program_rules : ""))
        return 0;
    wire_add(&request, FIELD_PATH, STORE_PROGRAM_RULES);
    wire_add(&request, WIRE_TEXT, text);
    if ((result = link_ask(&request, NULL, error)) == 0) {
        free(sandbox->program_rules);
        sandbox->program_rules = take_ptr(&text);
    }
    return result;
}

struct wrapper {
    const struct settings *settings;
    bool has_met_script, is_past_script;
};

/* A rule on everything says nothing of one command more than of another. */
static bool is_asked_for_itself(const struct command_part *part, void *data)
{
    struct wrapper *wrapper = data;
    const struct settings_list rules = settings_list(wrapper->settings, KEY_PERMISSIONS_ASK);

    wrapper->has_met_script |= part->depth > 0;
    wrapper->is_past_script |= wrapper->has_met_script && part->depth == 0;
    if (part->depth > 0)
        return wrapper->is_past_script;
    for (const struct settings_entry *e = rules.entries; e != rules.entries + rules.count; e++)
        if (!streq(e->value, "*") && command_matches_part(e->value, part->words) &&
            !command_hands_on(part->words))
            return true;
    return false;
}

char *program_rules_inner(const struct settings *settings, const char *text)
{
    CLEANUP(freep) char *inner = command_unwrap(text);

    return streq(inner, text) ||
                   command_visit(text, is_asked_for_itself, &(struct wrapper){settings})
               ? NULL
               : take_ptr(&inner);
}
