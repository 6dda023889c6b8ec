#include "agent/cli/task/diff.h"

#include "agent/cli/ask.h"
#include "agent/cli/task/git_files.h"
#include "agent/cli/task/git_refs.h"
#include "agent/cli/task/patch.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"

#include <sys/param.h>

#define LIKE_FILES_MAX 8 /* of one size, against which a new file is held */
#define REFS_SHOWN 40

struct report {
    const struct changes *changes;
    const struct change **partners; /* for each change, the other half of its rename, or NULL */
    json_t *files, *repositories;
};

static void report_done(struct report *report)
{
    free((void *)report->partners);
    json_decref(report->files);
    json_decref(report->repositories);
}

static bool is_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) || S_ISLNK(status->st_mode);
}

static bool is_in_patch(const struct change *change)
{
    return !change->is_dropped && git_file_of(change->path) == GIT_NONE &&
           (is_file(&change->old) || is_file(&change->new));
}

/* A moved file mostly keeps its name or its time, so those are tried first. */
static char *likeness(const char *path, const struct stat *status, int round)
{
    return round == 0   ? text_format("%jd/%s", (intmax_t)status->st_size, basename(path))
           : round == 1 ? text_format("%jd/%jd.%ld", (intmax_t)status->st_size,
                                      (intmax_t)status->st_mtime, status->st_mtim.tv_nsec)
                        : text_format("%jd", (intmax_t)status->st_size);
}

static void find_renames(const struct report *report, int round)
{
    const struct changes *changes = report->changes;
    json_auto_t *removed = json_object();

    CHANGES_EACH (change, changes) {
        CLEANUP(freep) char *key = likeness(change->path, &change->old, round);

        if (!is_in_patch(change) || change->new.st_mode || change->old.st_size == 0 ||
            report->partners[change - changes->all])
            continue;
        if (!json_object_get(removed, key))
            json_object_set_new_nocheck(removed, key, json_array());
        json_array_append_new(json_object_get(removed, key), json_integer(change - changes->all));
    }
    CHANGES_EACH (change, changes) {
        CLEANUP(freep) char *key = likeness(change->path, &change->new, round);
        json_t *like = json_object_get(removed, key);

        if (!is_in_patch(change) || change->old.st_mode || report->partners[change - changes->all])
            continue;
        for (size_t i = 0; i < MIN(json_array_size(like), LIKE_FILES_MAX); i++) {
            const struct change *from = &changes->all[json_integer_value(json_array_get(like, i))];

            if (changes_are_equal(changes, from, change)) {
                report->partners[from - changes->all] = change;
                report->partners[change - changes->all] = from;
                json_array_remove(like, i);
                break;
            }
        }
    }
}

/* Whether a change comes next, or has come just before, that lies in this folder. */
static bool has_content(const struct changes *changes, const struct change *folder)
{
    const struct change *other = folder->new.st_mode ? folder + 1 : folder - 1;

    return !(folder->old.st_mode && folder->new.st_mode) && other >= changes->all &&
           other < changes->all + changes->count && path_is_within(other->path, folder->path);
}

static json_t *name_or_null(const struct changes *changes, const struct change *change)
{
    CLEANUP(freep) char *name = change ? patch_name(changes, change->path) : NULL;

    return name ? json_string(name) : json_null();
}

static json_t *mode_or_null(mode_t mode)
{
    return mode ? json_sprintf("%03o", mode & (S_ISDIR(mode) ? 03777 : 0777)) : json_null();
}

static void describe_files(const struct report *report)
{
    const struct changes *changes = report->changes;

    CHANGES_EACH (change, changes) {
        const struct change *from = report->partners[change - changes->all];
        mode_t mode = change->new.st_mode ? change->new.st_mode : change->old.st_mode;
        enum git_file kind = git_file_of(change->path);

        if (change->is_dropped || (from && !change->new.st_mode) ||
            (!change->conflict && (S_ISDIR(mode) ? kind != GIT_NONE || has_content(changes, change)
                                                 : kind != GIT_NONE && kind != GIT_OTHER)))
            continue;
        json_array_append_new(
            report->files,
            json_pack("{so ss ss so so so ss?}", "path", name_or_null(changes, change), "change",
                      from                   ? "renamed"
                      : !change->new.st_mode ? "deleted"
                      : change->old.st_mode  ? "modified"
                                             : "added",
                      "kind",
                      S_ISDIR(mode)   ? "folder"
                      : S_ISLNK(mode) ? "link"
                                      : "file",
                      "from", name_or_null(changes, from), "oldMode",
                      mode_or_null((from ? from : change)->old.st_mode), "mode",
                      mode_or_null(change->new.st_mode), "conflict",
                      from && from->conflict ? from->conflict : change->conflict));
    }
}

static int describe_repositories(const struct report *report, char **error)
{
    CLEANUP(list_clear) struct list folders = {0};

    git_refs_list_folders(report->changes, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        CLEANUP(git_refs_done) struct git_refs refs = {report->changes, folders.items[i]};
        CLEANUP(freep) char *name = patch_name(report->changes, folders.items[i]);
        int result = git_refs_open(&refs, error);

        if (result < 0)
            return result;
        if (json_object_size(refs.new) > 0)
            json_array_append_new(report->repositories, json_pack("{ss so}", "path", name, "refs",
                                                                  git_refs_describe(&refs)));
    }
    return 0;
}

static void write_repository(FILE *out, const char *before, const json_t *repository)
{
    const json_t *refs = json_object_get(repository, "refs"), *ref, *commit;
    size_t i, j;

    fprintf(out, "%sIn %s:\n", before, cli_text(repository, "path"));
    json_array_foreach (refs, i, ref) {
        const char *old = cli_text(ref, "old"), *new = cli_text(ref, "new");

        if (i >= REFS_SHOWN && !starts_with(cli_text(ref, "ref"), "refs/heads/"))
            continue;
        fprintf(out, "%s  %.10s -> %.10s %s\n", before, *old ? old : "(new)",
                *new ? new : "(deleted)", cli_text(ref, "ref"));
        json_array_foreach (json_object_get(ref, "commits"), j, commit)
            fprintf(out, "%s    %s\n", before, json_string_value(commit));
    }
    if (json_array_size(refs) > REFS_SHOWN)
        fprintf(out, "%s  %zu refs in all; --json lists them\n", before, json_array_size(refs));
}

/* Whether the patch itself says all that there is to say. It knows one bit of a mode, and no
 * folder. */
static bool is_plain(const json_t *file)
{
    unsigned long old = strtoul(cli_text(file, "oldMode"), NULL, 8),
                  new = strtoul(cli_text(file, "mode"), NULL, 8);

    if (streq(cli_text(file, "kind"), "folder") || *cli_text(file, "conflict"))
        return false;
    return !*cli_text(file, "mode") || streq(cli_text(file, "kind"), "link") || old == new ||
           ((old == 0 || old == 0644 || old == 0755) && (new == 0644 || new == 0755));
}

static void write_file(FILE *out, const char *before, const json_t *file)
{
    const char *old = cli_text(file, "oldMode"), *new = cli_text(file, "mode"),
               *from = cli_text(file, "from");
    bool shows_mode = *new && !streq(old, new) && (*old || !is_plain(file));

    fprintf(out, "%s%-8s %-6s %-4s %s%s%s%s\n", before, cli_text(file, "change"),
            cli_text(file, "kind"), shows_mode ? new : "",
            *cli_text(file, "conflict") ? "CONFLICT " : "", from, *from ? " -> " : "",
            cli_text(file, "path"));
}

static void write_summary(FILE *out, const struct report *report, bool is_whole)
{
    CLEANUP(freep) char *base = text_escape(report->changes->base);
    const char *before = is_whole ? "" : "# ";
    const json_t *item;
    size_t i;

    fprintf(out, "%sPaths are relative to %s\n", before, base);
    json_array_foreach (report->files, i, item)
        if (is_whole || !is_plain(item))
            write_file(out, before, item);
    json_array_foreach (report->repositories, i, item)
        write_repository(out, before, item);
}

static int write_patch(FILE *out, const struct report *report, char **error)
{
    const struct changes *changes = report->changes;

    write_summary(out, report, false);
    for (int is_git = 1; is_git >= 0; is_git--)
        CHANGES_EACH (change, changes) {
            const struct change *from = report->partners[change - changes->all];
            int result = 0;

            if (is_git && !change->is_dropped && git_file_of(change->path) == GIT_OTHER &&
                (is_file(&change->old) || is_file(&change->new)))
                result = patch_write_comment(out, changes, change);
            else if (!is_git && from && change->new.st_mode)
                patch_write_rename(out, changes, from, change);
            else if (!is_git && !from && is_in_patch(change))
                result = patch_write(out, changes, change);
            if (result < 0)
                return text_fail(error, result, "cannot show %s: %s", change->path,
                                 result == -EFBIG ? "it is larger than 256 MiB; use --stat"
                                                  : strerror(-result));
        }
    return 0;
}

static int print_json(const struct cli_call *call, const char *task, const struct report *report,
                      char **error)
{
    CLEANUP(freep)
    char *patch = NULL, *base = report->changes->base ? text_escape(report->changes->base) : NULL;
    size_t size;
    FILE *out = must(open_memstream(&patch, &size));
    int result = base && !call->stat ? write_patch(out, report, error) : 0;

    fclose(out);
    if (result == 0 &&
        cli_print_json(json_pack("{ss ss? sO sO ss*}", "name", task, "base", base, "files",
                                 report->files, "repositories", report->repositories, "patch",
                                 call->stat ? NULL : patch)) != CLI_EXIT_OK)
        return text_fail(error, -EIO, "cannot write the report");
    return result;
}

int diff_print(const struct cli_call *call, const char *task, const struct changes *changes)
{
    CLEANUP(report_done)
    struct report report = {changes, allocate(changes->count, sizeof(void *)), json_array(),
                            json_array()};
    CLEANUP(freep) char *error = NULL;
    int result;

    for (int round = 0; round < 3; round++)
        find_renames(&report, round);
    describe_files(&report);
    result = describe_repositories(&report, &error);
    if (result == 0 && call->json)
        result = print_json(call, task, &report, &error);
    else if (result == 0 &&
             json_array_size(report.files) + json_array_size(report.repositories) == 0)
        fprintf(stderr, "The task %s has changed nothing.\n", task);
    else if (result == 0 && call->stat)
        write_summary(stdout, &report, true);
    else if (result == 0)
        result = write_patch(stdout, &report, &error);
    return result < 0 ? cli_fail_escaped("%s", error) : CLI_EXIT_OK;
}
