#include "agent/root/mounts/ceiling_table.h"

#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/process.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>

#define LINKS_MAX 40
#define FOUND_MAX 4096
#define ANY_OPENING (CEILING_ANY_READ | CEILING_ANY_WRITE | CEILING_ANY_SOCKET)

/* NOLINTBEGIN(bugprone-macro-parentheses): both are names to declare. */
#define RULES_EACH(rule, rest, ceiling) \
    for (const char *rule, *rest = NULL; \
         (rule = wire_next((ceiling)->rules, POLICY_FILE_RULE, rest)) && \
         (rest = wire_next((ceiling)->rules, POLICY_FILE_RULE, rule));)
/* NOLINTEND(bugprone-macro-parentheses) */

struct search {
    struct file_ceiling *ceiling;
    int root;
    unsigned links;
    struct stat status; /* of the last file that was looked at; no mode if it is missing */
};

static const char *path_of(const char *rule)
{
    return strchrnul(rule, '/');
}

static unsigned flags_of(const char *rule)
{
    return strtoul(rule, NULL, 16);
}

/* There the account could move one of root's links to a name of its choice. */
static bool is_in_writable_root(const struct file_ceiling *ceiling, const char *folder)
{
    RULES_EACH(rule, rest, ceiling)
    if ((flags_of(rule) & GRANT_WRITE) && !*rest && path_of(rule)[1] &&
        path_is_within(folder, path_of(rule)))
        return true;
    return false;
}

static int look_at(struct search *search, const char *path)
{
    int fd = identity_open_past_modes(search->root, path, O_PATH);

    if (fstat(fd, &search->status) < 0)
        search->status.st_mode = 0;
    return fd;
}

/* Where a path leads by root's links alone, or NULL if it has another's. The caller frees it. */
static char *follow(struct search *search, const char *path)
{
    CLEANUP(closep) int fd = path_is_normal(path) ? look_at(search, path) : -ELOOP;
    CLEANUP(freep) char *parent = NULL, *folder = NULL, *whole = NULL, *onward = NULL;
    const char *name = basename(path);
    char target[PATH_MAX] = "";

    if (fd != -ELOOP && !S_ISLNK(search->status.st_mode))
        return copy_text(path);
    parent = path_parent(path);
    if (!(folder = follow(search, parent)) || !*name || streq(name, "."))
        return take_ptr(&folder);
    whole = streq(name, "..") ? path_parent(folder) : path_join(folder, name);
    closep(&fd);
    fd = look_at(search, whole);
    if (!S_ISLNK(search->status.st_mode))
        return take_ptr(&whole);
    if (search->status.st_uid != 0 || ++search->links > LINKS_MAX ||
        is_in_writable_root(search->ceiling, folder) ||
        readlinkat(fd, "", target, sizeof(target) - 1) <= 0)
        return NULL;
    onward = *target == '/' ? copy_text(target) : path_join(folder, target);
    return follow(search, onward);
}

static void append(struct operations *table, unsigned flags, mode_t mode, const char *path)
{
    table->all = grow(table->all, table->count, sizeof(*table->all));
    table->all[table->count++] = (struct file_operation){OPERATION_NONE, flags, mode, .path = path};
}

/* Until derive() has run, an entry has its file's mode in place of a device. */
static void add_rule(struct search search, const char *rule, const char *rest)
{
    struct file_ceiling *ceiling = search.ceiling;
    char *path = *path_of(rule) ? follow(&search, path_of(rule)) : NULL;
    unsigned flags = flags_of(rule);

    if (!path)
        return;
    list_take(&ceiling->paths, path);
    if ((flags & GRANT_FOR_ROOT) &&
        (search.status.st_uid == identity_assumed_uid() ||
         faccessat(AT_FDCWD, path, S_ISDIR(search.status.st_mode) ? X_OK : W_OK, AT_EACCESS) == 0 ||
         errno != EACCES))
        return;
    append(&ceiling->table, *rest ? GRANT_PATTERNS : flags, search.status.st_mode, path);
    if (*rest) {
        append(&ceiling->patterns, flags, 0, path);
        list_add(&ceiling->rests, rest);
    }
}

/* Nothing is mounted on the root itself, so a deny there is one for each of its entries. */
static void add_top_folders(struct search search)
{
    CLEANUP(closedirp) DIR *top = identity_list(search.root, "/");

    for (const struct dirent *entry; top && (entry = readdir(top));) {
        CLEANUP(freep) char *rule = text_format("0/%s", entry->d_name);

        if (entry->d_type != DT_LNK && *entry->d_name != '.')
            add_rule(search, rule, "");
    }
}

/* The longer path wins, and at the same path a deny. A masked file is hidden but for its mask. */
static void derive(const struct operations *done, struct file_operation *entry)
{
    CLEANUP(freep) char *parent = path_parent(entry->path);
    unsigned own = entry->flags, flags = own & GRANT_AFRESH ? 0 : operations_flags_at(done, parent);
    mode_t mode = entry->device;

    if ((own & GRANT_LIFTS) && !(flags & DENY_OPENING))
        flags &= ~DENY_READ;
    flags = (flags & GRANT_INHERITED & ~(own & DENY_READ ? GRANT_PATTERNS : 0)) | own;
    if (own & GRANT_MASK)
        flags = (flags & DENY_READ ? flags & ~GRANT_MASK : flags) | DENY_READ;
    entry->flags = own & GRANT_FOR_ROOT ? flags & ~DENY_WRITE : flags;
    entry->device = 0;
    if (mode == 0 || !entry->path[1] || (own & GRANT_AFRESH))
        return;
    if (flags & DENY_READ)
        entry->kind =
            (own & (DENY_READ | GRANT_MASK)) || !parent[1] ? OPERATION_HIDE : OPERATION_NONE;
    else if ((entry->flags & own & DENY_WRITE) && !S_ISCHR(mode) && !S_ISBLK(mode))
        entry->kind = OPERATION_READ_ONLY;
}

static void forget_table(struct file_ceiling *ceiling)
{
    operations_clear(&ceiling->table);
    operations_clear(&ceiling->patterns);
    list_clear(&ceiling->paths);
    list_clear(&ceiling->rests);
}

void ceiling_build(struct file_ceiling *ceiling)
{
    CLEANUP(closep) int root = open("/", O_PATH | O_CLOEXEC);
    const struct search search = {ceiling, root};
    struct operations *table = &ceiling->table, done;

    forget_table(ceiling);
    RULES_EACH(rule, rest, ceiling)
    {
        add_rule(search, rule, rest);
        if ((flags_of(rule) & DENY_READ) && streq(path_of(rule), "/"))
            add_top_folders(search);
    }
    for (size_t i = 0; i < ceiling->found.count; i++)
        add_rule(search, ceiling->found.items[i], "");
    operations_sort(table);
    done = (struct operations){table->all};
    for (size_t i = 0; i < table->count; i++) {
        struct file_operation entry = table->all[i];

        while (i + 1 < table->count && streq(entry.path, table->all[i + 1].path))
            entry.flags |= table->all[++i].flags;
        derive(&done, &entry);
        done.all[done.count++] = entry;
    }
    *table = done;
    ceiling->built_at = clock_now(CLOCK_MONOTONIC);
}

/* Both are empty, or start with a slash. What lies below a match is matched too. */
static bool matches(const char *rest, const char *path)
{
    const char *more = strchrnul(rest + !!*rest, '/'), *below = strchrnul(path + !!*path, '/');
    CLEANUP(freep)
    char *glob = must(strndup(rest, more - rest)), *name = must(strndup(path, below - path));

    if (streq(glob, "/**"))
        return matches(more, path) || (*path && matches(rest, below));
    return !*rest || (*path && fnmatch(glob, name, 0) == 0 && matches(more, below));
}

unsigned ceiling_grants(const struct file_ceiling *ceiling, const char *path)
{
    unsigned flags = operations_flags_at(&ceiling->table, path), grants = flags & GRANT_MASK;

    if (!(flags & DENY_READ))
        grants = flags | (ceiling->flags & ANY_OPENING ? GRANT_READ : 0) |
                 (ceiling->flags & CEILING_ANY_WRITE ? GRANT_WRITE : 0) |
                 (ceiling->flags & CEILING_ANY_SOCKET ? GRANT_SOCKET : 0);
    for (size_t i = 0;
         (flags & (GRANT_PATTERNS | DENY_OPENING)) == GRANT_PATTERNS && i < ceiling->patterns.count;
         i++) {
        const struct file_operation *start = &ceiling->patterns.all[i];

        if (path_is_within(path, start->path) &&
            matches(ceiling->rests.items[i], path + (start->path[1] ? strlen(start->path) : 0)))
            grants |= start->flags;
    }
    return flags & DENY_WRITE ? grants & ~(GRANT_WRITE | GRANT_HOME) : grants;
}

static void add_found(struct file_ceiling *ceiling, unsigned flags, const char *path)
{
    CLEANUP(freep) char *rule = text_format("%x%s", flags, path);

    if (ceiling->found.count < FOUND_MAX && !list_has(&ceiling->found, rule))
        list_add(&ceiling->found, rule);
}

/* Whether a file of git's, which the account cannot write, names one that it can after `key`. */
static bool points_to_writable(const struct file_ceiling *ceiling, const char *folder,
                               const char *name, const char *key)
{
    CLEANUP(freep) char *file = path_join(folder, name), *real = realpath(file, NULL);
    CLEANUP(freep) char *named = NULL, *target = NULL;
    char text[2 * PATH_MAX], *value;
    struct stat status;

    if (!real || stat(real, &status) < 0 || !S_ISREG(status.st_mode) ||
        (ceiling_grants(ceiling, real) & GRANT_WRITE) ||
        process_read(AT_FDCWD, real, text, sizeof(text)) <= 0 || !(value = strstr(text, key)))
        return false;
    value += strlen(key);
    value[strcspn(value, "\r\n")] = '\0';
    named = *value == '/' ? copy_text(value) : path_join(folder, value);
    return (target = realpath(named, NULL)) && (ceiling_grants(ceiling, target) & GRANT_WRITE);
}

static bool is_linked_repository(const struct file_ceiling *ceiling, const char *folder)
{
    CLEANUP(freep)
    char *objects = path_join(folder, "objects"), *all = path_join(folder, "worktrees");
    bool is_repository = faccessat(AT_FDCWD, objects, F_OK, AT_EACCESS) == 0;
    CLEANUP(closedirp) DIR *worktrees = is_repository ? opendir(all) : NULL;

    for (const struct dirent *entry; worktrees && (entry = readdir(worktrees));) {
        CLEANUP(freep) char *one = path_join(all, entry->d_name);

        if (points_to_writable(ceiling, one, "gitdir", ""))
            return true;
    }
    return is_repository && points_to_writable(ceiling, folder, "config", "worktree = ");
}

static void find_linked_matches(struct file_ceiling *ceiling, const char *rule, const char *rest)
{
    CLEANUP(freep) char *pattern = text_format("%s%s", path_of(rule)[1] ? path_of(rule) : "", rest);
    glob_t matched = {0};

    glob(pattern, GLOB_NOSORT, NULL, &matched);
    for (size_t i = 0; i < matched.gl_pathc; i++) {
        CLEANUP(freep) char *real = realpath(matched.gl_pathv[i], NULL);

        if (real && !streq(real, matched.gl_pathv[i]))
            add_found(ceiling, flags_of(rule) & ~GRANT_LIFTS, matched.gl_pathv[i]);
    }
    globfree(&matched);
}

void ceiling_widen(struct file_ceiling *ceiling, const char *path)
{
    CLEANUP(freep) char *folder = copy_text(path);
    size_t count = ceiling->found.count;

    for (; *folder; *strrchr(folder, '/') = '\0')
        if (is_linked_repository(ceiling, folder))
            add_found(ceiling, GRANT_READ | GRANT_WRITE, folder);
    RULES_EACH(rule, rest, ceiling)
    if (*rest && !strstr(rest, "**") && count == ceiling->found.count)
        find_linked_matches(ceiling, rule, rest);
    if (ceiling->found.count > count)
        ceiling_build(ceiling);
}

void ceiling_clear(struct file_ceiling *ceiling)
{
    forget_table(ceiling);
    list_clear(&ceiling->found);
    ceiling->built_at = 0;
}
