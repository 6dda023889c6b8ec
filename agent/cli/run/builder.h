/*
 * The process that makes and looks after the sandbox of one run. It talks to its parent on a stream
 * socket. When that closes, however the parent has ended, it ends the sandbox and tidies up.
 */
#pragma once

#include "agent/cli/run/request.h"

/*
 * It sends BUILDER_BASE, waits for BUILDER_TRUST, and sends WIRE_JOIN. WIRE_REFUSED can take the
 * place of either that it sends.
 */
enum builder_message {
    BUILDER_BASE = 128,  /* enum builder_fd */
    BUILDER_MASK = 129,  /* ARGUMENT...: pattern, path, any content; answered with WIRE_DONE */
    BUILDER_TRUST = 130, /* NUMBER: 1 if the stand-ins for the stores of CAs have been written */
};

enum builder_fd {
    BUILDER_PIDFD, /* of the base's first process */
    BUILDER_USER_NAMESPACE,
    BUILDER_NETWORK,
    BUILDER_FILES, /* SANDBOX_FILES_DIR, writable */
    BUILDER_FDS,
};

/* In a new child. */
_Noreturn void builder_main(const struct run *run, int channel);
