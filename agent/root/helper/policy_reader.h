/* Has paddock-policy read the managed policy. Root opens the files for it, and reads none. */
#pragma once

#include "agent/lib/list.h"
#include "agent/root/helper/helper.h"

/* Starts zeroed, but for the first two. */
struct policy_reader {
    /* May take the reader's terms, and the lists. `fault` is NULL if the policy is valid. */
    void (*done)(void *data, struct wire_message *lists, const char *fault);
    void *data;
    struct helper helper;
    struct wire_message terms;
    struct list stamps; /* what stamp_text() gave for each file and folder that was asked for */
};

/* Without an account, the policy is only checked. `done` is called once, perhaps from in here. */
void policy_reader_start(struct policy_reader *reader, sd_event *event,
                         const struct settings_account *account);

/* Whether none of the files can have changed since they were read. */
bool policy_reader_is_current(const struct policy_reader *reader);

void policy_reader_clear(struct policy_reader *reader);
