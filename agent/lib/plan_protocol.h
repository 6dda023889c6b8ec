/*
 * Between the broker and its helpers paddock-session and paddock-policy.
 *
 * The broker sends one job at a time. The helper may make requests, each of which is answered, and
 * ends the job with WIRE_DONE or WIRE_REFUSED. Answers have those two types as well; a refusal has
 * an errno as its NUMBER, and a REASON. All are of one release, so these numbers may change.
 */
#pragma once

#include "agent/lib/disk.h"
#include "agent/lib/protocol.h"
#include <errno.h>
#include <stdbool.h>

/* Its arguments: the uid, a process to move or 0, and POLICY_LIMITS as it is and as it was. */
#define LIMIT_PROGRAM "paddock-limit"

#define HELPER_CHANNEL_FD 3
/* For paddock-session: an inotify instance that counts as the account's. */
#define HELPER_EXTRA_FD 4

/* The policy as of the last policy-loaded record. */
#define RECORDED_POLICY_FILE PADDOCK_DATA_DIR "/recorded-policy"

/* The account's groups follow, by name. For paddock-policy, the account may be missing. */
enum helper_argument {
    HELPER_NAME = 5, /* after those of agent/lib/module.h */
    HELPER_HOME,
    HELPER_GROUPS,
};

enum plan_type {
    /* Jobs. Any of them may bring news: see enum plan_tag. */
    JOB_START = 128, /* the caller's request, with its type as NUMBER; ends with a verdict */
    JOB_SHOW,        /* DIRECTORY; ends with a report as TEXT */
    JOB_WHY,         /* DIRECTORY, ARGUMENT...; the same */
    /* DIRECTORY, VIEW, the command as TEXT, a NUMBER for ASK_DENIALS; ends with any note as TEXT */
    JOB_NOTE,
    JOB_RECONCILE, /* FLAGS, each VIEW in use; ends with those that are under old rules */
    JOB_REPAIR,    /* each VIEW that has just been given an automount */
    JOB_MEND,      /* the views in use whose files have changed */
    JOB_LET_GO,    /* of the views that the host's mounts have outdated */
    JOB_POLICY,    /* paddock-policy's; ends with the long part of the ceiling */

    /*
     * Requests; agent/root/broker/verbs.c has their table. Between jobs, a WIRE_NOTICE asks for the
     * job in its NUMBER: JOB_MEND or JOB_RECONCILE.
     */
    ASK_OPEN = 144, /* PATH, FLAGS of open_flag; gives a descriptor */
    ASK_SUPPLY,     /* PATH of a file that the policy names; gives a descriptor */
    ASK_STAMP,      /* the same; gives a TEXT that changes with the file, if its times can tell */
    ASK_VIEW,       /* OPERATION..., LINE... to keep; VIEW, or FLAGS and SOCKET_PATH... */
    ASK_ADOPT,      /* VIEW; gives a descriptor of the LINEs that were kept */
    ASK_DROP,       /* VIEW: it is to end with its last process */
    ASK_RESERVE,    /* PATH, FLAGS of open_flag, NUMBER: an enum reservation; VIEW, TEXT */
    ASK_EVICT,      /* VIEW, TEXT; with FLAGS, only those that hold what an OPERATION loses */
    ASK_NETWORK,    /* the rules as TEXT, DIGEST, a NUMBER for each host port, ROUTE... */
    ASK_STORE,      /* a name as PATH; the content as TEXT, or in hex as BYTES */
    ASK_LOAD,       /* a name as PATH; gives a descriptor */
    ASK_MARKS,      /* gives a fanotify group that takes any number of marks; once */
    ASK_INSPECTOR,  /* gives a connection for the questions of agent/lib/recorder_protocol.h */
    ASK_TERMS,      /* paddock-policy's: the short part of the ceiling */
    ASK_TASK,       /* gives descriptors of the real root and of the task's settings */
    ASK_LAYER,    /* PATH...; puts the task's layer over them. Gives a NUMBER: 1 if that is news */
    ASK_RECORD,   /* NUMBER: an enum audit_event; TEXT; a VARIABLE for each field */
    ASK_CATCH_UP, /* gives a pipe that ends when the proxy has reported all that is past */
    ASK_DENIALS,  /* NUMBER: how many to skip; gives the rest as TEXT, as `why --last` has them */
};

/* Besides those of enum wire_tag. */
enum plan_tag {
    /* News, when it has changed. */
    FIELD_RULES = 'r',   /* the account's managed rules, for policy_import() */
    FIELD_FAULT = 'f',   /* or why there are none */
    FIELD_VERSION = 'v', /* of the ceiling on files; only views of this one take new commands */
    /* Another one, with a descriptor of its root. Without that, there is none. */
    FIELD_SANDBOX = 's',
    FIELD_PLACE = 'c',  /* with it: VIEW DIRECTORY of each process that is there already */
    FIELD_MOUNTS = 'm', /* the version of the host's mounts; comes with all of the next */
    FIELD_MOUNT = 'n',  /* where another machine's files are mounted */

    FIELD_BYTES = 'b',
    FIELD_DIGEST = 'd',   /* of the settings */
    FIELD_EXCLUDED = 'e', /* a verdict's reason, with a script's words as ARGUMENT... */
    FIELD_FLAGS = 'g',
    FIELD_CALLER = 'h',  /* two in a row: the process of a shell inside, and its command's id */
    FIELD_SESSION = 'j', /* of a verdict: that process's, if the inspector knows it */
    FIELD_LINE = 'l',    /* of a plan */
    /* For each word but the first, of the request and of what is excluded: its secret bytes. */
    FIELD_MASK = 'x',
    FIELD_EXCLUDED_MASK = 'y',
    FIELD_INNER = 'i', /* two in a row: the command in a wrapper, and the same with no secret */
    FIELD_OPERATION = 'o',
    FIELD_PATH = 'p',
    FIELD_ROUTE = 't', /* an IPv4 range, as two numbers */
    FIELD_VIEW = 'w',  /* the inode number of its mount namespace */

    /*
     * The ceiling's short part has these, the files' DIGEST,
     * FLAGS of ceiling_flag, and a VARIABLE for each assignment that a session may get.
     */
    POLICY_SHELL = '2',
    POLICY_BWRAP = '3',
    POLICY_TMP_SIZE = '4',
    POLICY_APPROVAL_TIMEOUT = '5',
    POLICY_CONTACT = '6',
    POLICY_DENIED = '7',      /* a variable */
    POLICY_MASKED = '8',      /* a variable */
    POLICY_SCRUBBED = '9',    /* a variable that envScrub removes */
    POLICY_SECRET_FILE = '!', /* one that the policy names, and that only root may read */
    POLICY_PUBLIC_FILE = '#',
    POLICY_SSH_KEY = '$',   /* two in a row: its file, and that of its hosts */
    POLICY_PUBLISHED = '%', /* a port inside and one of the host's, as two numbers */
    POLICY_APPROVER = '(',  /* a group */
    POLICY_ON_APPROVAL = ')',
    POLICY_LIMITS = '<', /* if there are any: bytes, percent and tasks, each -1 for none */
    POLICY_DISK = '>',
    POLICY_TASKS_MAX = '[',
    POLICY_TASKS_KEEP = ']',
    /* For no account: what differs from RECORDED_POLICY_FILE, who applied it, and that file's next
     * text. */
    POLICY_CHANGES = '&',
    POLICY_PERSON = '*',
    POLICY_TO_KEEP = '=',
    /* The long part has RULES and these. */
    POLICY_FILE_RULE = '1', /* two in a row: its flags and its path, and the rest of a pattern */
    POLICY_NETWORK = '0',   /* the proxy's ceiling; see managed/network_rules.h */
    POLICY_EXCLUDED_COMMAND = '+',
    POLICY_DENIED_COMMAND = '-',
    POLICY_ASKED_COMMAND = '?',
};

/* What the managed policy says, or lets another scope say. */
enum ceiling_flag {
    CEILING_ENABLED = 1 << 0,
    CEILING_MUST_CONFINE = 1 << 1, /* failIfUnavailable */
    CEILING_AUDIT_EXEC = 1 << 2,
    CEILING_AUTO_ALLOW = 1 << 3,
    CEILING_UNSANDBOXED = 1 << 4,
    CEILING_NESTING = 1 << 5,
    CEILING_HOST_PROC = 1 << 6,
    CEILING_NEW_SOCKETS = 1 << 7,
    CEILING_ALL_SOCKETS = 1 << 8,
    CEILING_SCRUB = 1 << 9,
    CEILING_DEBUGGING = 1 << 16,
    CEILING_NO_FILE_RECORDS = 1 << 17,
    CEILING_LEARN = 1 << 18,
    /* These lists are unlocked. */
    CEILING_ANY_COMMAND = 1 << 10,
    CEILING_ANY_WRITE = 1 << 11,
    CEILING_ANY_READ = 1 << 12,
    CEILING_ANY_SOCKET = 1 << 13,
    CEILING_ANY_MASK = 1 << 14,
    CEILING_ANY_VARIABLE = 1 << 15,
    CEILING_FOR_VIEWS = CEILING_NESTING | CEILING_DEBUGGING | CEILING_NEW_SOCKETS |
                        CEILING_ALL_SOCKETS | CEILING_ANY_WRITE | CEILING_ANY_READ |
                        CEILING_ANY_SOCKET | CEILING_ANY_MASK,
};

enum start_flag {
    /* Of JOB_START. */
    START_MAY_MOVE = 1 << 0, /* to the first workspace, which the verdict gives as DIRECTORY */
    START_READY = 1 << 1,    /* there is a sandbox to make a view of */
    START_ALLOWED = 1 << 2,  /* it is to run inside, and needs no approval */
    /* Of its verdict, which also has DIGEST, VIEW, UNSET..., VARIABLE... and a notice as TEXT. */
    START_ASK = 1 << 3, /* it needs approval */
    START_SCRUB = 1 << 4,
    START_HOST_PROC = 1 << 5,
    /* Of a new view. */
    START_NESTING = 1 << 6,
    START_BLOCK_UNIX = 1 << 7,
    START_ALL_SOCKETS = 1 << 8,
    START_DEBUGGING = 1 << 9,
    START_NO_NEW_FILES = 1 << 10, /* a full disk has left a name unreserved */
};

#define UNSANDBOXED_REFUSAL "sandbox.allowUnsandboxedCommands is false; run it in the sandbox"

/* Of JOB_RECONCILE: the account is no longer designated. */
#define RECONCILE_RELEASED 1

/* What a view lacks because a file changed while it was built: the FLAGS of ASK_VIEW's answer. */
enum view_gap {
    VIEW_LACKS_OPENING = 1 << 0,     /* for good */
    VIEW_LACKS_RESTRICTION = 1 << 1, /* on a file that it cannot see now; try again */
};

/* What stands in for a protected name that is missing. The letters are those of the log on disk. */
enum reservation {
    RESERVE_NOTHING = 0, /* as a request: remove the file */
    RESERVE_FOLDER = 'd',
    /*
     * For a file: a link to that name in RESERVED_FOLDER, which is read-only inside. So it is
     * missing to every tool, and the host can still write it. The sweep then moves the file into
     * its place.
     */
    RESERVE_LINK = 'k',
    /* Where there can be no such link, or git cannot be told to overlook it. */
    RESERVE_SOCKET = 's',
    RESERVE_EXCLUDE = 'x', /* the lines in git's exclude file for the others */
    RESERVE_TOUCH = 't',   /* only as a request: give git's index the present time */
    /* Only in the logs of formats 1 and 2. */
    RESERVE_EMPTY_FILE = 'f',
    RESERVE_IGNORE = 'i',
    RESERVE_PROFILE_LINK = 'l',
};

#define RESERVED_FOLDER ".reserved-by-paddock"

/* Whether a failure shows that the account cannot make the name either, or that someone else has.
 */
static inline bool reservation_is_needless(int error)
{
    return error == -EACCES || error == -EPERM || error == -EROFS || error == -EEXIST ||
           error == -ENOENT || error == -ENOTDIR || error == -ELOOP || error == -ENAMETOOLONG ||
           error == -EISDIR;
}

static inline bool reservation_lacks_room(int error)
{
    return error == -ENOSPC || error == -EDQUOT;
}

#define EXCLUDE_START \
    "\n# Names that Paddock reserves while a sandbox runs. It removes these lines.\n"
#define EXCLUDE_END "# End of Paddock's lines.\n"

/* Tells a reservation from a folder that happens to be empty. */
#define RESERVED_BIT S_ISVTX

/* The names of ASK_STORE and ASK_LOAD. All but the last two show inside the sandbox. */
#define STORE_BUNDLE "ca-bundle.pem"   /* the machine's CAs and ours */
#define STORE_ADDITIONS "ca-extra.pem" /* ours alone */
#define STORE_JAVA "ca-bundle.jks"
#define STORE_ANCHORS \
    "ca-anchors.pem"                 /* the bundle, with each CA marked as trusted for servers \
                                      */
#define STORE_STAND_IN "masked-"     /* and a digest of the path */
#define STORE_GIT "gitconfig-hidden" /* these four: see agent/session/files/git_settings.h */
#define STORE_GIT_LAST "gitconfig-last"
#define STORE_GIT_ATTRIBUTES "gitconfig-attributes"
#define STORE_GIT_IGNORE "gitconfig-ignore"
#define STORE_PROGRAM_RULES "program-rules" /* the patterns of Bash() rules, one to a line */
#define STORE_AUTHORITY "egress-authority"
#define STORE_SECRETS "egress-secrets"

#define STORE_STAND_INS_MAX 256
#define STORE_STAND_IN_SIZE_MAX (1 << 20)

/* In SANDBOX_FILES_DIR, while there are sshKeys. */
#define SSH_AGENT_SOCKET "ssh-agent"
#define SSH_CONFIG "ssh_config"
#define SSH_KNOWN_HOSTS "known_hosts"

/* The one stand-in that is not in SANDBOX_FILES_DIR. */
#define STAND_IN_SENDMAIL "sendmail"
