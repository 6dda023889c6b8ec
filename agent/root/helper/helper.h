/*
 * A child with no privilege, on a stream socket. It gets one job at a time, may make requests, and
 * ends the job with WIRE_DONE or WIRE_REFUSED. Nothing here waits for it.
 */
#pragma once

#include "agent/lib/identity.h"
#include "agent/lib/message.h"
#include "agent/lib/spawn.h"

#include <systemd/sd-event.h>

struct helper;

struct helper_kind {
    const char *name;  /* of its program and of its user */
    uint64_t patience; /* for a job, in microseconds */
    /* Answers a request, which it may take. A WIRE_NOTICE gets no answer. */
    int (*serve)(void *data, struct wire_message *request, struct wire_message *answer,
                 char **error);
    /* The job has ended, or else the helper has and is stopped. It may take the answer. */
    void (*finish)(void *data, struct wire_message *answer);
};

/* All zeroes while it is not running. */
struct helper {
    const struct helper_kind *kind;
    void *data;
    pid_t pid;
    sd_event_source *io;
    sd_event_source *deadline; /* while it has a job */
    struct wire_message input, output;
};

/* What a helper is told at its start. Each may be left out. */
struct helper_start {
    const struct settings_account *account;
    bool is_module; /* see agent/lib/module.h */
    int extra;      /* becomes HELPER_EXTRA_FD, unless it is 0 or less */
};

/* *error is one line that the caller frees. */
int helper_start(struct helper *helper, sd_event *event, const struct helper_kind *kind, void *data,
                 struct helper_start how, char **error);

/* Takes the job. Any failure comes as its end. */
void helper_give(struct helper *helper, struct wire_message *job);

/* Kills it. A job that it has gets no end. */
void helper_stop(struct helper *helper);

static inline bool helper_is_busy(const struct helper *helper)
{
    return helper->deadline;
}
