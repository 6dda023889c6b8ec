#include "shell/relay.h"

#include "shell/shell.h"

#include <sys/signalfd.h>

/* Ctrl-Z went only to the inner terminal, so the outer job has yet to hear of it. */
static void stop_too(struct relay *relay)
{
    bool whole_job = relay->terminal.raw && !relay->stopping;
    sigset_t stop;

    relay->stopping = false;
    terminal_yield(&relay->terminal);
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    if (whole_job)
        job_signal(relay->bell, SIGTSTP);
    else
        kill(getpid(), SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    wire_send_number(relay->daemon, WIRE_SIGNAL, SIGCONT);
}

/* Ctrl-C, too, went only to the inner terminal. A script that called the shell ends with it. */
static _Noreturn void finish(struct relay *relay, int status)
{
    bool typed = relay->terminal.raw && relay->last_signal == 0;

    terminal_yield(&relay->terminal);
    if (typed && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT &&
        job_signal(relay->bell, SIGINT))
        relay->last_signal = SIGINT;
    outcome_exit(relay->daemon, status, relay->last_signal);
}

static void hear_daemon(struct relay *relay)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    int result = wire_receive(relay->daemon, &message, WIRE_LENGTH_MAX);
    const char *text = result < 0 ? NULL : wire_get(&message, WIRE_TEXT);
    int type = result < 0 ? WIRE_REFUSED : message.header.type;

    if (type == WIRE_EXITED) {
        finish(relay, wire_number(wire_get(&message, WIRE_NUMBER)));
    } else if (type == WIRE_PTY && message.n_fds == 1) {
        terminal_attach(&relay->terminal, take_fd(&message.fds[0]));
        wire_send_text(relay->daemon, WIRE_PTY, NULL);
    } else if (type == WIRE_START) {
        witness_start(&relay->witness, relay->signals);
    } else if (type == WIRE_STOPPED && (relay->stopping || relay->terminal.raw)) {
        stop_too(relay);
    } else if (type == WIRE_NOTICE && text) {
        terminal_yield(&relay->terminal);
        outcome_tell(text, NULL);
    } else if (type == WIRE_REFUSED) {
        terminal_yield(&relay->terminal);
        outcome_refuse("%s", text ? text : "the daemon, paddockd, lost the command");
    }
}

static void hear_signal(struct relay *relay)
{
    struct signalfd_siginfo received;
    int number;

    if (read(relay->signals, &received, sizeof(received)) < 0)
        return;
    number = (int)received.ssi_signo;
    if (number == SIGWINCH && relay->terminal.master >= 0) {
        terminal_resize(&relay->terminal);
        return;
    }
    if (number == SIGTSTP)
        relay->stopping = true;
    else if (number != SIGCONT && number != SIGWINCH)
        relay->last_signal = number;
    if (received.ssi_pid == 1 && number == relay->last_signal &&
        witness_saw(&relay->witness, number))
        return;
    wire_send_number(relay->daemon, WIRE_SIGNAL, number);
}

void relay_init(struct relay *relay, int daemon)
{
    *relay = (struct relay){.daemon = daemon, .witness.channel = -1};
    terminal_init(&relay->terminal);
    relay->signals = outcome_catch_signals((int[]){SIGTSTP, SIGCONT, SIGWINCH, 0}, NULL);
}

_Noreturn void relay_run(struct relay *relay)
{
    for (;;) {
        /* The monitor listens for signals once the terminal is set up. */
        bool ready = relay->terminal.outer < 0 || relay->terminal.attached;
        struct pollfd polls[2 + TERMINAL_POLLS] = {{relay->daemon, POLLIN},
                                                   {ready ? relay->signals : -1, POLLIN}};

        if (poll(polls, COUNT(polls), terminal_prepare(&relay->terminal, polls + 2)) < 0)
            continue;
        terminal_pump(&relay->terminal, polls + 2);
        if (polls[1].revents)
            hear_signal(relay);
        if (polls[0].revents)
            hear_daemon(relay);
    }
}
