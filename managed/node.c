#include "managed/node.h"

#include "agent/lib/text.h"

struct node *node_new(const char *name, json_t *value, json_t *source, unsigned line)
{
    struct node *node = allocate(1, sizeof(*node));

    *node = (struct node){copy_text(name), value, json_incref(source), line};
    return node;
}

void node_free(struct node *node)
{
    for (struct node *next; node; node = next) {
        next = node->next;
        node_free(node->first);
        json_decref(node->value);
        json_decref(node->source);
        free(node->name);
        free(node);
    }
}

void node_freep(struct node **node)
{
    node_free(*node);
}

const struct node *node_child(const struct node *node, const char *name)
{
    for (const struct node *child = node->first; child; child = child->next)
        if (child->name && streq(child->name, name))
            return child;
    return NULL;
}

json_t *node_text(const char *text)
{
    CLEANUP(freep) char *escaped = text ? text_escape(text) : NULL;

    return json_string(escaped);
}
