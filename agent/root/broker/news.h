/* Hears of a change to any of root's files on which a running command's rules depend. */
#pragma once

#include "agent/root/broker/broker.h"

/* An inotify instance that counts against this uid's limits, or -1. */
int news_open_for(uid_t uid);

/* Watches those files, until news_rest(). Gives false if a change could go unheard. */
bool news_follow(struct broker *broker);

void news_rest(struct broker *broker);
