/* Runs a program with a fresh environment and a time limit, and keeps what it says. */
#pragma once

#include "agent/lib/account.h"

#define CAPTURE_SECONDS 20

struct capture {
    int status;       /* as a shell reports it; -ETIMEDOUT, or another negative errno */
    char text[16384]; /* the start of stdout and stderr */
};

/* `account` is NULL for root; otherwise the program starts as that account, in its home. */
void capture_run(const char *const *argv, const struct account *account, struct capture *capture);

/* Cuts the text at the end of its first line, and gives it. */
const char *capture_first_line(struct capture *capture);
