/*
 * Which session and command a process belongs to. Each join has a UTS namespace of its own, which
 * all of its processes inherit. A process that has ended is known only if it started a program.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

#define OWNER_ID_SIZE 33

/* An id is empty if there is none. */
struct owner {
    pid_t process, parent;
    char session[OWNER_ID_SIZE], command[OWNER_ID_SIZE];
    uint64_t since; /* by the clock of files' times: it has changed none before this; or 0 */
};

/* It is the join's, which takes it out of the list before it ends. */
struct owner_group {
    LIST_ENTRY(owner_group) link;
    ino_t namespace;               /* 0 until it is in the list */
    const char *session, *command; /* or NULL */
};

enum owner_kind {
    OWNER_ACCOUNT,
    OWNER_OTHER,   /* another user */
    OWNER_UNKNOWN, /* it has ended */
};

void owners_start(uid_t account);
uid_t owners_account(void);

/* `member` is a process of the group. */
void owners_add_group(struct owner_group *group, pid_t member);
void owners_remove_group(struct owner_group *group);

/* For a process that starts a program. The result lasts until the next call. */
const struct owner *owners_note_exec(struct owner_group *group, pid_t process, pid_t parent);
/* For the shell of a command, whose children will be that command's. */
const struct owner *owners_note_command(pid_t process, const char *command);

enum owner_kind owners_find(pid_t process, struct owner *owner);
/* For an OWNER_UNKNOWN that the file reader has seen alive, as the account's. */
void owners_find_ended(pid_t process, pid_t parent, struct owner *owner);
