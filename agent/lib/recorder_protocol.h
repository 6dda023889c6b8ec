/*
 * Between root and the two readers: an account's recorder, paddock-inspect, and the host's one
 * reader of file events, paddock-files. Only root can connect to either.
 *
 * A connection to the recorder begins with root's message, which says what it is for. After a
 * WIRE_JOIN comes any message with the seccomp listener, from the joining process. A connection
 * that carries nothing ends only with the recorder.
 */
#pragma once

#include "agent/lib/module.h"
#include "agent/lib/protocol.h"

/* The descriptors that the two start with, besides HOLD_FD. */
enum {
    RECORDER_SOCKET_FD = 3,
    RECORDER_BASE_FD = 4,  /* the recorder's */
    RECORDER_GROUP_FD = 4, /* the file reader's and its holder's: the fanotify group */
    RECORDER_AUDIT_FD = 5, /* the recorder's */
};

/* The recorder's arguments, which its holder has too. */
enum {
    RECORDER_ACCOUNT = MODULE_OWN_ARGUMENTS,
    RECORDER_BASE_PID,
    RECORDER_ARGUMENTS,
};

/* The file reader's argument if its group is that of one which was killed. */
#define RECORDER_RESUMES "--resume"

enum recorder_question {
    RECORDER_CALLER = 96, /* PROCESS is the shell of COMMAND_ID; gives its SESSION */
    RECORDER_SOCKET, /* INODE; gives the PROCESS that has it, with its SESSION and WIRE_PROGRAM */
    /*
     * Carries one end of a pair of packet sockets, over which the file reader sends an account's
     * changes to its recorder. The file reader's has the account in its header, SINCE, a ROOT for
     * each writable root, and "FSID PATH" as a POINT for each mount that shows a part of one.
     * With no descriptor, it ends the recorder's watch, and has the file reader stand by.
     */
    RECORDER_WATCH,
    RECORDER_QUESTIONS, /* from here on, any number of the first two, and nothing else */
};

#define RECORDER_COMMAND_ID WIRE_SERVICE
#define RECORDER_INODE WIRE_TERMINAL
#define RECORDER_POINT WIRE_HOST_SOCKET_PATH
#define RECORDER_PROBE WIRE_REASON
#define RECORDER_PROCESS WIRE_INSIDE /* of a join: the PAM service */
#define RECORDER_ROOT WIRE_SOCKET_PATH
#define RECORDER_SESSION WIRE_NUMBER
#define RECORDER_SINCE WIRE_NUMBER /* by the wall clock, in microseconds */
#define RECORDER_POLICY WIRE_TEXT
#define RECORDER_DENIED WIRE_UNSET
#define RECORDER_SECRET WIRE_VARIABLE
#define RECORDER_HOST_MOUNTS WIRE_DIRECTORY
