#include "agent/cli/cli.h"
#include "agent/cli/late.h"
#include "agent/cli/pager.h"

#include <getopt.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#define OPTION_ACCOUNT (1ULL << 0)
#define OPTION_AS (1ULL << 1)
#define OPTION_CWD (1ULL << 2)
#define OPTION_JSON (1ULL << 3)
#define OPTION_LAST (1ULL << 4)
#define OPTION_REMOVE (1ULL << 5)
#define OPTION_UNSANDBOXED (1ULL << 6)
#define OPTION_DIRECTORY (1ULL << 7)
#define OPTION_EVENT (1ULL << 8)
#define OPTION_FOLLOW (1ULL << 9)
#define OPTION_SINCE (1ULL << 10)
#define OPTION_UNTIL (1ULL << 11)
#define OPTION_SUMMARY (1ULL << 12)
#define OPTION_UNCONFINED (1ULL << 13)
#define OPTION_VERIFY (1ULL << 14)
#define OPTION_FOR (1ULL << 15)
#define OPTION_SETTINGS (1ULL << 16)
#define OPTION_ACCOUNTS (1ULL << 17)
#define OPTION_FORMAT (1ULL << 18)
#define OPTION_CURSOR_FILE (1ULL << 19)
#define OPTION_SESSION (1ULL << 20)
#define OPTION_TREE (1ULL << 21)
#define OPTION_DIGEST (1ULL << 22)
#define OPTION_ROOT (1ULL << 23)
#define OPTION_GROUP (1ULL << 24)
#define OPTION_HOME (1ULL << 25)
#define OPTION_REPLAY (1ULL << 26)
#define OPTION_PREVIOUS (1ULL << 27)
#define OPTION_DRY_RUN (1ULL << 28)
#define OPTION_GRANTED (1ULL << 29)
#define OPTION_REASON (1ULL << 30)
#define OPTION_NO_PAGER (1ULL << 31)
#define OPTION_NAME (1ULL << 32)
#define OPTION_TIMEOUT (1ULL << 33)
#define OPTION_STAT (1ULL << 34)
#define OPTION_REFS (1ULL << 35)
#define OPTION_TASK (1ULL << 36)

/* Each use of these adds to a list. Of any other option, the last use counts. */
#define OPTIONS_THAT_ADD_UP \
    (OPTION_ACCOUNTS | OPTION_EVENT | OPTION_SESSION | OPTION_DIGEST | OPTION_GROUP)

#define OPTIONS_OF_A_COPY (OPTION_ROOT | OPTION_GROUP | OPTION_HOME)
#define OPTIONS_OF_A_PERIOD (OPTION_SINCE | OPTION_UNTIL | OPTION_DIRECTORY)

static const struct option_row {
    uint64_t bit;
    const char *name;
    const char *value; /* its name in the help; NULL for a switch */
    size_t field;      /* in struct cli_call: a string, a list, or a bool for a switch */
    const char *help;
} options[] = {
    {OPTION_ACCOUNT, "account", "ACCOUNT", offsetof(struct cli_call, account),
     "Answer for this account, not for the caller"},
    {OPTION_ACCOUNTS, "account", "ACCOUNT", offsetof(struct cli_call, accounts),
     "Only this account; may be repeated"},
    {OPTION_AS, "as", "NAME", offsetof(struct cli_call, as),
     "Treat FILE as if it were installed under this name"},
    {OPTION_CWD, "cwd", "DIR", offsetof(struct cli_call, cwd),
     "The directory in which the command starts"},
    {OPTION_ROOT, "root", "DIR", offsetof(struct cli_call, root),
     "Use this copy of /etc/paddock; needs no root and no such account"},
    {OPTION_GROUP, "group", "GROUP", offsetof(struct cli_call, groups),
     "Take the account to be in this group; may be repeated"},
    {OPTION_HOME, "home", "DIR", offsetof(struct cli_call, home),
     "Take this to be the account's home"},
    {OPTION_REPLAY, "replay", NULL, offsetof(struct cli_call, replay),
     "Say what in the record this policy would have decided differently"},
    {OPTION_PREVIOUS, "previous", NULL, offsetof(struct cli_call, previous),
     "Go back to the policy that the last apply replaced"},
    {OPTION_DRY_RUN, "dry-run", NULL, offsetof(struct cli_call, dry_run),
     "Say what would change, and change nothing"},
    {OPTION_GRANTED, "granted", NULL, offsetof(struct cli_call, granted),
     "List the standing approvals instead"},
    {OPTION_REASON, "reason", "TEXT", offsetof(struct cli_call, reason),
     "Put this on record, such as an incident's number"},
    {OPTION_JSON, "json", NULL, offsetof(struct cli_call, json), "Report as JSON"},
    {OPTION_LAST, "last", NULL, offsetof(struct cli_call, last), "List recent network denials"},
    {OPTION_NO_PAGER, "no-pager", NULL, offsetof(struct cli_call, no_pager),
     "Do not use a pager on a terminal"},
    {OPTION_REMOVE, "remove", NULL, offsetof(struct cli_call, remove), "Take Paddock out of PAM"},
    {OPTION_SETTINGS, "settings", "FILE", offsetof(struct cli_call, settings),
     "Add the settings in this JSON file"},
    {OPTION_UNSANDBOXED, "unsandboxed", NULL, offsetof(struct cli_call, unsandboxed),
     "Ask to run outside the sandbox"},
    {OPTION_CURSOR_FILE, "cursor-file", "FILE", offsetof(struct cli_call, cursor_file),
     "Only what is new since the last call with this file"},
    {OPTION_DIGEST, "digest", "DIGEST", offsetof(struct cli_call, digests),
     "With --verify: a record must have this digest; may be repeated"},
    {OPTION_DIRECTORY, "directory", "DIR", offsetof(struct cli_call, directory),
     "Read the collected journals in this directory"},
    {OPTION_EVENT, "event", "EVENT", offsetof(struct cli_call, events),
     "Only these events, with commas between; may be repeated"},
    {OPTION_FOLLOW, "follow", NULL, offsetof(struct cli_call, follow), "Keep showing new records"},
    {OPTION_FORMAT, "format", "ocsf", offsetof(struct cli_call, format),
     "Print each record as an OCSF event"},
    {OPTION_SESSION, "session", "ID", offsetof(struct cli_call, sessions),
     "Only this session; may be repeated"},
    {OPTION_TREE, "tree", NULL, offsetof(struct cli_call, tree),
     "Show the session as a tree of programs"},
    {OPTION_SINCE, "since", "TIME", offsetof(struct cli_call, since),
     "Start at this time: a date, \"yesterday\", \"2h ago\""},
    {OPTION_UNTIL, "until", "TIME", offsetof(struct cli_call, until), "End before this time"},
    {OPTION_SUMMARY, "summary", NULL, offsetof(struct cli_call, summary),
     "Sum up per host and account, with policy drift"},
    {OPTION_UNCONFINED, "unconfined", NULL, offsetof(struct cli_call, unconfined),
     "List exclusions, strays, weakened settings and unwatched periods"},
    {OPTION_VERIFY, "verify", NULL, offsetof(struct cli_call, verify), "Find missing records"},
    {OPTION_FOR, "for", "DURATION", offsetof(struct cli_call, duration),
     "Allow the same again for this long, such as 90s, 15m or 2h"},
    {OPTION_NAME, "name", "NAME", offsetof(struct cli_call, name),
     "Run in this task, making it if need be"},
    {OPTION_TIMEOUT, "timeout", "DURATION", offsetof(struct cli_call, timeout),
     "End the task's processes after this long"},
    {OPTION_STAT, "stat", NULL, offsetof(struct cli_call, stat), "Only list what has changed"},
    {OPTION_REFS, "refs", NULL, offsetof(struct cli_call, refs),
     "Bring only git's branches and their commits"},
    {OPTION_TASK, "task", "NAME", offsetof(struct cli_call, task), "Only this task"},
};

/* As max_operands: the operands are a command line, so options end at the first of them. */
#define COMMAND_LINE INT_MAX

static const struct command_row {
    const char *name;
    int (*run)(const struct cli_call *call);
    uint64_t options;
    int min_operands;
    int max_operands;
    const char *operands;
    const char *help;
} commands[] = {
    {"setup", cli_setup, OPTION_REMOVE | OPTION_DRY_RUN | OPTION_JSON, 0, 0, "",
     "Make the group and the service users, wire PAM and verify it"},
    {"enroll", cli_enroll, OPTION_DRY_RUN | OPTION_JSON, 1, 1, "ACCOUNT",
     "Designate an existing account and make its workspace"},
    {"release", cli_release, OPTION_DRY_RUN | OPTION_JSON, 1, 1, "ACCOUNT",
     "Make a designated account an ordinary one, keeping its files"},
    {"wrap", cli_wrap, OPTION_DRY_RUN | OPTION_JSON, 1, 1, "UNIT",
     "Write the drop-in that starts a service's commands through paddock-sh"},
    {"check", cli_check,
     OPTION_AS | OPTION_JSON | OPTIONS_OF_A_COPY | OPTION_REPLAY | OPTIONS_OF_A_PERIOD |
         OPTION_ACCOUNT,
     0, 1, "[FILE]", "Test the installed policy, a copy, or a file as if it were installed"},
    {"apply", cli_apply, OPTION_PREVIOUS | OPTION_DRY_RUN | OPTION_JSON, 0, 1, "DIR",
     "Test a whole tree, and make it the policy in one step"},
    {"suggest", cli_suggest, OPTION_ACCOUNT | OPTIONS_OF_A_PERIOD | OPTIONS_OF_A_COPY | OPTION_JSON,
     0, 0, "", "Print a drop-in that would allow what was denied or learnt"},
    {"show", cli_show,
     OPTION_NO_PAGER | OPTION_ACCOUNT | OPTION_CWD | OPTIONS_OF_A_COPY | OPTION_JSON, 0, 0, "",
     "Show the effective settings and where each came from"},
    {"why", cli_why, OPTION_ACCOUNT | OPTION_CWD | OPTION_LAST | OPTIONS_OF_A_COPY | OPTION_JSON, 0,
     3, "read PATH | write PATH | connect HOST:PORT | request METHOD URL | push URL REF",
     "Give the verdict and the rule behind it"},
    {"doctor", cli_doctor_late, OPTION_ACCOUNT | OPTION_JSON, 0, 0, "",
     "Check the host and run probes; each finding comes with its fix"},
    {"status", cli_status, OPTION_JSON, 0, 0, "", "List live sandboxes and their processes"},
    {"stop", cli_stop, OPTION_JSON, 1, 1, "ACCOUNT", "End an account's sandbox and all in it"},
    {"freeze", cli_freeze, OPTION_REASON | OPTION_JSON, 1, 1, "ACCOUNT",
     "Pause an account's processes, cut its connections and refuse it"},
    {"evidence", cli_evidence, OPTION_SINCE | OPTION_JSON, 2, 2, "ACCOUNT DIR",
     "Save an account's processes, temporary files, settings and records"},
    {"thaw", cli_thaw, OPTION_REASON | OPTION_JSON, 1, 1, "ACCOUNT", "Let a frozen account go on"},
    {"metrics", cli_metrics, OPTION_SINCE | OPTION_JSON, 0, 1, "[FILE]",
     "Print the host's state for Prometheus, or replace FILE with it"},
    {"audit", cli_audit,
     OPTION_ACCOUNTS | OPTION_JSON | OPTION_DIRECTORY | OPTION_EVENT | OPTION_FOLLOW |
         OPTION_SINCE | OPTION_UNTIL | OPTION_SUMMARY | OPTION_UNCONFINED | OPTION_VERIFY |
         OPTION_FORMAT | OPTION_CURSOR_FILE | OPTION_SESSION | OPTION_TREE | OPTION_DIGEST |
         OPTION_NO_PAGER | OPTION_TASK,
     0, 0, "", "Read the audit records"},
    {"approvals", cli_approvals, OPTION_GRANTED | OPTION_JSON, 0, 0, "",
     "List the requests that wait for approval"},
    {"approve", cli_approve, OPTION_FOR | OPTION_JSON, 1, 1, "ID",
     "Allow a request: a host for an hour, anything else once"},
    {"deny", cli_deny, OPTION_JSON, 1, 1, "ID", "Refuse a request"},
    {"revoke", cli_revoke, OPTION_JSON, 1, 1, "ID", "End a standing approval"},
    {"exec", cli_exec, OPTION_UNSANDBOXED, 1, COMMAND_LINE, "-- COMMAND...",
     "Run a program through the daemon, as a designated account"},
    {"run", cli_run_late, OPTION_CWD | OPTION_SETTINGS, 1, COMMAND_LINE, "-- COMMAND...",
     "Run one program in a sandbox, with no daemon and no root"},
    {"task run", cli_task_run,
     OPTION_ACCOUNT | OPTION_NAME | OPTION_TIMEOUT | OPTION_SETTINGS | OPTION_CWD | OPTION_JSON, 1,
     COMMAND_LINE, "-- COMMAND...",
     "Run a program in a sandbox of its own, whose changes wait for apply"},
    {"task list", cli_task_list, OPTION_ACCOUNT | OPTION_JSON, 0, 0, "",
     "List the tasks, with their state and size"},
    {"task diff", cli_task_diff, OPTION_ACCOUNT | OPTION_STAT | OPTION_JSON, 1, 1, "NAME",
     "Show a task's changes as a patch"},
    {"task apply", cli_task_apply, OPTION_ACCOUNT | OPTION_REFS | OPTION_CWD | OPTION_JSON, 1, 1,
     "NAME", "Move a task's changes into the real folders: all or none"},
    {"task finish", cli_task_finish, OPTION_ACCOUNT | OPTION_JSON, 1, 1, "NAME",
     "Complete or undo an apply that was cut off"},
    {"task stop", cli_task_stop, OPTION_ACCOUNT | OPTION_JSON, 1, 1, "NAME",
     "End a task's processes, and keep its changes"},
    {"task discard", cli_task_discard, OPTION_ACCOUNT | OPTION_JSON, 1, 1, "NAME",
     "End a task, and drop its changes"},
    {NULL},
};

static int print_help(void)
{
    puts("Usage: paddock COMMAND [OPTION]... [OPERAND]...\n\n"
         "Keeps every command of an AI agent's account in a sandbox.\n\nCommands:");
    for (const struct command_row *command = commands; command->name; command++)
        printf("  %-12s %s\n", command->name, command->help);
    puts("\nOptions:\n"
         "  --help       Show this text; after a command, that command's options\n"
         "  --version    Show the version\n\n"
         "Exit status: 0 for success, 1 for a finding or a failure, 2 for a wrong call.");
    return CLI_EXIT_OK;
}

static int print_command_help(const struct command_row *command)
{
    printf("Usage: paddock %s [OPTION]...%s%s\n\n%s.\n\nOptions:\n", command->name,
           *command->operands ? " " : "", command->operands, command->help);
    for (const struct option_row *option = options; option < options + COUNT(options); option++) {
        char form[32];

        if (!(command->options & option->bit))
            continue;
        snprintf(form, sizeof(form), "%s %s", option->name, option->value ? option->value : "");
        printf("  --%-16s %s\n", form, option->help);
    }
    printf("  --%-16s %s\n", "help", "Show this text");
    return CLI_EXIT_OK;
}

static void store_option(const struct option_row *option, const char *value, struct cli_call *call)
{
    void *field = (char *)call + option->field;

    if (option->bit & OPTIONS_THAT_ADD_UP)
        list_add(field, value);
    else if (option->value)
        *(const char **)field = value;
    else
        *(bool *)field = true;
}

static void call_done(struct cli_call *call)
{
    list_clear(&call->accounts);
    list_clear(&call->events);
    list_clear(&call->sessions);
    list_clear(&call->digests);
    list_clear(&call->groups);
}

/* What getopt_long() returns for options[0]: past every character. */
#define FIRST_OPTION 256

static void list_options(const struct command_row *command, struct option *list)
{
    for (int i = 0; i < (int)COUNT(options); i++)
        if (command->options & options[i].bit)
            *list++ =
                (struct option){options[i].name, options[i].value ? required_argument : no_argument,
                                NULL, FIRST_OPTION + i};
    *list = (struct option){"help", no_argument, NULL, 'h'};
}

/* argv[0] is the command's name. */
static int run_command(const struct command_row *command, int argc, char **argv)
{
    const char *letters = command->max_operands == COMMAND_LINE ? "+:h" : ":h";
    struct option list[COUNT(options) + 2] = {0};
    CLEANUP(call_done) struct cli_call call = {.command = command->name};
    int found;

    list_options(command, list);
    while ((found = getopt_long(argc, argv, letters, list, NULL)) != -1) {
        if (found == 'h')
            return print_command_help(command);
        if (found == ':')
            return cli_misuse(&call, "%s needs a value", argv[optind - 1]);
        if (found == '?' && optopt > 0 && optopt < FIRST_OPTION)
            return cli_misuse(&call, "unknown option \"-%c\"", optopt);
        if (found == '?')
            return cli_misuse(&call, "unknown option \"%s\"", argv[optind - 1]);
        store_option(&options[found - FIRST_OPTION], optarg, &call);
    }

    call.operands = argv + optind;
    call.n_operands = argc - optind;
    if (call.n_operands < command->min_operands)
        return cli_misuse(&call, "%s needs %s", command->name, command->operands);
    if (call.n_operands > command->max_operands)
        return cli_misuse(&call, "unexpected \"%s\"", call.operands[command->max_operands]);
    return command->run(&call);
}

/* How many words after the program's name the command has, or 0 if they are not its. */
static int count_words(const char *name, char **argv)
{
    size_t length = strcspn(name, " ");

    if (strncmp(name, argv[1], length) != 0 || argv[1][length])
        return 0;
    return !name[length] ? 1 : argv[2] && streq(name + length + 1, argv[2]) ? 2 : 0;
}

static int dispatch(int argc, char **argv)
{
    const struct cli_call none = {0};

    if (argc < 2)
        return cli_misuse(&none, "no command given");
    if (streq(argv[1], "--help") || streq(argv[1], "-h") || streq(argv[1], "help"))
        return print_help();
    if (streq(argv[1], "--version")) {
        puts("paddock " PADDOCK_VERSION);
        return CLI_EXIT_OK;
    }
    for (const struct command_row *command = commands; command->name; command++) {
        int n_words = count_words(command->name, argv);

        if (n_words > 0)
            return run_command(command, argc - n_words, argv + n_words);
    }
    if (streq(argv[1], "task"))
        return argc == 3 && streq(argv[2], "--help")
                   ? print_help()
                   : cli_misuse(&none,
                                "task needs run, list, diff, apply, finish, stop or discard");
    return cli_misuse(&none, "unknown command \"%s\"", argv[1]);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);

    if ((fflush(stdout) != 0 || ferror(stdout)) && !pager_was_left())
        status = cli_fail("cannot write to standard output: %s", strerror(errno));
    return pager_finish() ? status : CLI_EXIT_FINDING;
}
