/* The PAM module's requests. A session lasts until its connection closes. */
#pragma once

#include "agent/root/broker/admission.h"

/* Gives the connection a session, on record, that lasts as long as it does. */
int session_open(struct admission *admission, const char *service);

/* Leaves the connection answered, waiting or closed. */
void session_handle(struct connection *connection);
