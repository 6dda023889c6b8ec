/* What the proxy asks approvers. The data of both is the broker. */
#pragma once

#include "agent/root/network/hosts.h"

egress_ask_fn approvals_ask_for_host;
egress_ask_request_fn approvals_ask_for_request;
