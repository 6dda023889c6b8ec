/* An account's part of the approval queue. Root or an approver answers it, and no answer is a
 * denial. */
#pragma once

#include "agent/root/broker/approval.h"
#include "agent/root/broker/connection.h"

struct approval_question {
    enum approval_kind kind;
    const char *subject; /* the command, the service or the host, as the approver sees it */
    const char *directory;
    const char *session;
    const char *digest;
    /* Called once, unless withdrawn: with a refusal, or with NULL and how long the yes lasts. */
    void (*answered)(const char *refusal, uint64_t seconds, void *data);
    void *data;
    const char *recorded; /* the subject with no secret in it; NULL if that is the same */
    const char *wrapper;  /* the whole text, if the subject is only the command in it */
    uint16_t port;        /* of a host, with the program that connects, if that is known */
    const char *program;
};

/* Starts with the grants that an earlier broker has left to the account. */
void approvals_new(struct broker *broker);

/* Copies the question. *approval is valid until it is answered or withdrawn. */
int approvals_ask(struct broker *broker, const struct approval_question *question,
                  struct approval **approval, char **error);

/* The same for one that is among the broker's already. After a failure it is gone. */
int approvals_queue(struct approval *asked, struct approval **approval, char **error);

/* How many seconds a question waits. */
int approvals_timeout(const struct broker *broker);

/* The asker has gone. Accepts NULL. */
void approvals_withdraw(struct approval *approval);

/* Refuses all that wait. The grants are left to a successor, or else end. */
void approvals_withdraw_all(struct broker *broker, bool saves_grants);

/* For a program that cannot be told itself, as most clients cannot in their protocol. */
void approvals_tell_commands(const struct approval *approval);

/* Whether an earlier yes covers the question. */
bool approvals_is_granted(const struct broker *broker, const struct approval_question *question);

/* Whether a yes is still in force. */
bool approvals_have_grants(const struct broker *broker);

/* Gives a new network the hosts that are granted. */
void approvals_follow_sandbox(struct broker *broker);
/* For a task's broker: takes up the account's grants as they are now. */
void approvals_reload(struct broker *broker);
void approvals_revoke_hosts(struct broker *broker, const char *by);

/* The requests of root and the approvers. */
void approvals_list(struct connection *connection);
void approvals_decide(struct connection *connection);
