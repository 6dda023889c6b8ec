#include "agent/inspect/owners.h"

#include "agent/inspect/proc.h"
#include "agent/lib/rate.h"

#define KNOWN_MAX 4096
#define FORKS_MAX 8 /* between a program and the last one above it */

static uid_t the_account;
static ino_t host_namespace;
static LIST_HEAD(, owner_group) groups;
static struct owner known[KNOWN_MAX];

static ino_t namespace_of(pid_t process)
{
    return proc_namespace(process, "ns/uts");
}

void owners_start(uid_t account)
{
    the_account = account;
    host_namespace = namespace_of(getpid());
}

uid_t owners_account(void)
{
    return the_account;
}

void owners_add_group(struct owner_group *group, pid_t member)
{
    if (group->namespace == 0 && (group->namespace = namespace_of(member)) != 0)
        LIST_INSERT_HEAD(&groups, group, link);
}

void owners_remove_group(struct owner_group *group)
{
    if (group->namespace != 0)
        LIST_REMOVE(group, link);
}

static struct owner *recall(pid_t process)
{
    struct owner *owner = &known[process % KNOWN_MAX];

    return owner->process == process && process > 0 ? owner : NULL;
}

static void set_id(char id[OWNER_ID_SIZE], const char *text)
{
    snprintf(id, OWNER_ID_SIZE, "%s", text ? text : "");
}

/* What is known of a process, or else of its nearest ancestor. An id may have passed to another
 * process. */
static const struct owner *recall_lineage(pid_t process, pid_t parent)
{
    const struct owner *found = recall(process);
    uid_t uid;

    if (found && found->parent == parent)
        return found;
    for (int i = 0; i < FORKS_MAX && !(found = recall(parent)); i++)
        if (proc_family(parent, &process, &parent, &uid) < 0 || uid != the_account)
            return NULL;
    return found;
}

const struct owner *owners_note_exec(struct owner_group *group, pid_t process, pid_t parent)
{
    const struct owner *elder = group->namespace != 0 ? recall_lineage(process, parent) : NULL;
    struct owner owner = {process, parent};

    owner.since =
        elder && elder->process == process ? elder->since : clock_now(CLOCK_REALTIME_COARSE);
    owners_add_group(group, process);
    set_id(owner.session, group->session);
    set_id(owner.command, elder && *elder->command && streq(elder->session, owner.session)
                              ? elder->command
                              : group->command);
    known[process % KNOWN_MAX] = owner;
    return recall(process);
}

static void inherit(struct owner *owner, const struct owner *elder)
{
    if (elder) {
        owner->since = elder->since;
        set_id(owner->session, elder->session);
        set_id(owner->command, elder->command);
    }
}

void owners_find_ended(pid_t process, pid_t parent, struct owner *owner)
{
    *owner = (struct owner){process, parent};
    inherit(owner, recall_lineage(process, parent));
}

enum owner_kind owners_find(pid_t process, struct owner *owner)
{
    const struct owner_group *group;
    ino_t namespace;
    uid_t uid;

    *owner = (struct owner){process};
    if (proc_family(process, &owner->process, &owner->parent, &uid) < 0 ||
        (namespace = namespace_of(process)) == 0) {
        if (recall(process))
            *owner = *recall(process);
        return recall(process) ? OWNER_ACCOUNT : OWNER_UNKNOWN;
    }
    if (uid != the_account) {
        if (recall(process))
            recall(process)->process = 0;
        return OWNER_OTHER;
    }
    if (namespace != host_namespace)
        inherit(owner, recall_lineage(process, owner->parent));
    LIST_FOREACH (group, &groups, link)
        if (group->namespace == namespace && namespace != host_namespace) {
            set_id(owner->session, group->session);
            break;
        }
    known[process % KNOWN_MAX] = *owner;
    return OWNER_ACCOUNT;
}

const struct owner *owners_note_command(pid_t process, const char *command)
{
    struct owner owner;

    if (process <= 0 || owners_find(process, &owner) != OWNER_ACCOUNT)
        return NULL;
    set_id(recall(process)->command, command);
    return recall(process);
}
