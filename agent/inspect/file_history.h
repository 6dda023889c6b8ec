/* What has lately happened to each name, by which events that say nothing new are dropped. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define HISTORY_SIZE 2048

/* Times are those of the wall clock, as files have them, in microseconds. */
struct trace {
    uint64_t key;
    uint64_t changed_at; /* the latest event that explains a new time on the file */
    uint64_t reported_at;
    pid_t writer;
    bool is_open, is_new, has_unreported;
    unsigned repeats;   /* writes that were no news */
    bool has_displaced; /* another name's trace, so what came before it is not known */
};

/* Starts zeroed. */
struct history {
    struct trace traces[HISTORY_SIZE];
};

/* For a file by its folder's id and its name. It is valid until the next call. */
struct trace *history_find(struct history *history, const void *id, size_t size, const char *name);

/*
 * Notes a fanotify event, and gives the part of its mask that is news. FAN_CLOSE_WRITE stays only
 * if no event tells of a write, so that the file's time has to.
 */
uint64_t history_sift(struct trace *trace, uint64_t mask, pid_t process, uint64_t now);
