#include "agent/log/turns.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"
#include "agent/log/ledger.h"

#include <fcntl.h>
#include <search.h>
#include <sys/param.h>
#include <sys/stat.h>

#define BURST_TIME (BUDGET_BURST * SECOND / BUDGET_PER_SECOND)

struct payer {
    char *account;
    uint64_t full_at; /* when its budget is whole again */
    uint64_t turn;    /* the last round in which it had one */
};

static struct payer *find_payer(char *account)
{
    static void *payers;
    struct payer **found = tfind(&account, &payers, compare_texts), *payer;

    if (found)
        return *found;
    payer = allocate(1, sizeof(*payer));
    payer->account = copy_text(account);
    must(tsearch(payer, &payers, compare_texts));
    return payer;
}

/* The record that overdraws the budget is still taken. The next one waits until that is repaid. */
static void charge(struct payer *payer, size_t size, uint64_t now)
{
    payer->full_at =
        MAX(payer->full_at, now) + (size + BUDGET_OVERHEAD) * SECOND / BUDGET_PER_SECOND;
    if (payer->full_at > now + BURST_TIME) {
        CLEANUP(freep) char *path = text_format(QUEUE_DIR "/%c%s", QUEUE_SLOWED, payer->account);
        CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        time_t until = time(NULL) + (time_t)((payer->full_at - now - BURST_TIME) / SECOND);

        futimens(fd, (struct timespec[]){{until}, {until}});
    }
}

void turns_take(struct entries *waiting, struct round *round)
{
    static uint64_t turn;
    struct log_entry *following;

    turn++;
    round->next = UINT64_MAX;
    for (struct log_entry *entry = TAILQ_FIRST(waiting); entry; entry = following) {
        struct payer *payer = *entry->head.account ? find_payer(entry->head.account) : NULL;
        struct queue_frame frame = entry->head.frame;
        struct log_entry **source = entry->source;
        ssize_t size;

        following = TAILQ_NEXT(entry, links);
        /* An account that has had its turn may have more that is older than root's record. */
        if (frame.stamp > round->now || (!payer && round->has_taken)) {
            round->next = round->now;
            return;
        }
        if (payer && payer->turn == turn)
            continue;
        if (payer && !round->unlimited && payer->full_at > round->now + BURST_TIME) {
            round->next = MIN(round->next, payer->full_at - BURST_TIME);
            continue;
        }
        if ((size = ledger_add(waiting, entry)) < 0) {
            round->next = round->now + SECOND;
            return;
        }
        if (source)
            *source = NULL;
        if (payer) {
            charge(payer, size, round->now);
            payer->turn = turn;
        } else if (frame.event == AUDIT_DAEMON_START) {
            round->daemon_started = frame.stamp;
        }
        round->has_taken = true;
        round->next = round->now;
    }
}
