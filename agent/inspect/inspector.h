/*
 * paddock-inspect: the recorder's child that holds the seccomp listeners, and reads each held call
 * out of its caller. It serves the descriptors of recorder_protocol.h, and ends with its parent, or
 * after the base and the last process that joined.
 */
#pragma once

#include "agent/inspect/confinement.h"

/* Gives the socket on which its reports come; see exec_report.h. */
int inspector_start(struct confinement_ids user, struct confinement_ids account);
