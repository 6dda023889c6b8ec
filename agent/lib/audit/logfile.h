/* The files in /var/log/paddock. A line is written whole or not at all. */
#pragma once

/* These three texts make a line; see record.h. */
struct logfile_line {
    const char *head, *mark, *body;
};

/* Appends to the fallback file. */
int logfile_append(struct logfile_line line);

/* Appends to an account's overflow file. When that is full, it replaces the one before. */
int logfile_append_overflow(const char *account, struct logfile_line line);

/* Gives a negative errno if the fallback file would take no line now. */
int logfile_check(void);
