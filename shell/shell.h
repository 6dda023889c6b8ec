/* paddock-sh reports a command to the daemon, and carries out the answer. Runs as the account. */
#pragma once

#include "agent/lib/message.h"

#include <signal.h>

/* The daemon's two ways of saying yes. */
_Noreturn void here_run(int daemon, const struct wire_message *answer, char **argv);
_Noreturn void for_you_run(int daemon, const struct wire_message *answer);

/* Prints a line of Paddock's on stderr. Fits call_notice_fn. */
void outcome_tell(const char *text, void *unused);

/* Reads one message, and prints it if it is a notice. False once the daemon has gone. */
bool outcome_hear_notice(int daemon);

/* Prints the reason and exits with 125. */
_Noreturn void outcome_refuse(const char *format, ...) PRINTF_LIKE(1);

/* Blocks the signals that the shell passes on, and `more`, which ends with 0. Gives a signalfd. */
int outcome_catch_signals(const int *more, sigset_t *before);

/*
 * Ends the shell as the command ended. After a failure it first prints what the daemon has to add.
 * `received` is the last signal that the shell itself got, or 0.
 */
_Noreturn void outcome_exit(int daemon, int wait_status, int received);

/* Returns unless a debugger inside the sandbox has started this process to run a program. */
void traced_run(char **argv);
