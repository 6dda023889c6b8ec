/* The one rate limiter, and the clock. Times are in microseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define SECOND UINT64_C(1000000)

static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec / 1000;
}

/*
 * A token bucket, kept as the time at which it is full again; 0 at first. It fills in `capacity`.
 * Takes `cost` out, unless the bucket holds less.
 */
static inline bool rate_take(uint64_t *full_at, uint64_t cost, uint64_t capacity, uint64_t now)
{
    uint64_t then = (*full_at > now ? *full_at : now) + cost;

    if (then > now + capacity)
        return false;
    *full_at = then;
    return true;
}
