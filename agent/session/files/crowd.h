/*
 * An account can make more matches than a view has room for mounts. Rather than refuse its
 * commands, the smallest folders that hold enough of them are closed as a whole.
 */
#pragma once

#include "agent/session/files/layout_state.h"

/* After the rules are marked: flags such folders as `crowded`, and gives each a mark and a finding.
 */
void crowd_close(struct layout *layout);
