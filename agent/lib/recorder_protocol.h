/*
 * Between the broker and the recorder. A connection carries two messages: a WIRE_JOIN with the
 * fields below from the broker, then any message with the seccomp listener from the joining
 * process.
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

#define RECORDER_SESSION WIRE_NUMBER
#define RECORDER_POLICY WIRE_TEXT
#define RECORDER_DENIED WIRE_UNSET
#define RECORDER_SECRET WIRE_VARIABLE
#define RECORDER_HOST_MOUNTS WIRE_DIRECTORY
