/* What approvals.c and grants.c share. */
#pragma once

#include "agent/root/broker/broker.h"

enum approval_kind {
    APPROVAL_COMMAND,
    APPROVAL_UNSANDBOXED,
    APPROVAL_SESSION,
    APPROVAL_HOST,
    APPROVAL_REQUEST,
    APPROVAL_PUSH,
    APPROVAL_KINDS,
};

/* Each may be NULL but the first three. */
enum approval_text {
    APPROVAL_ID,
    APPROVAL_SUBJECT,
    APPROVAL_RECORDED,
    APPROVAL_DIRECTORY,
    APPROVAL_WRAPPER,
    APPROVAL_PORT,
    APPROVAL_PROGRAM,
    APPROVAL_SESSION_ID,
    APPROVAL_DIGEST,
    APPROVAL_TASK,
    APPROVAL_GRANTED_BY,
    APPROVAL_TEXTS,
};

/* First a question that waits. After a yes for some time, a grant. */
struct approval {
    TAILQ_ENTRY(approval) link;
    struct broker *broker;
    enum approval_kind kind;
    char *texts[APPROVAL_TEXTS];
    time_t asked, ends;
    bool granted;
    sd_event_source *timer; /* in a task, what waits for the answer of the account's broker */
    void (*answered)(const char *refusal, uint64_t seconds, void *data);
    void *data;
};

struct approvals {
    TAILQ_HEAD(, approval) all;
};
