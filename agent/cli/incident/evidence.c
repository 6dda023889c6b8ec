/* paddock evidence: saves what an investigation needs. Root makes the files, and others fill them.
 */
#include "agent/cli/ask.h"
#include "agent/cli/incident/survey.h"
#include "agent/cli/reader_user.h"
#include "agent/enrollment/enrollment.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/root/base/base.h"
#include "managed/digest.h"
#include "managed/file.h"

#include <linux/capability.h>

#define SUMS "SHA256SUMS"
#define ERRORS "errors.txt"
#define GIVEN_FD 3

struct evidence {
    struct processes processes;
    int folder, errors;
    struct list names;
    json_t *failed;
};

/* What a child does: a survey, or else it enters the folder at GIVEN_FD for a program. */
struct chore {
    const struct evidence *evidence;
    int (*survey)(const struct processes *processes);
};

static void evidence_done(struct evidence *evidence)
{
    closep(&evidence->folder);
    closep(&evidence->errors);
    list_clear(&evidence->names);
    json_decref(evidence->failed);
}

static int run_chore(void *data)
{
    const struct chore *chore = data;

    if (!reader_user_become(chore->survey ? 1U << CAP_SYS_PTRACE : 0))
        return cli_fail("cannot give up root: %s", strerror(errno));
    if (!chore->survey)
        return fchdir(GIVEN_FD) < 0 ? cli_fail("cannot enter the folder: %s", strerror(errno)) : 0;
    return chore->survey(&chore->evidence->processes) != CLI_EXIT_OK || fflush(stdout) != 0;
}

/* `how` has at most its argv. With no chore, that runs as root. `start` becomes GIVEN_FD. */
static void save(struct evidence *evidence, const char *name, struct spawn how,
                 const struct chore *chore, int start)
{
    CLEANUP(closep)
    int fd = openat(evidence->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);

    memcpy(how.fds, (int[]){SPAWN_NULL, fd, evidence->errors, start}, 4 * sizeof(int));
    how.n_fds = GIVEN_FD + 1;
    how.environment = (const char *[]){TOOL_PATH, NULL};
    how.call = chore ? run_chore : NULL;
    how.data = (void *)chore;
    if (fd < 0 || spawn_wait(spawn(&how)) != 0 || fsync(fd) < 0)
        json_array_append_new(evidence->failed, json_string(name));
    if (fd >= 0)
        list_add(&evidence->names, name);
}

/* tar stores a link as a link. These folders are mounts of the base's own, which no link can
 * replace. */
static void save_temporary_files(struct evidence *evidence, const char *name)
{
    CLEANUP(freep) char *path = text_format("/proc/%d/root", evidence->processes.init);
    CLEANUP(freep) char *runtime = text_format(SANDBOX_RUNTIME_DIR_FORMAT, evidence->processes.uid);
    CLEANUP(closep) int root = open(path, O_PATH | O_CLOEXEC);

    if (evidence->processes.init > 0)
        save(evidence, name,
             (struct spawn){SPAWN_ARGV("tar", "--create", "--file=-", "--format=posix", "--sparse",
                                       "--one-file-system", "--numeric-owner",
                                       "--warning=no-file-ignored", "tmp", "var/tmp", "dev/shm",
                                       &SANDBOX_LOCK_DIR[1], runtime + 1)},
             &(struct chore){evidence}, root);
}

/* `task` is NULL for the account's own sandbox. */
static void collect_sandbox(struct evidence *evidence, const char *task)
{
    CLEANUP(freep) char *before = task ? text_format("task-%s.", task) : copy_text("");
    CLEANUP(freep) char *processes = text_format("%sprocesses.json", before);
    CLEANUP(freep)
    char *sockets = text_format("%ssockets.json", before),
         *files = text_format("%stmp.tar", before);

    evidence->processes = processes_open(evidence->processes.uid, task);
    save(evidence, processes, (struct spawn){0}, &(struct chore){evidence, survey_processes},
         SPAWN_NULL);
    save(evidence, sockets, (struct spawn){0}, &(struct chore){evidence, survey_sockets},
         SPAWN_NULL);
    save_temporary_files(evidence, files);
}

/* What changes fastest comes first. */
static void collect(struct evidence *evidence, const char *name, const char *since)
{
    static const char self[] = PADDOCK_BIN_DIR "/paddock";
    CLEANUP(list_clear) struct list tasks = {0};

    collect_sandbox(evidence, NULL);
    cli_list_live_tasks(evidence->processes.uid, BASE_LOCK_FILE, &tasks);
    for (size_t i = 0; i < tasks.count; i++)
        collect_sandbox(evidence, tasks.items[i]);
    save(evidence, "settings.json",
         (struct spawn){SPAWN_ARGV(self, "show", "--json", "--account", name)}, NULL, SPAWN_NULL);
    save(evidence, "records.jsonl",
         (struct spawn){SPAWN_ARGV(self, "audit", "--json", "--account", name,
                                   since ? "--since" : NULL, since)},
         NULL, SPAWN_NULL);
}

static int seal(struct evidence *evidence, char digest[DIGEST_SIZE], char **error)
{
    CLEANUP(list_clear) struct list argv = {0};
    CLEANUP(freep) char *sums = NULL;
    CLEANUP(closep) int fd = -1;
    int result;

    list_add(&evidence->names, ERRORS);
    list_add(&argv, "sha256sum");
    for (size_t i = 0; i < evidence->names.count; i++)
        list_add(&argv, evidence->names.items[i]);
    save(evidence, SUMS, (struct spawn){.argv = (const char *const *)argv.items},
         &(struct chore){evidence}, evidence->folder);
    fd = openat(evidence->folder, SUMS, O_RDONLY | O_CLOEXEC);
    if ((result = file_read(fd, SUMS, &sums, error)) < 0)
        return result;
    digest_text(sums, digest);
    return 0;
}

/* Whoever owns a folder or a link on the way could send the evidence elsewhere, or swap it. */
static int make_folder(const char *path, uid_t account, char **error)
{
    CLEANUP(freep) char *way = copy_text(path);
    struct stat status;
    int fd;

    for (char *slash; (slash = strrchr(way, '/')) && slash > way;) {
        *slash = '\0';
        if (lstat(way, &status) == 0 && status.st_uid == account)
            return text_fail(error, -EPERM, "%s is the account's; name a folder under root's", way);
    }
    if (mkdir(path, 0700) < 0)
        return text_fail(error, -errno, "cannot make %s: %m; name a new folder", path);
    fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fstat(fd, &status) == 0 && status.st_uid == 0)
        return fd;
    closep(&fd);
    return text_fail(error, -EPERM, "%s is not root's; name a folder on a local disk", path);
}

static int report(const struct cli_call *call, const struct evidence *evidence, const char *name,
                  const char *path, const char *digest)
{
    CLEANUP(freep) char *person = cli_person(), *shown = text_escape(path);
    const json_t *failed;
    size_t i;

    if (audit_record(AUDIT_EVIDENCE,
                     AUDIT_FIELDS({"ACCOUNT", name}, {"LOGIN_USER", person}, {"PATH", path},
                                  {"DIGEST", digest}),
                     "%s saved evidence about %s", person, name) < 0)
        cli_fail("warning: the digest could not be written to the audit record");
    if (!account_is_frozen(evidence->processes.uid))
        cli_fail("warning: %s is not frozen, so what was saved may have been changing", name);
    json_array_foreach (evidence->failed, i, failed)
        cli_fail("%s may be incomplete; " ERRORS " says why", json_string_value(failed));
    if (call->json)
        cli_print_json(json_pack("{ss ss ss sO}", "account", name, "folder", shown, "digest",
                                 digest, "incomplete", evidence->failed));
    else
        printf("Saved in %s. The SHA-256 of its " SUMS " is %s.\n", shown, digest);
    return json_array_size(evidence->failed) > 0 ? CLI_EXIT_FINDING : CLI_EXIT_OK;
}

int cli_evidence(const struct cli_call *call)
{
    CLEANUP(account_freep) struct account *account = processes_find_account(call);
    CLEANUP(evidence_done)
    struct evidence evidence = {.folder = -1, .errors = -1, .failed = json_array()};
    CLEANUP(freep) char *here = getcwd(NULL, 0), *path = NULL, *error = NULL;
    const struct passwd *reader = getpwnam(PADDOCK_EGRESS_USER);
    char digest[DIGEST_SIZE];

    if (!account)
        return CLI_EXIT_FINDING;
    if (!reader || (!here && *call->operands[1] != '/'))
        return cli_fail(reader ? "name the folder from /"
                               : "there is no user " PADDOCK_EGRESS_USER "; run \"paddock setup\"");
    path = *call->operands[1] == '/' ? copy_text(call->operands[1])
                                     : path_join(here, call->operands[1]);
    evidence.processes = processes_open(account->entry.pw_uid, NULL);
    if ((evidence.folder = make_folder(path, account->entry.pw_uid, &error)) < 0)
        return cli_fail_escaped("%s", error);
    evidence.errors =
        openat(evidence.folder, ERRORS, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    collect(&evidence, account->entry.pw_name, call->since);
    if (seal(&evidence, digest, &error) < 0)
        return cli_fail_escaped("the evidence has no checksums: %s", error);
    return report(call, &evidence, account->entry.pw_name, path, digest);
}
