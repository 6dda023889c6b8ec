#include "managed/foreign.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/text.h"
#include "managed/lost_deny.h"
#include "managed/names.h"
#include "managed/pattern.h"

#define WHERE_RULED "it holds for each host that has a rule on requests, and for no other"
#define FOR_LIBRARIES "it is for programs that embed srt"
#define FOR_FILE_TOOLS "it is for the agent's own file tools; use denyRead and denyWrite"
#define FOR_PROMPTS \
    "it is for the agent's own prompts, and no mode of the agent's lifts the sandbox"
#define FIXED_LIMIT "the proxy's limits are fixed"
#define OTHER_SYSTEM "it is for another operating system"
#define NO_SUCH_PROGRAM "Paddock needs no such program"

static bool has_text(const struct node *node, const char *text)
{
    return node && json_is_string(node->value) && streq(json_string_value(node->value), text);
}

static void read_alias(const struct foreign_key *key, const struct node *node,
                       const struct foreign_sink *sink)
{
    sink->feed(sink->data, key->feeds, node);
}

/* An entry is a text, or a group whose member `name` is a text or a list of them. */
static void feed_entry(enum key key, const struct node *entry, const char *name,
                       const struct foreign_sink *sink)
{
    const struct node *member = json_is_object(entry->value) ? node_child(entry, name) : NULL;

    if (member && json_is_array(member->value) && !member->first)
        sink->warn(sink->data, member, "has an entry with an empty list, which matches nothing");
    if (!member || !json_is_array(member->value))
        sink->feed(sink->data, key, member ? member : entry);
    for (const struct node *one = member ? member->first : NULL; one; one = one->next)
        sink->feed(sink->data, key, one);
}

static const struct node *first_entry(const struct foreign_key *key, const struct node *list,
                                      const struct foreign_sink *sink)
{
    if (json_is_array(list->value))
        return list->first;
    sink->fail(sink->data, list, "is not a list; write its entries within [ ]",
               key->feeds != KEY_ALLOW_WRITE);
    return NULL;
}

static void read_paths(const struct foreign_key *key, const struct node *list,
                       const struct foreign_sink *sink)
{
    for (const struct node *entry = first_entry(key, list, sink); entry; entry = entry->next) {
        if (key->feeds == KEY_DENY_WRITE && !has_text(node_child(entry, "access"), "write"))
            feed_entry(KEY_DENY_READ, entry, "path", sink);
        feed_entry(key->feeds, entry, "path", sink);
    }
}

static void read_preset(const struct foreign_key *key, const struct node *node,
                        const struct foreign_sink *sink)
{
    static const char *const stores[] = {
        "~/.ssh",
        "~/.aws",
        "~/.config/gcloud",
        "~/.azure",
        "~/.gnupg",
        "~/.okta",
        "~/.vault-token",
        "~/.terraform.d/credentials.tfrc.json",
        "~/.claude/.credentials.json",
    };

    if (has_text(node, "none"))
        sink->warn(sink->data, node, "is \"none\", which opens nothing that the policy denies");
    else if (!has_text(node, "standard"))
        sink->fail(sink->data, node, "is not one of the choices; write \"standard\" or \"none\"",
                   true);
    for (size_t i = 0; i < COUNT(stores) && has_text(node, "standard"); i++) {
        json_auto_t *path = json_string(stores[i]);

        sink->feed(sink->data, key->feeds, &(struct node){NULL, path, node->source, node->line});
    }
}

/* A restriction that does not hold here is named in any scope, unless its value asks for nothing.
 */
static void read_unenforced(const struct foreign_key *key, const struct node *node,
                            const struct foreign_sink *sink)
{
    CLEANUP(freep) char *text = text_format("has no meaning in Paddock: %s", key->meaning);

    if (!lost_deny_is_empty(node))
        sink->warn(sink->data, node, text);
}

const struct foreign_key foreign_keys[] = {
    {"sandbox.credentials.preset", "\"standard\" adds the usual credential stores to denyRead",
     read_preset, KEY_DENY_READ},
    {"sandbox.filesystem.allow", "feeds allowWrite", read_paths, KEY_ALLOW_WRITE},
    {"sandbox.filesystem.allowGitConfig", "is protectedPaths.allowGitConfig", read_alias,
     KEY_ALLOW_GIT_CONFIG},
    {"sandbox.filesystem.ask", "is the same as deny, since nobody is asked", read_paths,
     KEY_DENY_WRITE},
    {"sandbox.filesystem.deny", "feeds denyWrite, and denyRead unless access is \"write\"",
     read_paths, KEY_DENY_WRITE},
    {"sandbox.mandatoryDenySearchDepth", "is protectedPaths.searchDepth", read_alias,
     KEY_SEARCH_DEPTH},

    {"permissions.blockFileToolReadsOutsideWorkingDirectories", FOR_FILE_TOOLS, read_unenforced},
    {"permissions.blockWritesOutsideWorkingDirectories",
     "commands can always write only in the workspaces and allowWrite", read_unenforced},
    {"permissions.denyInsteadOfPrompting",
     "a request waits for an approver as long as approvalTimeout says", read_unenforced},
    {"permissions.workingDirectoriesExclude", FOR_FILE_TOOLS, read_unenforced},
    {"sandbox.network.refuseOpaqueTunnels", WHERE_RULED, read_unenforced},
    {"sandbox.network.requireHostMatch", WHERE_RULED, read_unenforced},

    {"permissions.blockReadsExemptPaths", "it is for the agent's own file tools; use allowRead",
     read_unenforced},
    {"permissions.disableAutoMode", FOR_PROMPTS},
    {"permissions.disableBypassPermissionsMode", FOR_PROMPTS},
    {"sandbox.allowAppleEvents", OTHER_SYSTEM},
    {"sandbox.allowNewRepositories", "git init and git clone always work"},
    {"sandbox.allowPty", "terminals always work"},
    {"sandbox.default", "what no rule allows is always denied"},
    {"sandbox.enabledPlatforms", "Paddock runs only on Linux"},
    {"sandbox.enableWeakerNetworkIsolation", OTHER_SYSTEM},
    {"sandbox.filesystem.default",
     "only the listed paths are writable, unless filesystem.disabled is set"},
    {"sandbox.git",
     "the account keeps its uid inside, so safe.directory belongs in /etc/gitconfig"},
    {"sandbox.javaAgentJarPath", NO_SUCH_PROGRAM},
    {"sandbox.limits", "files and the network are always both confined"},
    {"sandbox.network.allowLocalBinding", "commands can always listen on the sandbox's loopback"},
    {"sandbox.network.allowLocalPorts", "Claude Code ignores it on Linux too; use hostPorts"},
    {"sandbox.network.allowMachLookup", OTHER_SYSTEM},
    {"sandbox.network.allowPlaintextHeaderSet", FOR_LIBRARIES},
    {"sandbox.network.ambiguousRequestTarget", FOR_LIBRARIES},
    {"sandbox.network.covers", "every process of the account is always covered"},
    {"sandbox.network.default", "a host that is not listed is always denied"},
    {"sandbox.network.filterRequest", FOR_LIBRARIES},
    {"sandbox.network.mitmProxy", "all hosts have one next hop; use parentProxy"},
    {"sandbox.network.ruleCallbacks", FOR_LIBRARIES},
    {"sandbox.network.tlsTerminate.handshakeTimeoutMs", FIXED_LIMIT},
    {"sandbox.network.tlsTerminate.maxTunnels", FIXED_LIMIT},
    {"sandbox.network.tlsTerminate.onlyWhereNeeded",
     "TLS is always terminated only for masked credentials and rules on requests"},
    {"sandbox.network.trustGitOverSsh", OTHER_SYSTEM},
    {"sandbox.ripgrep", NO_SUCH_PROGRAM},
    {"sandbox.seccomp", NO_SUCH_PROGRAM},
    {"sandbox.socatPath", NO_SUCH_PROGRAM},
    {"sandbox.windows", OTHER_SYSTEM},
    {NULL},
};

const struct foreign_key *foreign_find(const char *dotted)
{
    const struct foreign_key *key = foreign_keys;

    while (key->name && !streq(key->name, dotted))
        key++;
    return key->name ? key : NULL;
}

bool foreign_read_literal(enum key key, const struct node *entry, const struct foreign_sink *sink)
{
    const struct node *path = node_child(entry, "path"), *literal = node_child(entry, "literal");
    CLEANUP(freep) char *pattern = NULL;
    json_auto_t *value = NULL;

    if (key_table[key].form.type != TYPE_PATH || !path || !json_is_string(path->value) ||
        !literal || !json_is_true(literal->value))
        return false;
    pattern = must(pattern_quote(json_string_value(path->value)));
    value = json_string(pattern);
    sink->feed(sink->data, key, &(struct node){NULL, value, path->source, path->line});
    return true;
}

void foreign_read_proxy(const struct node *group, const struct foreign_sink *sink)
{
    const struct node *secure = node_child(group, "https"), *plain = node_child(group, "http");
    const struct node *chosen = secure ? secure : plain;

    for (const struct node *member = group->first; member; member = member->next)
        if (member == chosen)
            sink->feed(sink->data, KEY_PARENT_PROXY, member);
        else if (member != plain && !streq(member->name, "noProxy") &&
                 !names_is_comment(member->name))
            sink->fail(sink->data, member, "has a member other than http, https and noProxy",
                       false);
        else if (!names_is_comment(member->name) &&
                 (!chosen || !json_equal(member->value, chosen->value)))
            sink->warn(
                sink->data, member,
                "names more than one route; all connections take that of https, or else of http");
}
