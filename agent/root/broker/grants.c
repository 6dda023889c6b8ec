/* The file is a list: the account's name, and for each grant its numbers and then its texts. */
#include "agent/root/broker/grants.h"
#include "agent/lib/paths.h"
#include "agent/lib/replace.h"
#include "agent/lib/text.h"
#include "agent/root/link/brokers.h"
#include "agent/root/mounts/reserve.h"

#define ITEMS_PER_GRANT (1 + APPROVAL_TEXTS)

void approval_write(const struct approval *approval, struct list *items)
{
    list_take(items, text_format("%d %jd %jd", approval->kind, (intmax_t)approval->asked,
                                 (intmax_t)approval->ends));
    for (size_t i = 0; i < APPROVAL_TEXTS; i++)
        list_take(items,
                  approval->texts[i] ? text_format("=%s", approval->texts[i]) : copy_text("-"));
}

struct approval *approval_read(struct broker *broker, const char *const *items)
{
    struct approval *approval = allocate(1, sizeof(*approval));
    char *rest;

    approval->broker = broker;
    approval->kind = strtoul(*items ? *items++ : "", &rest, 10) % APPROVAL_KINDS;
    approval->asked = strtoll(rest, &rest, 10);
    approval->ends = strtoll(rest, NULL, 10);
    for (size_t i = 0; i < APPROVAL_TEXTS && items[i]; i++)
        approval->texts[i] = *items[i] == '=' ? copy_text(items[i] + 1) : NULL;
    TAILQ_INSERT_TAIL(&broker->approvals->all, approval, link);
    return approval;
}

void grants_save(const struct broker *broker)
{
    CLEANUP(closep) int folder = reserve_open_data(GRANTS_FOLDER);
    CLEANUP(freep) char *name = text_format("%u", broker->uid);
    CLEANUP(list_clear) struct list items = {0};
    const struct approval *grant;

    list_add(&items, identity_name(broker));
    TAILQ_FOREACH (grant, &broker->approvals->all, link)
        if (grant->granted)
            approval_write(grant, &items);
    if (items.count == 1 ||
        replace_with(folder, name, 0600, (const char *const *)items.items, true) < 0)
        unlinkat(folder, name, 0);
    /* A power cut must not bring back what was revoked. */
    fsync(folder);
    brokers_tell_of_news();
}

void grants_load(struct broker *broker)
{
    CLEANUP(freep) char *path = text_format(PADDOCK_DATA_DIR "/" GRANTS_FOLDER "/%u", broker->uid);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    CLEANUP(list_clear) struct list items = {0};

    if (fd < 0 || list_read(&items, fd) < 0 || items.count == 0 ||
        !streq(items.items[0], identity_name(broker)))
        return;
    for (size_t at = 1; at + ITEMS_PER_GRANT <= items.count; at += ITEMS_PER_GRANT)
        approval_read(broker, (const char *const *)items.items + at)->granted = true;
}
