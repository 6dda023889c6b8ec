/*
 * systemd signals either a unit's main process, which is the shell, or every process of the unit,
 * the command among them. The signal does not say which, and a command that gets SIGTERM twice may
 * abort. So the shell keeps a witness beside it, an idle process that only the second kind reaches.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct witness {
    int channel;            /* -1 if there is none */
    uint64_t seen_at[NSIG]; /* when it last reported each signal */
};

/* Once the command is in the shell's control group. `signals` is the shell's signalfd. */
void witness_start(struct witness *witness, int signals);

/* Whether the command has had its own copy of a signal from process 1. May wait half a second. */
bool witness_saw(struct witness *witness, int number);
