/* What gate.c, gate_record.c and gate_approval.c share. */
#pragma once

#include "agent/proxy/connection.h"
#include "agent/proxy/parse/answer.h"
#include "agent/proxy/parse/push.h"

/* A question to an approver. There is one at a time. */
struct gate_question {
    uint32_t serial; /* 0 if none waits */
    char id[32];
    char *refusal;
    const char *about;   /* a ref of the push, or "" for the request itself */
    struct list granted; /* such texts */
};

struct gate {
    LIST_ENTRY(gate) link;
    struct connection *connection;
    uint32_t serial; /* the connection's, at the start */
    char *method, *target;

    /* All that a verdict rests on, so that it can be given again under other rules. */
    struct request request;
    const char *ambiguity;  /* why the request could be read in two ways; static */
    const char *credential; /* the name of one that is not masked; static */
    bool names_destination, upgrades;
    struct push push;
    bool has_refs;

    struct gate_question question;
    struct http_answer refusal; /* of a push, which waits until its pack has come */
    bool is_admitted;

    char *
        rule[3]; /* the key, text and source of the rule that allowed it, until that is on record */
    uint64_t bytes_out;
    unsigned status;
    bool has_sent_all;
};
