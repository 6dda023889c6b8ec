#include "agent/cli/task/git_files.h"

#include "agent/cli/task/tool.h"
#include "agent/lib/path.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"

#include <fnmatch.h>

#define HEX "[0-9a-f]"

/* Those that begin with a star also count for submodules and worktrees. */
static const struct {
    const char *pattern;
    enum git_file kind;
} kinds[] = {
    {"*/objects/" HEX HEX "/" HEX HEX HEX HEX HEX HEX "*", GIT_OBJECT},
    {"*/objects/pack/pack-" HEX "*", GIT_OBJECT},
    {"/lfs/objects/*", GIT_OBJECT},
    {"/refs/*", GIT_REF},
    {"/packed-refs", GIT_REF},
    {"/logs/*", GIT_LOG},
    {"/worktrees/*/logs/HEAD", GIT_LOG},
    {"*/index", GIT_INDEX},
    {"*/FETCH_HEAD", GIT_SCRATCH},
    {"*/ORIG_HEAD", GIT_SCRATCH},
    {"*/AUTO_MERGE", GIT_SCRATCH},
    {"*/COMMIT_EDITMSG", GIT_SCRATCH},
    {"*/hooks/*.sample", GIT_SCRATCH},
    {"/description", GIT_SCRATCH},
    {"/info/refs", GIT_SCRATCH},
    {"/objects/info/packs", GIT_SCRATCH},
    {"/objects/info/commit-graph", GIT_SCRATCH},
};

char *git_folder_of(const char *path)
{
    for (const char *at = path; (at = strstr(at, "/.git")); at++)
        if (strchr("/", at[strlen("/.git")]))
            return must(strndup(path, at + strlen("/.git") - path));
    return NULL;
}

/* A submodule can have any name, so nothing that could be its hook or its settings is summed up. */
enum git_file git_file_of(const char *path)
{
    CLEANUP(freep) char *folder = git_folder_of(path);
    const char *rest = folder ? path + strlen(folder) : NULL;
    bool may_hide = rest && !streq(basename(path), "config") && !strstr(rest, "/hooks/");

    for (size_t i = 0; rest && i < COUNT(kinds); i++)
        if ((may_hide || *kinds[i].pattern == '/' || kinds[i].kind == GIT_SCRATCH) &&
            fnmatch(kinds[i].pattern, rest, 0) == 0)
            return kinds[i].kind;
    return rest ? GIT_OTHER : GIT_NONE;
}

/* With the folder named, git does not ask who owns it. */
int git_run(const char *folder, const char *const *words, const char *input, int layer,
            struct content *output)
{
    static const char *const first[] = {
        "git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "--git-dir"};
    CLEANUP(list_clear) struct list argv = {0};

    for (size_t i = 0; i < COUNT(first); i++)
        list_add(&argv, first[i]);
    list_add(&argv, folder);
    for (; *words; words++)
        list_add(&argv, *words);
    return tool_run((const char *const *)argv.items, input, layer, -1, output);
}

/* The files that change when HEAD moves: itself, its log, and its branch. */
static void list_head_files(const struct changes *changes, const char *folder, struct list *paths)
{
    CLEANUP(content_done) struct content head = {0};

    list_take(paths, path_join(folder, "HEAD"));
    list_take(paths, path_join(folder, "logs/HEAD"));
    if (content_read(changes->root, paths->items[0], &head) == 0 &&
        starts_with(head.bytes, "ref: "))
        list_take(paths,
                  text_format("%s/%.*s", folder, (int)strcspn(head.bytes + strlen("ref: "), "\n"),
                              head.bytes + strlen("ref: ")));
}

/* Even `git status` writes the index. The side that has moved HEAD, or has staged files, keeps it.
 */
static void settle_index(const struct changes *changes, struct change *index)
{
    CLEANUP(freep) char *folder = path_parent(index->path);
    CLEANUP(content_done) struct content output = {0};
    CLEANUP(list_clear) struct list heads = {0};
    bool moved_inside = false, moved_outside = false;
    struct stat status;

    list_head_files(changes, folder, &heads);
    CHANGES_EACH (change, changes)
        moved_inside |= list_has(&heads, change->path);
    for (size_t i = 0; i < heads.count; i++)
        moved_outside |= lstat(heads.items[i], &status) == 0 && changes_is_newer(changes, &status);
    if (!moved_outside && git_run(folder, GIT_WORDS("diff-index", "--cached", "--quiet", "HEAD"),
                                  NULL, -1, &output) == 0)
        index->conflict = NULL;
    else
        index->is_dropped = !moved_inside;
}

/* Paddock writes its own lines there on both sides, so the task's other lines are added to the real
 * ones. */
static void settle_excludes(const struct changes *changes, struct change *change)
{
    CLEANUP(content_done) struct content old = {0}, new = {0};
    CLEANUP(freep) char *known = NULL;
    char *start, *end, *rest = NULL;
    size_t size;
    FILE *out;

    if (changes_read(changes, change, false, &old) < 0 ||
        changes_read(changes, change, true, &new) < 0)
        return;
    if ((start = strstr(new.bytes, EXCLUDE_START)) && (end = strstr(start, EXCLUDE_END)))
        memset(start, '\n', end + strlen(EXCLUDE_END) - start);
    else if (change->old.st_mode == 0)
        return;
    known = text_format("\n%s\n", old.bytes);
    out = must(open_memstream(&change->text, &size));
    fputs(old.bytes, out);
    change->is_dropped = true;
    for (char *line = strtok_r(new.bytes, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        CLEANUP(freep) char *whole = text_format("\n%s\n", line);
        bool needs_break = change->is_dropped && old.size > 0 && old.bytes[old.size - 1] != '\n';

        if (!strstr(known, whole)) {
            fputs(whole + !needs_break, out);
            change->is_dropped = false;
        }
    }
    fclose(out);
    change->conflict = NULL;
}

void git_settle(struct changes *changes)
{
    CHANGES_EACH (change, changes) {
        enum git_file kind = git_file_of(change->path);

        if (!S_ISREG(change->new.st_mode) || S_ISLNK(change->old.st_mode))
            continue;
        if ((kind == GIT_OBJECT && change->old.st_mode != 0) ||
            (kind == GIT_SCRATCH && change->conflict))
            change->is_dropped = true;
        else if (kind == GIT_OBJECT)
            change->conflict = NULL;
        else if (kind == GIT_INDEX && change->conflict)
            settle_index(changes, change);
        else if (kind == GIT_OTHER && fnmatch("*/.git/info/exclude", change->path, 0) == 0)
            settle_excludes(changes, change);
    }
}
