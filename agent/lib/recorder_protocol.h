/*
 * Between the broker and the recorder. A connection carries two messages: a WIRE_JOIN with the
 * fields below from the broker, then any message with the seccomp listener from the joining
 * process. Or it carries one question of the broker's, and its answer. One that carries nothing
 * ends only with the recorder.
 */
#pragma once

#include "agent/lib/protocol.h"

#define RECORDER_PROGRAM PADDOCK_LIBEXEC_DIR "/" RECORDER_NAME
#define RECORDER_NAME "paddock-record"

/* The descriptors that the program starts with. Its arguments are the account's name, uid and gid.
 */
enum {
    RECORDER_SOCKET_FD = 3,
    RECORDER_BASE_FD = 4,
};

enum recorder_question {
    RECORDER_CALLER = 96, /* PROCESS is the shell of COMMAND_ID; gives its SESSION */
    RECORDER_SOCKET, /* INODE; gives the PROCESS that has it, with its SESSION and WIRE_PROGRAM */
    /*
     * A fanotify group, a folder on each mount of the writable roots, and a ROOT for each of those.
     * Each mount below a root is a POINT, as a descriptor would keep the host from unmounting it.
     * With no descriptor, the watch ends.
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
#define RECORDER_POLICY WIRE_TEXT
#define RECORDER_DENIED WIRE_UNSET
#define RECORDER_SECRET WIRE_VARIABLE
#define RECORDER_HOST_MOUNTS WIRE_DIRECTORY
