/* paddock task: finds the account, and has the work done in the place that it belongs. */
#include "agent/cli/ask.h"
#include "agent/cli/task/list.h"
#include "agent/cli/task/owners.h"
#include "agent/cli/task/review.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "managed/file.h"
#include "managed/value.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/random.h>

/* Gives the exit status, and an account only with CLI_EXIT_OK. `name` is a task's, or NULL. */
static int find_account(const struct cli_call *call, const char *name, struct account **account)
{
    CLEANUP(account_freep) struct account *found = NULL;
    CLEANUP(freep) char *error = NULL;

    if (name && !task_is_name(name))
        return cli_misuse(call,
                          "a task's name has up to %d letters, digits, \"_\", \"-\" and \".\", and "
                          "starts with neither of the last two",
                          TASK_NAME_MAX);
    if (geteuid() == 0 && !call->account)
        return cli_misuse(call, "say whose task it is, with --account");
    if (account_find(call->account, geteuid(), &found, &error) < 0)
        return cli_fail_escaped("%s", error);
    if (found->entry.pw_uid == 0 || (geteuid() != 0 && found->entry.pw_uid != geteuid()))
        return cli_fail("only root, or a designated account for itself, may do this");
    *account = take_ptr(&found);
    return CLI_EXIT_OK;
}

/* Root may leave the account out if only one has a task of that name. */
static int find_owner(const struct cli_call *call, struct account **account)
{
    CLEANUP(list_clear) struct list owners = {0};
    struct cli_call named = *call;

    if (geteuid() == 0 && !call->account && task_is_name(call->operands[0]))
        owners_list(call->operands[0], &owners);
    named.account = owners.count == 1 ? owners.items[0] : call->account;
    return find_account(&named, call->operands[0], account);
}

/* As for a login, nothing of root's goes along but the terminal's type and the language. */
static int become(const struct account *account)
{
    const struct passwd *entry = &account->entry;
    CLEANUP(freep)
    char *terminal = copy_text(getenv("TERM")), *language = copy_text(getenv("LANG"));

    if (setgroups(account->n_gids, account->gids) < 0 || setgid(entry->pw_gid) < 0 ||
        setuid(entry->pw_uid) < 0 || (chdir(entry->pw_dir) < 0 && chdir("/") < 0) ||
        clearenv() != 0)
        return -errno;
    umask(022);
    setenv("HOME", entry->pw_dir, true);
    setenv("USER", entry->pw_name, true);
    setenv("LOGNAME", entry->pw_name, true);
    setenv("SHELL", entry->pw_shell, true);
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin", true);
    setenv("LANG", language ? language : "C.UTF-8", true);
    return terminal ? setenv("TERM", terminal, true) : 0;
}

/* The shell does the talking and the relaying. `words` follow its option. */
static int run_shell(const struct cli_call *call, const struct account *account, const char *option,
                     const char *first, char *const *words)
{
    CLEANUP(freep) char *folder = call->cwd ? realpath(call->cwd, NULL) : NULL;
    CLEANUP(list_clear) struct list argv = {0};

    list_add(&argv, PADDOCK_SHELL);
    list_add(&argv, option);
    list_add(&argv, first);
    for (; *words; words++)
        list_add(&argv, *words);
    if (account && geteuid() == 0 && become(account) < 0)
        cli_fail("cannot become %s: %s", account->entry.pw_name, strerror(errno));
    else if (call->cwd && chdir(folder ? folder : call->cwd) < 0)
        cli_fail_escaped("cannot use %s: %s", call->cwd, strerror(errno));
    else if (execv(PADDOCK_SHELL, argv.items) < 0)
        cli_fail("cannot run " PADDOCK_SHELL ": %s", strerror(errno));
    return PADDOCK_EXIT_REFUSED;
}

static json_t *ask_task(const struct account *account, const char *name,
                        struct wire_message *request)
{
    request->header.account = account ? account->entry.pw_uid : geteuid();
    wire_add(request, WIRE_TASK_NAME, name);
    return cli_ask(request);
}

static int add_settings(const char *path, struct wire_message *request)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    CLEANUP(freep) char *text = NULL, *error = NULL;

    if (fd < 0)
        return cli_fail_escaped("cannot read %s: %s", path, strerror(errno));
    if (file_read(fd, path, &text, &error) < 0)
        return cli_fail_escaped("%s", error);
    if (strlen(text) > TASK_SETTINGS_MAX)
        return cli_fail_escaped("%s is larger than 256 KiB", path);
    wire_add(request, WIRE_TEXT, text);
    return CLI_EXIT_OK;
}

int cli_task_run(const struct cli_call *call)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(WIRE_TASK_PREPARE);
    json_auto_t *timeout = json_string(call->timeout), *answer = NULL;
    int64_t seconds = call->timeout ? value_integer(TYPE_SECONDS, timeout) : 0;
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(freep) char *name = copy_text(call->name);
    unsigned random;
    int status;

    if (call->timeout && (seconds <= 0 || seconds > INT32_MAX))
        return cli_misuse(call, "a timeout is a number with s, m, h or d");
    if (!name && getrandom(&random, sizeof(random), 0) > 0)
        name = text_format("task-%08x", random);
    /* The daemon knows an account that asks for itself, which spares a slow look-up. */
    status = geteuid() != 0 && !call->account && task_is_name(name)
                 ? CLI_EXIT_OK
                 : find_account(call, name ? name : "", &account);
    if (status != CLI_EXIT_OK)
        return status == CLI_EXIT_USAGE ? status : PADDOCK_EXIT_REFUSED;
    wire_add_bits(&request, WIRE_NUMBER, seconds);
    if (!call->settings || add_settings(call->settings, &request) == CLI_EXIT_OK)
        answer = ask_task(account, name, &request);
    if (!answer)
        return PADDOCK_EXIT_REFUSED;
    /* Standard output is the command's. */
    if (call->json)
        fprintf(stderr, "{\"name\": \"%s\"}\n", name);
    else if (!call->name)
        cli_fail("this is the task %s", name);
    return run_shell(call, account, WIRE_TASK_OPTION, name, call->operands);
}

int cli_task_list(const struct cli_call *call)
{
    CLEANUP(account_freep) struct account *account = NULL;
    int status =
        geteuid() == 0 && !call->account ? CLI_EXIT_OK : find_account(call, NULL, &account);

    return status != CLI_EXIT_OK ? status : list_tasks(call, account);
}

/* A caller that has not come through the daemon starts this same command in the account's sandbox.
 */
static int review(const struct cli_call *call,
                  int (*run)(const struct cli_call *call, const char *task, const char *home))
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(list_clear) struct list words = {0};
    CLEANUP(freep) char *home = NULL;
    int status = find_owner(call, &account);

    if (!account)
        return status;
    if (geteuid() != 0 && getenv("PADDOCK_CONFINED")) {
        home = realpath(account->entry.pw_dir, NULL);
        return run(call, call->operands[0], home ? home : account->entry.pw_dir);
    }
    list_add(&words, "task");
    list_add(&words, strchr(call->command, ' ') + 1);
    list_add(&words, call->operands[0]);
    if (call->stat || call->refs)
        list_add(&words, call->stat ? "--stat" : "--refs");
    if (call->json)
        list_add(&words, "--json");
    return run_shell(call, account, WIRE_EXEC_OPTION, PADDOCK_BIN_DIR "/paddock", words.items);
}

int cli_task_diff(const struct cli_call *call)
{
    return review(call, review_diff);
}

int cli_task_apply(const struct cli_call *call)
{
    return review(call, review_apply);
}

int cli_task_finish(const struct cli_call *call)
{
    return review(call, review_finish);
}

static int end(const struct cli_call *call, enum wire_type type, const char *done)
{
    CLEANUP(account_freep) struct account *account = NULL;
    int status = find_owner(call, &account);
    json_auto_t *report =
        account ? ask_task(account, call->operands[0], &WIRE_MESSAGE(type)) : NULL;

    if (!report)
        return status != CLI_EXIT_OK ? status : CLI_EXIT_FINDING;
    if (call->json)
        return cli_print_json(json_incref(report));
    printf("%s the task %s.\n", done, call->operands[0]);
    return CLI_EXIT_OK;
}

int cli_task_stop(const struct cli_call *call)
{
    return end(call, WIRE_TASK_STOP, "Stopped");
}

int cli_task_discard(const struct cli_call *call)
{
    return end(call, WIRE_TASK_DISCARD, "Discarded");
}
