/*
 * The host's one reader of file events, paddock-files. It outlasts the daemon, and ends when it has
 * no more accounts, which takes the marks off the file systems.
 */
#pragma once

/* Owns its descriptors. The reader does not end by itself while the connection awaits a message. */
struct file_reader {
    int connection; /* for one RECORDER_WATCH */
    int holder;     /* a pidfd */
    int group;      /* the fanotify group that it reads */
};

/* Starts one if need be: on `old_group`, with the events that wait there, unless that is -1. */
int file_reader_reach(int old_group, struct file_reader *reader);
void file_reader_done(struct file_reader *reader);

/* Gives a connection that keeps a reader ready for its first account, and ends with that reader. */
int file_reader_stand_by(void);
