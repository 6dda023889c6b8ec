#include "agent/cli/task/git_refs.h"

#include "agent/cli/folder.h"
#include "agent/cli/task/git_files.h"
#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"

#define BRANCHES "refs/heads/"
#define LOGGED_REFS_MAX 20
#define COMMITS_MAX "50"
#define SHA1_LENGTH 40
#define SHA256_LENGTH 64

void git_refs_list_folders(const struct changes *changes, struct list *folders)
{
    CHANGES_EACH (change, changes) {
        CLEANUP(freep) char *folder = change->is_dropped ? NULL : git_folder_of(change->path);

        if (folder && !streq(folder, change->path) && !list_has(folders, folder))
            list_add(folders, folder);
    }
}

/* Takes "ID", or "ID NAME" if the name is NULL. Anything else is no ref. */
static void add_ref(json_t *refs, const char *name, const char *line)
{
    size_t length = strspn(line, "0123456789abcdef");

    if (length != SHA1_LENGTH && length != SHA256_LENGTH)
        return;
    if (!name && line[length] == ' ')
        name = line + length + 1;
    if (name && starts_with(name, "refs/") && !name[strcspn(name, " \n\t:*")])
        json_object_set_new_nocheck(refs, name, json_stringn(line, length));
}

static json_t *read_list(char *text)
{
    json_t *refs = json_object();

    for (char *line; (line = strsep(&text, "\n"));)
        add_ref(refs, NULL, line);
    return refs;
}

static void take_packed(const struct git_refs *refs, const struct change *change)
{
    CLEANUP(content_done) struct content old = {0}, new = {0};
    json_auto_t *before = NULL, *after = NULL;
    const char *name;
    json_t *id;

    if (changes_read(refs->changes, change, false, &old) < 0 ||
        changes_read(refs->changes, change, true, &new) < 0)
        return;
    before = read_list(old.bytes);
    after = read_list(new.bytes);
    json_object_foreach (before, name, id)
        if (!json_object_get(after, name))
            json_object_set_new_nocheck(refs->new, name, json_string(""));
    json_object_foreach (after, name, id)
        if (!json_equal(id, json_object_get(before, name)))
            json_object_set_nocheck(refs->new, name, id);
}

static int link_object(const struct git_refs *refs, const struct change *change, const char *name)
{
    CLEANUP(freep) char *link = path_join(refs->scratch, name), *parent = path_parent(link);
    CLEANUP(freep) char *target = path_join("/proc/self/fd/3", change->source);

    folder_make(parent, 0700);
    unlink(link);
    return symlink(target, link) < 0 ? -errno : 0;
}

/* By their names, packed-refs comes before the refs that have files of their own. */
static int take_change(const struct git_refs *refs, const struct change *change)
{
    const char *name = change->path + strlen(refs->folder) + 1;
    enum git_file kind = git_file_of(change->path);
    CLEANUP(content_done) struct content content = {0};

    if (streq(name, "packed-refs"))
        take_packed(refs, change);
    else if (kind == GIT_REF && S_ISREG(change->new.st_mode) &&
             changes_read(refs->changes, change, true, &content) == 0)
        add_ref(refs->new, name, content.bytes);
    else if (kind == GIT_REF && S_ISREG(change->old.st_mode) && !json_object_get(refs->new, name))
        json_object_set_new_nocheck(refs->new, name, json_string(""));
    else if (S_ISREG(change->new.st_mode) &&
             ((kind == GIT_OBJECT && starts_with(name, "objects/")) || streq(name, "shallow")))
        return link_object(refs, change, name);
    return 0;
}

static int put(const struct git_refs *refs, const char *name, const char *text)
{
    CLEANUP(freep) char *path = path_join(refs->scratch, name), *parent = path_parent(path);
    CLEANUP(fclosep) FILE *file = folder_make(parent, 0700) == 0 ? fopen(path, "we") : NULL;

    return !file || fputs(text, file) < 0 || fflush(file) != 0 ? -errno : 0;
}

static int finish_scratch(const struct git_refs *refs)
{
    CLEANUP(freep) char *objects = text_format("%s/objects\n", refs->folder), *packed = NULL;
    CLEANUP(freep)
    char *shallow = path_join(refs->folder, "shallow"), *own = path_join(refs->scratch, "shallow");
    const char *config = "", *name;
    size_t size;
    FILE *out = must(open_memstream(&packed, &size));
    json_t *id;

    json_object_foreach (refs->new, name, id) {
        if (json_string_length(id) > 0)
            fprintf(out, "%s %s\n", json_string_value(id), name);
        if (json_string_length(id) == SHA256_LENGTH)
            config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
    }
    fclose(out);
    if (access(shallow, R_OK) == 0 && symlink(shallow, own) < 0 && errno != EEXIST)
        return -errno;
    return put(refs, "HEAD", "ref: refs/none\n") < 0 || put(refs, "refs/.keep", "") < 0 ||
                   put(refs, "config", config) < 0 || put(refs, "packed-refs", packed) < 0 ||
                   put(refs, "objects/info/alternates", refs->is_new ? "" : objects) < 0
               ? -EIO
               : 0;
}

int git_refs_open(struct git_refs *refs, char **error)
{
    CLEANUP(content_done) struct content output = {0};
    const char *name;
    int result = 0;
    json_t *id;
    void *next;

    refs->is_new = access(refs->folder, F_OK) < 0;
    if (!refs->is_new)
        git_run(refs->folder, GIT_WORDS("for-each-ref", "--format=%(objectname) %(refname)"), NULL,
                -1, &output);
    refs->old = read_list(output.bytes);
    refs->new = json_object();
    refs->scratch = copy_text("/tmp/paddock-task-XXXXXX");
    if (!mkdtemp(refs->scratch))
        result = -errno;
    CHANGES_EACH (change, refs->changes)
        if (result == 0 && !change->is_dropped && path_is_within(change->path, refs->folder) &&
            !streq(change->path, refs->folder))
            result = take_change(refs, change);
    json_object_foreach_safe (refs->new, next, name, id)
        if (json_equal(id, json_object_get(refs->old, name)))
            json_object_del(refs->new, name);
    if (result == 0)
        result = finish_scratch(refs);
    return result < 0 ? text_fail(error, result, "cannot write to /tmp: %m") : 0;
}

void git_refs_done(struct git_refs *refs)
{
    if (refs->scratch)
        folder_remove(refs->scratch);
    free(refs->scratch);
    json_decref(refs->old);
    json_decref(refs->new);
}

static json_t *safe_text(const char *text)
{
    CLEANUP(freep) char *safe = text && *text ? text_escape(text) : NULL;

    return safe ? json_string(safe) : json_null();
}

/* Those that no real ref reaches. */
static json_t *list_commits(const struct git_refs *refs, const char *tip)
{
    CLEANUP(content_done) struct content output = {0};
    CLEANUP(freep) char *input = NULL;
    json_t *commits = json_array(), *id;
    const char *name;
    size_t size;
    FILE *out = must(open_memstream(&input, &size));

    fprintf(out, "%s\n", tip);
    json_object_foreach (refs->old, name, id)
        fprintf(out, "^%s\n", json_string_value(id));
    fclose(out);
    git_run(refs->scratch, GIT_WORDS("log", "-n", COMMITS_MAX, "--format=%h %s", "--stdin"), input,
            refs->changes->layer, &output);
    for (char *rest = output.bytes, *line; (line = strsep(&rest, "\n")) && *line;)
        json_array_append_new(commits, safe_text(line));
    return commits;
}

json_t *git_refs_describe(const struct git_refs *refs)
{
    json_t *all = json_array(), *id;
    size_t n_logged = 0;
    const char *name;

    json_object_foreach (refs->new, name, id) {
        const char *tip = json_string_value(id);
        bool logs = *tip && !starts_with(name, "refs/remotes/") &&
                    !starts_with(name, "refs/tags/") && n_logged++ < LOGGED_REFS_MAX;

        json_array_append_new(all, json_pack("{so so so so}", "ref", safe_text(name), "old",
                                             safe_text(member_text(refs->old, name)), "new",
                                             safe_text(tip), "commits",
                                             logs ? list_commits(refs, tip) : json_array()));
    }
    return all;
}

/* Only then may the task rewrite it. */
static bool is_untouched(const struct git_refs *refs, const char *name)
{
    CLEANUP(freep)
    char *loose = path_join(refs->folder, name), *packed = path_join(refs->folder, "packed-refs");
    struct stat status;

    return (lstat(loose, &status) == 0 || lstat(packed, &status) == 0) &&
           !changes_is_newer(refs->changes, &status);
}

int git_refs_deliver(const struct git_refs *refs, bool is_trial, struct list *names, char **error)
{
    CLEANUP(content_done) struct content output = {0};
    CLEANUP(freep) char *input = NULL;
    const char *name;
    size_t size;
    FILE *out = must(open_memstream(&input, &size));
    json_t *id;

    json_object_foreach (refs->new, name, id)
        if (starts_with(name, BRANCHES) && json_string_length(id) > 0) {
            fprintf(out, "%s%s:%s\n", is_untouched(refs, name) ? "+" : "", name, name);
            list_add(names, name + strlen(BRANCHES));
        }
    fclose(out);
    if (size > 0 && refs->is_new)
        return text_fail(error, -ENOENT, "only the task has %s; apply it without --refs",
                         refs->folder);
    if (size == 0 ||
        git_run(refs->folder,
                GIT_WORDS("-c", "fetch.fsckObjects=true", "fetch", "--atomic", "--no-tags",
                          "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules",
                          "--stdin", is_trial ? "--dry-run" : "--no-dry-run", refs->scratch),
                input, refs->changes->layer, &output) == 0)
        return 0;
    return text_fail(error, -EEXIST, "no branch of %s was changed, since git says:\n%s",
                     refs->folder, output.bytes);
}
