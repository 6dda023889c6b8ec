/* Who the account is. Looked up again when a local file changes, and after a while otherwise. */
#pragma once

#include "agent/root/broker/broker.h"

/* Brings the account and its designation up to date. */
int identity_refresh(struct broker *broker, char **error);
