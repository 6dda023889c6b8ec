/* The futile rules about the network. */
#pragma once

#include "managed/futile_judge.h"

void futile_judge_network(struct futile *futile);
