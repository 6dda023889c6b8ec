/*
 * A sandbox is kept by uid, and a uid can pass to another account. So the state folder notes whose
 * it is, in two lines: the name, and the inode and birth time of the home directory.
 */
#pragma once

struct broker;

/* After identity_refresh(): ends the sandbox and the approvals if they were another account's. */
int owner_check(struct broker *broker, char **error);

/* In the account's state folder. Its first line is the account's name. */
#define BROKER_OWNER_FILE "owner"
