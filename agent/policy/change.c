#include "agent/policy/change.h"

#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/session/link.h"
#include "managed/changes.h"

#define RECORDED_MAX (WIRE_LENGTH_MAX / 4)

static json_t *load(const char *path)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_OPEN);
    CLEANUP(fclosep) FILE *file = NULL;

    wire_add(&request, FIELD_PATH, path);
    file = fdopen(link_ask_for_fd(&request, NULL), "r");
    return file ? json_loadf(file, 0, NULL) : NULL;
}

/* A tree's note names the person only until the tree is on record, or has been edited. */
void change_describe(const struct policy *policy, struct wire_message *terms)
{
    CLEANUP(freep)
    char *path = text_format(PADDOCK_POLICY_DIR "/%s/" POLICY_TREE_NOTE, policy_tree(policy));
    json_auto_t *last = load(RECORDED_POLICY_FILE);
    json_auto_t *note = load(path);
    json_auto_t *next = json_pack("{so ss}", "layout", changes_lay_out(policy_rules(policy)),
                                  "tree", policy_tree(policy));
    json_auto_t *changes =
        json_object_get(last, "layout")
            ? changes_since(json_object_get(last, "layout"), policy_rules(policy))
            : NULL;
    CLEANUP(freep) char *listed = json_dumps(changes, JSON_COMPACT);
    CLEANUP(wipep) char *kept = json_dumps(next, JSON_COMPACT);

    if (member_text(note, "digest") && streq(member_text(note, "digest"), policy_digest(policy)) &&
        !json_equal(json_object_get(last, "tree"), json_object_get(next, "tree")))
        wire_add(terms, POLICY_PERSON, member_text(note, "person"));
    if (listed && strlen(listed) <= RECORDED_MAX)
        wire_add(terms, POLICY_CHANGES, listed);
    wire_add(terms, POLICY_TO_KEEP, kept && strlen(kept) <= RECORDED_MAX ? kept : "{}");
}
