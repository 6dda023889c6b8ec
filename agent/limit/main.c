/*
 * paddock-limit: has systemd put an account's limits on its slice, and a caller into that slice.
 * The broker starts it. It keeps uid 0, which systemd asks for, and no capability.
 */
#include "agent/lib/cgroup.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"
#include "agent/limit/manager.h"
#include "agent/limit/tether.h"

#include <err.h>
#include <fcntl.h>
#include <systemd/sd-daemon.h>

#define PATIENCE (10 * SECOND)
#define PAUSE_US 1000

static const struct {
    const char *key, *file;
} limits[LIMIT_COUNT] = {
    [LIMIT_MEMORY] = {"limits.memory", "memory.max"},
    [LIMIT_CPU] = {"limits.cpu", "cpu.max"},
    [LIMIT_TASKS] = {"limits.processes", "pids.max"},
};

static struct amounts parse_amounts(char *text)
{
    struct amounts amounts;

    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        amounts.of[limit] = *text ? strtoll(text, &text, 10) : -1;
    return amounts;
}

/* As the kernel has them. cpu.max is a quota and then a period. */
static struct amounts read_amounts(const char *group)
{
    CLEANUP(freep) char *path = path_join(group, limits[LIMIT_CPU].file);
    struct amounts amounts;
    char text[64] = "";

    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if ((amounts.of[limit] = cgroup_number(group, limits[limit].file, "")) == INT64_MAX)
            amounts.of[limit] = -1;
    if (amounts.of[LIMIT_CPU] >= 0 && process_read(AT_FDCWD, path, text, sizeof(text)) > 0 &&
        strchr(text, ' '))
        amounts.of[LIMIT_CPU] =
            (amounts.of[LIMIT_CPU] * 100 - 1) / strtoll(strchr(text, ' '), NULL, 10) + 1;
    return amounts;
}

/* The first that the group does not have, or LIMIT_COUNT. Memory is counted in whole pages. */
static enum limit find_unmet(const char *group, const struct amounts *wanted)
{
    const struct amounts present = read_amounts(group);
    enum limit limit = 0;

    if (wanted->of[LIMIT_MEMORY] >= 0 && cgroup_number(group, "memory.swap.max", "") > 0)
        return LIMIT_MEMORY;
    for (; limit < LIMIT_COUNT; limit++) {
        int64_t amount = wanted->of[limit];

        if (amount >= 0 &&
            present.of[limit] != amount - (limit == LIMIT_MEMORY ? amount % getpagesize() : 0))
            break;
    }
    return limit;
}

static bool wait_a_little(uint64_t start)
{
    return clock_now(CLOCK_MONOTONIC) < start + PATIENCE && usleep(PAUSE_US) == 0;
}

/* The scope gets the limits of the group that the process leaves. */
static void move(pid_t process, const char *slice, const char *slice_group)
{
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    CLEANUP(freep) char *own = cgroup_of(process);
    CLEANUP(freep) char *scope = text_format("paddock-%d-%jx.scope", process, (uintmax_t)start);
    CLEANUP(freep) char *group = path_join(slice_group, scope);
    CLEANUP(closep) int stand_in = -1;
    struct amounts amounts;

    if (!own)
        errx(EXIT_FAILURE, "the calling process is gone");
    if (path_is_within(own, slice_group))
        return;
    if ((stand_in = tether_leave(own)) < 0)
        errx(EXIT_FAILURE, "cannot leave a process in the caller's control group");
    amounts = read_amounts(own);
    manager_start_scope(scope, slice, process, &amounts);
    while (own && !streq(own, group) && wait_a_little(start)) {
        free(own);
        own = cgroup_of(process);
    }
    if (!own || !streq(own, group) || tether_watch(stand_in, scope, group) < 0)
        errx(EXIT_FAILURE, "systemd has not moved the calling process to %s", slice);
}

static void check_controllers(const struct amounts *wanted)
{
    char present[256] = "";

    if (sd_booted() <= 0)
        errx(EXIT_FAILURE, "systemd does not run this host");
    process_read(AT_FDCWD, CGROUP_ROOT "/cgroup.controllers", present, sizeof(present));
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        size_t length = strcspn(limits[limit].file, ".");
        const char *word = present;

        while (*word &&
               (strcspn(word, " \n") != length || strncmp(word, limits[limit].file, length) != 0))
            word += strcspn(word, " \n") + 1;
        if (wanted->of[limit] >= 0 && !*word)
            errx(EXIT_FAILURE, "%s needs the %.*s controller of cgroup v2", limits[limit].key,
                 (int)length, limits[limit].file);
    }
}

int main(int argc, char **argv)
{
    char slice[32], group[96];
    struct amounts wanted;
    uint64_t start;
    bool changed;
    pid_t process;
    uid_t uid;

    if (argc != 4 || process_limit_capabilities(0) < 0)
        errx(2, "this program is started by paddockd");
    uid = strtoul(argv[1], NULL, 10);
    process = (pid_t)strtol(argv[2], NULL, 10);
    wanted = parse_amounts(argv[3]);
    snprintf(slice, sizeof(slice), ACCOUNT_SLICE_FORMAT, uid);
    snprintf(group, sizeof(group), ACCOUNT_CGROUP_FORMAT, uid);
    if (*argv[3])
        check_controllers(&wanted);
    changed = manager_pin(uid, slice, &wanted);
    if (!*argv[3])
        _exit(EXIT_SUCCESS);
    if (process > 0)
        move(process, slice, group);
    if (changed || find_unmet(group, &wanted) < LIMIT_COUNT)
        manager_set(slice, &wanted);
    for (start = clock_now(CLOCK_MONOTONIC);
         process > 0 && find_unmet(group, &wanted) < LIMIT_COUNT;)
        if (!wait_a_little(start))
            errx(EXIT_FAILURE, "systemd has not set %s on %s",
                 limits[find_unmet(group, &wanted) % LIMIT_COUNT].key, slice);
    _exit(EXIT_SUCCESS);
}
