#include "agent/cli/task/list.h"

#include "agent/cli/ask.h"
#include "agent/cli/reader_user.h"
#include "agent/cli/task/owners.h"
#include "agent/lib/call.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/spawn.h"
#include "agent/lib/task_protocol.h"

#include <signal.h>
#include <sys/stat.h>

#define LAYER_FD 3

static int enter_layer(void *unused)
{
    return (geteuid() == 0 && !reader_user_become(0)) || fchdir(LAYER_FD) < 0;
}

/* du has the total also if it could not read some folder. */
static json_t *measure(int layer)
{
    CLEANUP(closep) int far = -1, near = spawn_channel(&far);
    char said[32] = "";

    signal(SIGCHLD, SIG_DFL);
    spawn_wait(
        spawn(&(struct spawn){SPAWN_ARGV("du", "-sB1", "."),
                              SPAWN_FDS(SPAWN_NULL, far, SPAWN_NULL, layer), .call = enter_layer}));
    closep(&far);
    return read(near, said, sizeof(said) - 1) > 0 ? json_integer(strtoll(said, NULL, 10))
                                                  : json_null();
}

static json_t *ask_names(const struct account *account)
{
    struct wire_message request = WIRE_MESSAGE(WIRE_TASKS);

    request.header.account = account->entry.pw_uid;
    return cli_ask(&request);
}

static bool was_discarded(const struct account *account, const char *name)
{
    json_auto_t *names = ask_names(account);

    for (size_t i = 0; i < json_array_size(names); i++)
        if (streq(json_string_value(json_array_get(names, i)), name))
            return false;
    return names != NULL;
}

/* These three give whether every task has answered. */
static bool add_task(json_t *all, const struct account *account, const char *name)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(WIRE_TASK_READ), answer = {0};
    CLEANUP(closep) int daemon = -1;
    struct stat began;
    bool has_work;

    request.header.account = account->entry.pw_uid;
    wire_add(&request, WIRE_TASK_NAME, name);
    daemon = call_daemon(&request, &answer, NULL, NULL);
    if (daemon < 0 || answer.header.type != WIRE_DONE) {
        if (was_discarded(account, name))
            return true;
        cli_fail("%s: %s", name,
                 daemon < 0 || !wire_get(&answer, WIRE_TEXT) ? "no answer"
                                                             : wire_get(&answer, WIRE_TEXT));
        return false;
    }
    has_work = answer.n_fds > 0 && fstat(answer.fds[TASK_BEGAN_FD], &began) == 0;
    json_array_append_new(
        all, json_pack("{ss ss ss? so so}", "account", account->entry.pw_name, "name", name,
                       "state", wire_get(&answer, WIRE_TEXT), "size",
                       has_work ? measure(answer.fds[TASK_LAYER_FD]) : json_integer(0), "began",
                       has_work ? json_integer(began.st_mtime) : json_null()));
    return true;
}

static bool add_account(json_t *all, const struct account *account)
{
    json_auto_t *names = ask_names(account);
    bool is_whole = true;

    for (size_t i = 0; i < json_array_size(names); i++)
        is_whole &= add_task(all, account, json_string_value(json_array_get(names, i)));
    return names && is_whole;
}

static bool add_all_accounts(json_t *all)
{
    CLEANUP(list_clear) struct list names = {0};
    bool has_worked = true;

    owners_list("", &names);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(account_freep) struct account *account = NULL;
        CLEANUP(freep) char *error = NULL;

        if (account_find(names.items[i], 0, &account, &error) < 0)
            cli_fail_escaped(PADDOCK_TASKS_DIR " has tasks of %s: %s", names.items[i], error);
        has_worked &= account && add_account(all, account);
    }
    return has_worked;
}

static void print_task(const json_t *task)
{
    double size = (double)json_integer_value(json_object_get(task, "size")) / 1024;
    json_int_t began = json_integer_value(json_object_get(task, "began"));
    char time[TIMESTAMP_TEXT_SIZE];
    const char *unit = "KMGT";

    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    printf("%-12s %-24s %-8s %5.0f%c  %s\n", cli_text(task, "account"), cli_text(task, "name"),
           cli_text(task, "state"), size, *unit,
           began ? timestamp_format((uint64_t)began * SECOND, time) : "-");
}

int list_tasks(const struct cli_call *call, const struct account *account)
{
    json_auto_t *all = json_array();
    bool is_whole = account ? add_account(all, account) : add_all_accounts(all);
    int status = is_whole ? CLI_EXIT_OK : CLI_EXIT_FINDING;

    if (!is_whole && json_array_size(all) == 0)
        return status;
    if (call->json)
        return cli_print_json(json_incref(all)) == CLI_EXIT_OK ? status : CLI_EXIT_FINDING;
    if (json_array_size(all) == 0)
        puts("There is no task.");
    else
        printf("%-12s %-24s %-8s %6s  %s\n", "ACCOUNT", "NAME", "STATE", "SIZE", "BEGAN");
    for (size_t i = 0; i < json_array_size(all); i++)
        print_task(json_array_get(all, i));
    return status;
}
