#include "agent/inspect/owners.h"

#include "agent/inspect/confinement.h"
#include "agent/inspect/proc.h"
#include "agent/lib/message.h"
#include "agent/lib/rate.h"

#include <fcntl.h>
#include <sys/stat.h>

#define KNOWN_MAX 4096
#define FORKS_MAX 8            /* between a program and the last one above it */
#define DESCRIPTORS_MAX 100000 /* that one search looks at */

static uid_t the_account;
static ino_t host_namespace;
static LIST_HEAD(, owner_group) groups;
static struct owner known[KNOWN_MAX];

static ino_t namespace_of(pid_t process)
{
    struct stat status;
    char path[40];

    snprintf(path, sizeof(path), "/proc/%d/ns/uts", process);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

void owners_start(uid_t account)
{
    the_account = account;
    host_namespace = namespace_of(getpid());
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

enum owner_kind owners_find(pid_t process, struct owner *owner)
{
    ino_t namespace = namespace_of(process);
    const struct owner_group *group;
    const struct owner *elder;
    uid_t uid;

    *owner = (struct owner){process};
    if (namespace == 0 || proc_family(process, &owner->process, &owner->parent, &uid) < 0) {
        if (recall(process))
            *owner = *recall(process);
        return recall(process) ? OWNER_ACCOUNT : OWNER_UNKNOWN;
    }
    if (uid != the_account) {
        if (recall(process))
            recall(process)->process = 0;
        return OWNER_OTHER;
    }
    elder = namespace == host_namespace ? NULL : recall_lineage(process, owner->parent);
    if (elder) {
        owner->since = elder->since;
        set_id(owner->session, elder->session);
        set_id(owner->command, elder->command);
    }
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

static bool holds_socket(pid_t process, const char *name, unsigned *budget)
{
    CLEANUP(closedirp) DIR *fds = NULL;
    const struct dirent *entry;
    char path[32], link[32];

    snprintf(path, sizeof(path), "/proc/%d/fd", process);
    for (fds = opendir(path); fds && *budget > 0 && (entry = readdir(fds)); --*budget) {
        ssize_t length = readlinkat(dirfd(fds), entry->d_name, link, sizeof(link));

        if (length == (ssize_t)strlen(name) && memcmp(link, name, length) == 0)
            return true;
    }
    return false;
}

/* A process that is not dumpable is root's in /proc, so only the namespace tells the host's from
 * ours. */
static pid_t search_processes(const char *name, unsigned *budget)
{
    CLEANUP(closedirp) DIR *processes = opendir("/proc");
    const struct dirent *entry;
    pid_t found = 0;

    while (processes && (entry = readdir(processes))) {
        pid_t process = wire_number(entry->d_name);
        struct stat status;

        if (process > 0 && fstatat(dirfd(processes), entry->d_name, &status, 0) == 0 &&
            (status.st_uid == the_account ||
             (status.st_uid == 0 && namespace_of(process) != host_namespace)) &&
            holds_socket(process, name, budget))
            found = process;
    }
    return found;
}

pid_t owners_find_socket(ino_t inode)
{
    static pid_t last;
    unsigned budget = DESCRIPTORS_MAX;
    char name[32];

    if (inode == 0)
        return 0;
    snprintf(name, sizeof(name), "socket:[%ju]", (uintmax_t)inode);
    confinement_pass_modes(true);
    if (last == 0 || !holds_socket(last, name, &budget))
        last = search_processes(name, &budget);
    confinement_pass_modes(false);
    return last;
}
