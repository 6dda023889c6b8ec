#include "agent/cli/task/review.h"

#include "agent/cli/task/diff.h"
#include "agent/cli/task/git_files.h"
#include "agent/cli/task/git_refs.h"
#include "agent/cli/task/transaction.h"
#include "agent/lib/call.h"
#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/file.h>

#define APPLY_LOCK SANDBOX_LOCK_DIR "/paddock-task-apply"
#define PATHS_SHOWN 50

struct review {
    const struct cli_call *call;
    const char *task;
    int lock, daemon;
    struct wire_message opened; /* has no descriptor if the task is applied */
    struct changes changes;
    char *error;
};

#define REVIEW(call, task) \
    { \
        (call), (task), -1, -1, .changes.root = -1 \
    }

static void review_done(struct review *review)
{
    changes_done(&review->changes);
    wire_clear(&review->opened);
    closep(&review->daemon);
    closep(&review->lock);
    free(review->error);
}

/* git's words come in lines. */
static int fail(const struct review *review)
{
    CLEANUP(freep) char *safe = text_escape_lines(review->error ? review->error : "out of memory");

    for (size_t length = strlen(safe); length > 0 && safe[length - 1] == '\n';)
        safe[--length] = '\0';
    return cli_fail("%s", safe);
}

static int take_answer(struct review *review, int result, const struct wire_message *answer)
{
    const char *text = wire_get(answer, WIRE_TEXT);

    if (result >= 0 && answer->header.type == WIRE_DONE)
        return 0;
    review->error =
        result < 0 || !text ? call_failure(result < 0 ? result : -EBADMSG) : copy_text(text);
    return -EIO;
}

/* An account's applies take turns, so that each sees what the last one has changed. */
static int open_task(struct review *review, enum wire_type type, bool only_finishes)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(type);

    if (type == WIRE_TASK_APPLY &&
        ((review->lock = open(APPLY_LOCK, O_RDONLY | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
         flock(review->lock, LOCK_EX) < 0))
        return text_fail(&review->error, -errno, "cannot lock " APPLY_LOCK ": %m");
    wire_add(&request, WIRE_TASK_NAME, review->task);
    wire_add(&request, WIRE_TEXT, only_finishes ? "" : NULL);
    review->daemon = call_daemon(&request, &review->opened, NULL, NULL);
    return take_answer(review, review->daemon, &review->opened);
}

static int find_changes(struct review *review, const char *home)
{
    struct changes *changes = &review->changes;
    struct stat began;
    int result;

    if (review->opened.n_fds == 0)
        return 0;
    if (fstat(review->opened.fds[TASK_BEGAN_FD], &began) < 0)
        return text_fail(&review->error, -errno, "cannot tell when the task began: %m");
    changes->layer = review->opened.fds[TASK_LAYER_FD];
    changes->began = began.st_mtim;
    transaction_read_restored(review->opened.fds[TASK_NOTES_FD], &changes->restored);
    if ((result = changes_find(changes, home, &review->error)) < 0)
        return result;
    git_settle(changes);
    for (size_t i = 0; i < changes->unkept.count && i < PATHS_SHOWN; i++)
        cli_fail_escaped("a socket or pipe is left out: %s", changes->unkept.items[i]);
    return 0;
}

int review_diff(const struct cli_call *call, const char *task, const char *home)
{
    CLEANUP(review_done) struct review review = REVIEW(call, task);

    if (open_task(&review, WIRE_TASK_READ, false) < 0 || find_changes(&review, home) < 0)
        return fail(&review);
    return diff_print(call, task, &review.changes);
}

/* Root puts it on record, and drops the layer unless that has more. */
static int conclude(struct review *review, struct transaction_result what)
{
    CLEANUP(wire_clear) struct wire_message done = WIRE_MESSAGE(WIRE_DONE), answer = {0};
    int result;

    if (what.is_partial)
        transaction_close(review->opened.fds[TASK_NOTES_FD]);
    wire_add_bits(&done, WIRE_NUMBER, what.n_files);
    wire_add(&done, WIRE_TEXT, what.is_partial ? "" : NULL);
    if ((result = wire_send(review->daemon, &done)) == 0)
        result = wire_receive(review->daemon, &answer, WIRE_LENGTH_MAX);
    return take_answer(review, result, &answer);
}

/* Gives 1 if that was all of the task. */
static int finish_earlier(struct review *review, struct transaction_result *what)
{
    int notes = review->opened.fds[TASK_NOTES_FD];
    int result = review->opened.n_fds == 0 ? 1 : transaction_finish(notes, what, &review->error);

    if (result <= 0 || review->opened.n_fds == 0)
        return result;
    if (!what->is_partial)
        return conclude(review, *what) < 0 ? -EIO : 1;
    transaction_close(notes);
    return 0;
}

int review_finish(const struct cli_call *call, const char *task, const char *home)
{
    CLEANUP(review_done) struct review review = REVIEW(call, task);
    int result = open_task(&review, WIRE_TASK_APPLY, true);

    if (result < 0 || (result = finish_earlier(&review, &(struct transaction_result){0})) < 0)
        return fail(&review);
    return call->json ? cli_print_json(json_pack("{ss sb}", "name", task, "applied", result > 0))
                      : CLI_EXIT_OK;
}

/* An array of {path, reason}. */
static json_t *find_obstacles(const struct changes *changes)
{
    json_t *all = json_array();

    CHANGES_EACH (change, changes) {
        const char *reason = change->is_dropped ? NULL : transaction_objection(changes, change);

        if (!change->is_dropped && (reason || (reason = change->conflict)))
            json_array_append_new(
                all, json_pack("{so ss}", "path", member_escaped(change->path), "reason", reason));
    }
    return all;
}

static int refuse(const struct review *review, json_t *obstacles)
{
    size_t count = json_array_size(obstacles);

    for (size_t i = 0; i < count && i < PATHS_SHOWN; i++)
        cli_fail("%s: %s", json_string_value(json_object_get(json_array_get(obstacles, i), "path")),
                 json_string_value(json_object_get(json_array_get(obstacles, i), "reason")));
    if (review->call->json)
        cli_print_json(
            json_pack("{ss sb sO}", "name", review->task, "applied", false, "refused", obstacles));
    return cli_fail("nothing was changed, since %zu file%s cannot be applied", count,
                    count == 1 ? "" : "s");
}

/* A commit may point to what LFS keeps beside git's objects. */
static void keep_only_lfs(struct changes *changes)
{
    CHANGES_EACH (change, changes) {
        CLEANUP(freep) char *folder = git_folder_of(change->path);
        const char *rest = folder && access(folder, F_OK) == 0 ? change->path + strlen(folder) : "";

        change->is_dropped |= change->old.st_mode != 0 || S_ISLNK(change->new.st_mode) ||
                              !(path_is_within(rest, "/lfs/objects") || streq(rest, "/lfs"));
    }
}

static int deliver_branches(struct review *review, bool is_trial, struct list *branches)
{
    CLEANUP(list_clear) struct list folders = {0}, tried = {0};
    int result = 0;

    git_refs_list_folders(&review->changes, &folders);
    for (size_t i = 0; result == 0 && i < folders.count && (!is_trial || folders.count > 1); i++) {
        CLEANUP(git_refs_done) struct git_refs refs = {&review->changes, folders.items[i]};

        if ((result = git_refs_open(&refs, &review->error)) == 0)
            result =
                git_refs_deliver(&refs, is_trial, is_trial ? &tried : branches, &review->error);
    }
    return result;
}

static int report(const struct review *review, size_t n_files, const struct list *branches)
{
    json_auto_t *names = json_array();

    for (size_t i = 0; i < branches->count; i++) {
        CLEANUP(freep) char *name = text_escape(branches->items[i]);

        json_array_append_new(names, json_string(name));
        if (!review->call->json)
            printf("Delivered the branch %s.\n", name);
    }
    if (review->call->json)
        return cli_print_json(json_pack("{ss sb sI sO}", "name", review->task, "applied", true,
                                        "files", (json_int_t)n_files, "branches", names));
    if (!review->call->refs)
        printf("Applied the task %s: %zu file%s.\n", review->task, n_files,
               n_files == 1 ? "" : "s");
    else if (branches->count == 0)
        printf("The task %s has no branch to deliver.\n", review->task);
    return CLI_EXIT_OK;
}

int review_apply(const struct cli_call *call, const char *task, const char *home)
{
    CLEANUP(review_done) struct review review = REVIEW(call, task);
    CLEANUP(list_clear) struct list branches = {0};
    struct transaction_result what = {0};
    json_auto_t *obstacles = NULL;
    int result = open_task(&review, WIRE_TASK_APPLY, false);

    if (result < 0 || (result = finish_earlier(&review, &what)) != 0)
        return result < 0 ? fail(&review) : report(&review, what.n_files, &branches);
    if (find_changes(&review, home) < 0 ||
        (call->refs && (deliver_branches(&review, true, &branches) < 0 ||
                        deliver_branches(&review, false, &branches) < 0)))
        return fail(&review);
    if (call->refs)
        keep_only_lfs(&review.changes);
    if (json_array_size(obstacles = find_obstacles(&review.changes)) > 0)
        return refuse(&review, obstacles);
    what = (struct transaction_result){.is_partial = call->refs};
    CHANGES_EACH (change, &review.changes)
        what.n_files += !change->is_dropped && !S_ISDIR(change->old.st_mode | change->new.st_mode);
    if (transaction_run(&review.changes, review.opened.fds[TASK_NOTES_FD], task, what,
                        &review.error) < 0 ||
        conclude(&review, what) < 0)
        return fail(&review);
    return report(&review, what.n_files, &branches);
}
