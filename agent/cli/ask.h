/* The paddock command's calls to the daemon. Each prints its own failure, and then gives NULL. */
#pragma once

#include "agent/cli/cli.h"
#include "agent/lib/message.h"

/* Sends the request, and clears it. Gives the report, which the caller owns. */
json_t *cli_ask(struct wire_message *request);

/* For a request with no field. It prints nothing. */
json_t *cli_ask_quietly(enum wire_type type, uid_t uid);

/* The same as cli_ask(), at the socket for the approvers of the request's account. */
json_t *cli_ask_as_approver(struct wire_message *request, bool quietly);

/* Joins the lists that the busy brokers give. Only root reaches other accounts'. */
json_t *cli_ask_all(enum wire_type type);

/* A member's text, or "". */
const char *cli_text(const json_t *object, const char *key);

/* For root: the account's tasks whose state folder has this file. */
void cli_list_live_tasks(uid_t uid, const char *with, struct list *names);
/* For root: adds the list that each running task answers with, whose first item gets its name. */
int cli_ask_tasks(json_t *all, enum wire_type type, uid_t uid);
