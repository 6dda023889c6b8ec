#include "agent/lib/audit/budget.h"

#include "agent/lib/audit/counter.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>

#define HOUR (3600 * SECOND)

static bool take(uint64_t *full_at, uint64_t bytes, uint64_t per_hour, uint64_t now)
{
    return rate_take(full_at, bytes * HOUR / per_hour, HOUR, now);
}

enum budget_verdict budget_spend(struct budget *budget, size_t size, uint64_t now)
{
    size_t start = MIN(size, BUDGET_SHORT_RECORD);

    if (!take(&budget->records, start + BUDGET_OVERHEAD, BUDGET_RECORD_BYTES_PER_HOUR, now))
        return BUDGET_NOTHING;
    return take(&budget->long_bytes, size - start, BUDGET_LONG_BYTES_PER_HOUR, now) ? BUDGET_WHOLE
                                                                                    : BUDGET_CUT;
}

enum budget_verdict budget_charge(const char *account, size_t size)
{
    CLEANUP(freep) char *path = text_format(PADDOCK_STATE_DIR "/budget-%s", account);
    CLEANUP(closep) int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    struct budget budget = {0};

    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0 &&
        pread(fd, &budget, sizeof(budget), 0) >= 0) {
        enum budget_verdict verdict = budget_spend(&budget, size, clock_now(CLOCK_BOOTTIME));

        if (pwrite(fd, &budget, sizeof(budget), 0) == sizeof(budget))
            return verdict;
    }
    /* With /run full nothing can be counted, so no long record is let through. */
    return size > BUDGET_SHORT_RECORD ? BUDGET_CUT : BUDGET_WHOLE;
}
