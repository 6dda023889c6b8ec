/* Cleanup attributes and the few one-line helpers that every part uses. Header only. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/*
 * The one convention for a failed allocation: the process ends, which refuses whatever it was about
 * to allow. Input is bounded before memory is taken for it, so no input can bring this about.
 */
__attribute__((returns_nonnull)) static inline void *must(void *allocated)
{
    if (!allocated) {
        fputs("paddock: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

static inline void *allocate(size_t count, size_t size)
{
    return must(calloc(count > 0 ? count : 1, size));
}

/* Makes room for one more element in an array of `count`, which only this function has grown. */
static inline void *grow(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : must(reallocarray(array, count * 2 + 2, size));
}

/* Gives NULL for NULL. */
static inline char *copy_text(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

/* For a text that holds a secret. */
static inline void wipep(char **text)
{
    if (*text)
        explicit_bzero(*text, strlen(*text));
    free(*text);
}

static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}

/* Leaves errno alone, and -1 behind. */
static inline void closep(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void fclosep(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline void closedirp(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

/* take_fd(&fd) and take_ptr(&pointer) move a value out of a variable with a cleanup attribute. */
static inline int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

static inline void *take_ptr(void *pointer)
{
    void *taken = *(void **)pointer;

    *(void **)pointer = NULL;
    return taken;
}

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* For qsort() and bsearch(), over inode numbers or structs that start with one. */
static inline int compare_inodes(const void *a, const void *b)
{
    return (*(const ino_t *)a > *(const ino_t *)b) - (*(const ino_t *)a < *(const ino_t *)b);
}

/* The same, over pointers to texts. */
static inline int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}
