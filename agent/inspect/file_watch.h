/* The recorder's end of file_stream.h: finds each change's session, and folds it into records. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes the stream, which comes into use when the last has been read out. -1 ends the watch. */
void file_watch_set(int fd);
bool file_watch_is_on(void);

/* Has all that happened until now put on record. Gives the time for the next function. */
uint64_t file_watch_catch_up(void);
bool file_watch_has_reached(uint64_t time);

/* When, by the monotonic clock, file_watch_run() has records to write; or 0. */
uint64_t file_watch_due(void);
void file_watch_run(void);
