#include "agent/lib/directory.h"

#include "agent/lib/designation.h"
#include "agent/lib/replace.h"
#include "agent/lib/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <nss.h>
#include <sys/stat.h>

#define GROUP_SIZE_MAX ((size_t)64 << 20)
#define BLANKS " \t\r\n"

struct query {
    const char *name;
    void (*visit)(const struct group *group, void *data);
    void *data;
};

/* Gives how many sources there are. A word in brackets is an action, and names no module. */
static int each_source(void (*use)(const char *source, const struct query *),
                       const struct query *query)
{
    CLEANUP(fclosep) FILE *file = fopen("/etc/nsswitch.conf", "re");
    CLEANUP(freep) char *line = NULL;
    size_t size = 0;
    int count = 0;

    while (file && getline(&line, &size, file) > 0) {
        char *rest = line + strspn(line, BLANKS);
        const char *word;

        rest[strcspn(rest, "#")] = '\0';
        if (!streq(strsep(&rest, ":" BLANKS), "group"))
            continue;
        while ((word = strsep(&rest, ":" BLANKS))) {
            if (!*word || strpbrk(word, "[=]") || streq(word, "files") || streq(word, "compat") ||
                streq(word, "systemd"))
                continue;
            count++;
            if (use)
                use(word, query);
        }
    }
    return count;
}

bool directory_is_in_use(void)
{
    return each_source(NULL, NULL) > 0;
}

/* The module stays loaded, as it does for the C library. */
static void ask(const char *source, const struct query *query)
{
    CLEANUP(freep) char *file = text_format("libnss_%s.so.2", source);
    CLEANUP(freep) char *symbol = text_format("_nss_%s_getgrnam_r", source);
    void *module = file && symbol ? dlopen(file, RTLD_LAZY | RTLD_NODELETE) : NULL;
    nss_getgrnam_r *find = module ? (nss_getgrnam_r *)dlsym(module, symbol) : NULL;

    for (size_t size = 16384; find && size <= GROUP_SIZE_MAX; size *= 8) {
        CLEANUP(freep) char *buffer = malloc(size);
        struct group group;
        int error = 0;
        enum nss_status status =
            buffer ? find(query->name, &group, buffer, size, &error) : NSS_STATUS_UNAVAIL;

        if (status == NSS_STATUS_SUCCESS)
            query->visit(&group, query->data);
        if (status != NSS_STATUS_TRYAGAIN || error != ERANGE)
            break;
    }
    if (module)
        dlclose(module);
}

void directory_visit_group(const char *name, void (*visit)(const struct group *group, void *data),
                           void *data)
{
    each_source(ask, &(struct query){name, visit, data});
}

struct verdict {
    const struct passwd *account;
    enum membership membership;
};

static void judge(const struct group *group, void *data)
{
    struct verdict *verdict = data;
    CLEANUP(freep) gid_t *gids = NULL;
    int count = NGROUPS_MAX;

    for (char **member = group->gr_mem; member && *member; member++)
        if (streq(*member, verdict->account->pw_name))
            verdict->membership = MEMBERSHIP_LISTED;
    if (verdict->membership == MEMBERSHIP_LISTED || verdict->membership == MEMBERSHIP_IMPLIED ||
        !(gids = calloc(count, sizeof(*gids))) ||
        getgrouplist(verdict->account->pw_name, verdict->account->pw_gid, gids, &count) < 0)
        return;
    verdict->membership = MEMBERSHIP_NONE;
    for (int i = 0; i < count; i++)
        if (gids[i] == group->gr_gid)
            verdict->membership = MEMBERSHIP_IMPLIED;
}

enum membership directory_membership(const struct passwd *account, const char *group)
{
    struct verdict verdict = {account, MEMBERSHIP_UNKNOWN};

    directory_visit_group(group, judge, &verdict);
    return verdict.membership;
}

/* A name that could not be a file's has no note. */
static bool name_note(const char *account, char path[static PATH_MAX])
{
    snprintf(path, PATH_MAX, DIRECTORY_NOTES "/%s", account);
    return *account && *account != '.' && !strchr(account, '/') && strlen(account) < NAME_MAX;
}

int directory_read_note(const char *account, char **note)
{
    CLEANUP(fclosep) FILE *file = NULL;
    CLEANUP(freep) char *text = NULL;
    char path[PATH_MAX];
    size_t size = 0;

    if (!name_note(account, path))
        return 0;
    if (!(file = fopen(path, "re")))
        return errno == ENOENT ? 0 : -errno;
    if (getdelim(&text, &size, '\0', file) >= 0)
        *note = take_ptr(&text);
    else if (!feof(file) || !(*note = strdup("")))
        return -errno;
    return 0;
}

int directory_write_note(const char *account, const char *note)
{
    char path[PATH_MAX];

    if (!name_note(account, path))
        return -EINVAL;
    if (!note)
        return unlink(path) < 0 && errno != ENOENT ? -errno : 0;
    mkdir(DIRECTORY_NOTES, 0755);
    return replace_file(AT_FDCWD, path, 0644, note);
}

enum membership directory_noted(const char *note, const char *group)
{
    for (const char *line = note, *end; line && (end = strchr(line, '\n')); line = end + 1)
        if ((size_t)(end - line) == 1 + strlen(group) && starts_with(line + 1, group))
            return (enum membership)line[0];
    return MEMBERSHIP_UNKNOWN;
}

int directory_designates(const struct passwd *account)
{
    CLEANUP(freep) char *note = NULL;
    int result = designation_check(account, DESIGNATION_GROUP_FILE);
    enum membership now, before;

    if (result != 0 || account->pw_uid == 0)
        return result;
    now = directory_membership(account, PADDOCK_GROUP);
    if (now == MEMBERSHIP_LISTED || now == MEMBERSHIP_IMPLIED)
        return 1;
    if ((result = directory_read_note(account->pw_name, &note)) < 0 || !note)
        return result;
    before = directory_noted(note, PADDOCK_GROUP);
    /* An entry that comes back with no shell says nothing about the one that it had. */
    return !account->pw_shell || !*account->pw_shell ||
           (before != MEMBERSHIP_UNKNOWN && !directory_confirms_end(before, now));
}
