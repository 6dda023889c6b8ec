/* Carries bytes and sizes between the caller's terminal and the one that the command has inside. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <termios.h>

#define TERMINAL_POLLS 2

/* Starts with terminal_init(). Owns both descriptors. */
struct terminal {
    int outer;  /* -1 if no standard descriptor is a terminal */
    int master; /* -1 until the daemon has sent it, and after a hang-up */
    int screen; /* where output goes: the outer one, unless that is open only for reading */
    bool keys;  /* standard input is the terminal */
    bool whole; /* and so is standard output, so the inner terminal does all the processing */
    bool attached;
    bool raw;
    bool silent; /* no process has the inner terminal open */
    struct termios modes;
    char typed[4096];
    size_t n_typed;
};

void terminal_init(struct terminal *terminal);

/* Takes the master side, and gives it the outer terminal's modes and size. */
void terminal_attach(struct terminal *terminal, int master);

void terminal_resize(const struct terminal *terminal);

/* Takes the keyboard if the shell is in the foreground. Gives poll()'s time limit. */
int terminal_prepare(struct terminal *terminal, struct pollfd polls[TERMINAL_POLLS]);
void terminal_pump(struct terminal *terminal, const struct pollfd polls[TERMINAL_POLLS]);

/* Shows what is still on its way, and gives the keyboard back. */
void terminal_yield(struct terminal *terminal);
