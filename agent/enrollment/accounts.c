/* Finds the designated accounts, without asking a directory for all that it has unless told to. */
#include "agent/enrollment/internal.h"
#include "agent/lib/designation.h"
#include "agent/lib/directory.h"

#include <sys/stat.h>

/* The members of Paddock's group as the keys of an object, or NULL. */
static json_t *read_members(void)
{
    CLEANUP(fclosep) FILE *file = fopen(DESIGNATION_GROUP_FILE, "re");
    json_t *members = file ? json_object() : NULL;
    const struct group *group;

    while (members && (group = fgetgrent(file)))
        for (char **name = group->gr_mem; streq(group->gr_name, PADDOCK_GROUP) && *name; name++)
            json_object_set_new(members, *name, json_null());
    return members;
}

int enrollment_is_member(const struct account *account)
{
    json_auto_t *members = read_members();

    return members ? json_object_get(members, account->entry.pw_name) != NULL : -errno;
}

static void add_members(const struct group *group, void *names)
{
    for (char **name = group->gr_mem; name && *name; name++)
        json_object_set_new(names, *name, json_null());
}

static void add_noted(json_t *names)
{
    CLEANUP(closedirp) DIR *notes = opendir(DIRECTORY_NOTES);
    const struct dirent *entry;

    while (notes && (entry = readdir(notes)))
        if (*entry->d_name != '.')
            json_object_set_new(names, entry->d_name, json_null());
}

static void add_owners_of_processes(json_t *names)
{
    CLEANUP(closedirp) DIR *processes = opendir("/proc");
    json_auto_t *seen = json_object();
    const struct dirent *entry;

    while (processes && (entry = readdir(processes))) {
        const struct passwd *owner;
        struct stat process;
        char uid[16];

        if (fstatat(dirfd(processes), entry->d_name, &process, 0) < 0 || process.st_uid == 0)
            continue;
        snprintf(uid, sizeof(uid), "%u", process.st_uid);
        if (!json_object_get(seen, uid) && (owner = getpwuid(process.st_uid)))
            json_object_set_new(names, owner->pw_name, json_null());
        json_object_set_new(seen, uid, json_null());
    }
}

static void add_enumerated(json_t *names)
{
    const struct passwd *entry;

    setpwent();
    while ((entry = getpwent()))
        if (designation_is_paddock_shell(entry->pw_shell))
            json_object_set_new(names, entry->pw_name, json_null());
    endpwent();
}

/* The names, as keys, that may be designated although the host's files do not say so. */
static json_t *find_candidates(bool enumerate)
{
    json_t *names = json_object();

    add_noted(names);
    if (enumerate)
        add_enumerated(names);
    if (directory_is_in_use()) {
        directory_visit_group(PADDOCK_GROUP, add_members, names);
        add_owners_of_processes(names);
    }
    return names;
}

static void append(json_t *names, const char *name)
{
    CLEANUP(freep) char *escaped = text_escape(name);

    json_array_append_new(names, json_string(escaped));
}

/* A member that /etc/passwd lacks is a directory's, and counts even while that is unreachable. */
json_t *enrollment_list(bool enumerate)
{
    CLEANUP(fclosep) FILE *file = fopen(DESIGNATION_PASSWD_FILE, "re");
    json_auto_t *members = file ? read_members() : NULL;
    json_auto_t *candidates = NULL;
    const struct passwd *entry;
    const char *name;
    json_t *names, *unused;

    if (!members)
        return NULL;
    names = json_array();
    candidates = find_candidates(enumerate);
    while ((entry = fgetpwent(file))) {
        json_object_del(members, entry->pw_name);
        if (designation_check(entry, DESIGNATION_GROUP_FILE) == 0)
            continue;
        json_object_del(candidates, entry->pw_name);
        append(names, entry->pw_name);
    }
    json_object_foreach (candidates, name, unused)
        if ((entry = getpwnam(name)) && directory_designates(entry) != 0)
            json_object_set_new(members, entry->pw_name, json_null());
        else if (entry)
            directory_write_note(name, NULL);
    json_object_foreach (members, name, unused)
        append(names, name);
    return names;
}
