/* The futile rules about files. */
#pragma once

#include "managed/futile_judge.h"

void futile_judge_files(struct futile *futile);
