/*
 * What the shell, the PAM module and the paddock command say to the daemon, on a stream socket.
 *
 * A message is a header, then fields: each is a tag byte and a text that ends with NUL. Readers
 * skip tags that they do not know, so a later release may add fields. Numbers never change meaning.
 */
#pragma once

#include <stdint.h>

#define WIRE_VERSION 1
#define WIRE_FDS_MAX 64

struct wire_header {
    uint16_t version;
    uint16_t type;
    uint32_t account; /* the uid that root asks about; for other callers the kernel's word counts */
    uint32_t length;  /* of the fields */
};

enum wire_type {
    /* The first message of a connection. */
    WIRE_COMMAND = 1, /* ARGUMENT..., VARIABLE..., TERMINAL: what the shell was given */
    WIRE_EXEC = 2,    /* the same for an argv, and UNSANDBOXED */
    WIRE_ADMIT = 3,   /* SERVICE, RHOST, RUSER, FROM_HOME: could a session open? */
    WIRE_SESSION = 4, /* the same, VARIABLE..., TERMINAL; lasts as long as the connection */
    WIRE_SHOW = 5,    /* DIRECTORY */
    WIRE_WHY = 6,     /* DIRECTORY, ARGUMENT... */
    WIRE_STATUS = 7,
    WIRE_STOP = 8,
    WIRE_APPROVALS = 9,
    WIRE_APPROVE = 10, /* ARGUMENT: the id; NUMBER: for how many seconds */
    WIRE_DENY = 11,    /* ARGUMENT: the id */
    WIRE_GRANTS = 12,
    WIRE_REVOKE = 13, /* ARGUMENT: the id */
    WIRE_CALL = 14,   /* the recorder's: may the process NUMBER start ARGUMENT...? */
    WIRE_ASK = 15,    /* a task's broker's: a question for the account's approvers */
    WIRE_TASKS = 16,  /* gives their names */
    /* TASK_NAME, and a NUMBER to make it. It has no answer: the next request goes to that task. */
    WIRE_TO_TASK = 17,
    WIRE_TASK_PREPARE = 18, /* for a command: settings as TEXT, and seconds as NUMBER */
    WIRE_TASK_READ = 19,    /* gives its state as TEXT, and enum task_fd unless it is applied */
    /* The same. A WIRE_DONE follows, with the NUMBER of files, and TEXT if they were only refs. */
    WIRE_TASK_APPLY = 20,
    WIRE_TASK_DISCARD = 21,
    WIRE_TASK_STOP = 22,

    /* Answers. A session's WIRE_JOIN has TERMINAL if that was named, and TEXT for an at job. */
    WIRE_REFUSED = 32,     /* TEXT */
    WIRE_DONE = 33,        /* TEXT: a report, as JSON */
    WIRE_RUN_HERE = 34,    /* PROGRAM, ARGUMENT: argv[0], DIRECTORY, UNSET..., VARIABLE... */
    WIRE_RUN_FOR_YOU = 35, /* INSIDE; answered with WIRE_START */
    WIRE_JOIN = 36,        /* enum join_fd; DIRECTORY, UNSET..., VARIABLE..., SOCKET_PATH... */
    WIRE_NOTICE = 37,      /* TEXT, for stderr; may come before any answer */

    /* While a command runs. WIRE_START comes back bare once the command's process exists. */
    WIRE_START = 64,   /* descriptors, with a NUMBER each; a TERMINAL for each number to get one */
    WIRE_PTY = 65,     /* a terminal's master side; sent back bare once its modes are set */
    WIRE_SIGNAL = 66,  /* NUMBER */
    WIRE_STOPPED = 67, /* NUMBER: the signal */
    WIRE_EXITED = 68,  /* NUMBER: the wait status */
};

enum wire_tag {
    WIRE_ARGUMENT = 'A',
    WIRE_TASK_NAME = 'B',
    WIRE_CANNOT_JOIN = 'C', /* the service is not known to fork once per session */
    WIRE_DIRECTORY = 'D',
    WIRE_VARIABLE = 'E', /* NAME=VALUE */
    WIRE_FROM_HOME = 'F',
    WIRE_RHOST = 'H',
    WIRE_INSIDE = 'I', /* the caller is in the sandbox, in another view */
    WIRE_SOCKET_PATH = 'L',
    WIRE_HOST_SOCKET_PATH = 'M', /* for the service, while it has stepped out to the host */
    WIRE_AUTHENTICATION = 'K',   /* how sshd has authenticated the session */
    WIRE_NUMBER = 'N',
    WIRE_UNSANDBOXED = 'O',
    WIRE_PROGRAM = 'P',
    WIRE_REASON = 'Q', /* why a request between the broker and a helper has failed */
    WIRE_RUSER = 'R',
    WIRE_SERVICE = 'S',
    WIRE_TEXT = 'T',
    WIRE_UNSET = 'U',
    WIRE_NEW_FILES_PATH = 'W', /* if a WIRE_JOIN has any, no file is made elsewhere */
    WIRE_TERMINAL = 'Y',
};

/* How long a failed command's shell waits for the note. */
#define WIRE_NOTE_PATIENCE_MS 2000

/* The first argument by which `paddock exec` hands an argv to the shell. Bash has no such option.
 */
#define WIRE_EXEC_OPTION "--paddock-exec"
#define WIRE_UNSANDBOXED_OPTION "--paddock-exec-unsandboxed"
