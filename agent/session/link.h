/*
 * How the planner gets anything done: by asking. In a helper the broker answers. Under `paddock
 * run`, the same code answers in the same process. The requests are in agent/lib/plan_protocol.h.
 */
#pragma once

#include "agent/lib/audit/audit.h"
#include "agent/lib/message.h"
#include "agent/lib/plan_protocol.h"

typedef int link_fn(void *data, struct wire_message *request, struct wire_message *answer,
                    char **error);

/* `confined` says that this process can open no file for reading by itself. */
void link_set(link_fn *serve, void *data, bool confined);
bool link_is_confined(void);
/* The descriptor that stands for the sandbox's root in link_open(), or -1. */
void link_set_base(int root);

/* `answer` and `error` may be NULL. The caller clears and frees them; *error is set on any failure.
 */
int link_ask(struct wire_message *request, struct wire_message *answer, char **error);
/* For a request that gives a descriptor. */
int link_ask_for_fd(struct wire_message *request, char **error);

/* disk_open(), by whatever means this process has. */
int link_open(int root, const char *path, unsigned flags);
/* A regular file of the host's, for reading. */
int link_open_file(const char *path);

/* The record's message is the account's name and then the formatted text. */
int link_record(enum audit_event event, const struct audit_field *fields, char **error,
                const char *format, ...) PRINTF_LIKE(4);
