#include "agent/session/files/layer.h"

#include "agent/lib/path.h"
#include "agent/session/link.h"

static int ask(struct wire_message *request, char **error)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    int result = link_ask(request, &answer, error);

    return result < 0 ? result : (int)wire_get_bits(&answer, WIRE_NUMBER);
}

int layer_ask_for_plan(const struct plan *plan, struct list *asked, char **error)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_LAYER);

    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->n_rules; rule++)
        if ((rule->kind == RULE_WORKSPACE || rule->kind == RULE_WRITE) &&
            path_is_literal(rule->pattern)) {
            CLEANUP(freep) char *path = path_from_pattern(rule->pattern, strlen(rule->pattern));
            CLEANUP(freep) char *real = path_own_folder(path) ? NULL : realpath(path, NULL);

            if (real && streq(real, path))
                list_add(asked, path);
        }
    wire_add_all(&request, FIELD_PATH, (const char *const *)asked->items);
    return ask(&request, error);
}

int layer_ask_for_layout(const struct layout *layout, const struct list *asked, char **error)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_LAYER);

    for (const struct node *node = layout->tree.root; node; node = node->next)
        if (!node->own && node_exists(node) && node->effective.access == ACCESS_WRITE &&
            (!node->parent || node->parent->effective.access != ACCESS_WRITE) &&
            !list_has(asked, node->path))
            wire_add(&request, FIELD_PATH, node->path);
    return wire_get(&request, FIELD_PATH) ? ask(&request, error) : 0;
}
