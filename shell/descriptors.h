/*
 * The descriptors that the shell inherited. One of a host directory is a way out of the sandbox,
 * and one of a host file can be opened again, for writing, through /proc.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Fills a closed 0, 1 or 2 until exec, so that nothing of the shell's own takes that number. */
void descriptors_hold_standard(void);

/*
 * Closes those of directories, and of terminals from 3 on. Puts a pipe in the place of each
 * read-only one that the account could open for writing. If the shell is `inside`, what belongs to
 * the shell's own view is left alone.
 *
 * Gives the number of descriptors that remain, and lists as many as fit. Exits on failure.
 */
size_t descriptors_make_safe(bool inside, int *list, size_t size);

/* Lets go of them, all but stderr, so that a pipe ends when the command closes it. */
void descriptors_release(const int *list, size_t count);
