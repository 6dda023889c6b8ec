/* The `paddock` command. main.c parses the command line from a table and calls one handler. */
#pragma once

#include "agent/lib/cleanup.h"
#include "agent/lib/list.h"

#include <jansson.h>

enum {
    CLI_EXIT_OK = 0,
    CLI_EXIT_FINDING = 1, /* also: the work could not be done */
    CLI_EXIT_USAGE = 2,
};

/* A parsed command line. The strings belong to argv; an option that was not given is NULL. */
struct cli_call {
    const char *command;
    const char *account;
    const char *cwd;
    const char *as;
    const char *cursor_file;
    const char *directory;
    const char *duration;
    const char *format;
    const char *home;
    const char *name;
    const char *reason;
    const char *root;
    const char *settings;
    const char *since;
    const char *task;
    const char *timeout;
    const char *until;
    struct list accounts, events, sessions, digests, groups; /* of options that add up */
    bool json;
    bool remove;
    bool last;
    bool unsandboxed;
    bool follow;
    bool no_pager;
    bool summary;
    bool tree;
    bool unconfined;
    bool verify;
    bool replay;
    bool previous;
    bool dry_run;
    bool granted;
    bool refs;
    bool stat;
    int n_operands;  /* within the bounds of the command's row */
    char **operands; /* ends with NULL */
};

/* Prints "paddock: MESSAGE" on stderr and returns CLI_EXIT_FINDING. */
int cli_fail(const char *format, ...) PRINTF_LIKE(1);

/* The same for a message that holds users' text. */
int cli_fail_escaped(const char *format, ...) PRINTF_LIKE(1);

/* The same with a pointer to the command's help; returns CLI_EXIT_USAGE. */
int cli_misuse(const struct cli_call *call, const char *format, ...) PRINTF_LIKE(2);

/* Prints a report on stdout and drops the reference, which may be NULL. Returns an exit status. */
int cli_print_json(json_t *report);

/* Whose login the caller came from, through sudo and su, or else "root". The caller frees it. */
char *cli_person(void);

/* The handlers. Each returns the exit status. */
int cli_setup(const struct cli_call *call);
int cli_enroll(const struct cli_call *call);
int cli_release(const struct cli_call *call);
int cli_check(const struct cli_call *call);
int cli_apply(const struct cli_call *call);
int cli_suggest(const struct cli_call *call);
int cli_show(const struct cli_call *call);
int cli_why(const struct cli_call *call);
int cli_status(const struct cli_call *call);
int cli_stop(const struct cli_call *call);
int cli_freeze(const struct cli_call *call);
int cli_thaw(const struct cli_call *call);
int cli_evidence(const struct cli_call *call);
int cli_metrics(const struct cli_call *call);
int cli_wrap(const struct cli_call *call);
int cli_audit(const struct cli_call *call);
__attribute__((visibility("default"))) int cli_doctor(const struct cli_call *call);
int cli_approvals(const struct cli_call *call);
int cli_approve(const struct cli_call *call);
int cli_deny(const struct cli_call *call);
int cli_revoke(const struct cli_call *call);
int cli_exec(const struct cli_call *call);
__attribute__((visibility("default"))) int cli_run(const struct cli_call *call);
int cli_task_run(const struct cli_call *call);
int cli_task_list(const struct cli_call *call);
int cli_task_diff(const struct cli_call *call);
int cli_task_apply(const struct cli_call *call);
int cli_task_finish(const struct cli_call *call);
int cli_task_stop(const struct cli_call *call);
int cli_task_discard(const struct cli_call *call);
