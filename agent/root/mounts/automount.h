/*
 * Automount points inside the sandbox. The host's automounter mounts in the host's namespace, and
 * the kernel would pass such a mount on writable and under no rule. So the mirror has autofs mounts
 * of its own in the same places, and this process answers for them. It alone is never held up by
 * one.
 */
#pragma once

#include "agent/lib/spawn.h"
#include "agent/root/mounts/mount_table.h"

#include <limits.h>
#include <sys/queue.h>

/* Starts with automounts_open(). */
struct automounts {
    int requests[2]; /* a pipe, which the kernel writes to */
    LIST_HEAD(, automount) all;
};

/* Whoever walks into `path` waits until this is answered. */
struct automount_request {
    int control; /* borrowed */
    unsigned long token;
    char path[PATH_MAX];
};

int automounts_open(struct automounts *automounts);

/* Nothing waits any longer. What is not mounted by now looks empty. */
void automounts_close(struct automounts *automounts);

/* A detached stand-in for one of the host's autofs mounts, or a negative errno. */
int automount_create(struct automounts *automounts, const struct mount_entry *original);

/* Whether an entry of the mirror's table is such a stand-in, made since automounts_open(). */
bool automount_is_ours(const struct automounts *automounts, const struct mount_entry *entry);

/* Whether the file is on an autofs. */
bool automount_holds(int fd);

/* False if none is waiting. */
bool automount_next_request(struct automounts *automounts, struct automount_request *request);

/* Starts a child that is the account and walks into the path on the host. It fails if it cannot. */
pid_t automount_on_host(const struct automount_request *request, const struct spawn_user *account);

void automount_answer(const struct automount_request *request, bool mounted);
