/*
 * The managed policy: policy.conf and the drop-ins in policy.d, read and validated.
 *
 * Here and in the rest of this library, *error is set on failure to one line that the caller frees,
 * "FILE:LINE: what; fix". It is NULL only if memory ran out.
 */
#pragma once

#include "agent/lib/identity.h"
#include "agent/lib/list.h"

#include <jansson.h>
#include <stdbool.h>

struct policy;
struct rules;

/* Reads DIRECTORY/policy.conf and DIRECTORY/policy.d. Gives -ENOENT if policy.conf is missing. */
int policy_load(const char *directory, struct policy **policy, char **error);

/* For a process that may not open the installed policy's files by itself. */
struct policy_opener {
    int (*open)(const char *path, bool is_folder, char **error); /* as agent/lib/guard.h does */
    void (*name_tree)(char *name, size_t size);                  /* the applied tree, or "" */
};

int policy_load_through(const struct policy_opener *opener, struct policy **policy, char **error);

void policy_free(struct policy *policy);
void policy_freep(struct policy **policy);

/*
 * False if a file or folder may have changed since it was loaded; costs one stat call for each.
 * Timestamps cannot vouch for a file that was written just before it was read, so that also gives
 * false: load again and compare digests to learn whether anything really changed.
 */
bool policy_is_current(const struct policy *policy);

/* SHA-256 over the files' names and contents, in hex. Owned by the policy. */
const char *policy_digest(const struct policy *policy);

/* The name of the applied tree that the files were read from, or "". Owned by the policy. */
const char *policy_tree(const struct policy *policy);

/* An array of texts, one for each rule that does nothing or too much. Owned by the policy. */
const json_t *policy_warnings(const struct policy *policy);

/* A file to read in place of an installed one, or beside them. Its owner and mode do not matter. */
struct policy_candidate {
    const char *path;
    const char *name; /* "policy.conf", "policy.d/NAME", or the path of an included file */
};

/*
 * Like policy_load(), but an invalid policy is a result too. With a candidate, only that file can
 * be at fault: the faults of installed files are warnings.
 */
int policy_inspect(const char *directory, const struct policy_candidate *candidate,
                   struct policy **policy);

/*
 * The same for a copy of the policy's folder, whose owners and modes do not matter. An include
 * below /etc/paddock means the copy's file. With `for_this_host`, one that the copy lacks may also
 * be a file that was put there by hand, since `paddock apply` leaves those.
 */
int policy_inspect_copy(const char *directory, bool for_this_host, struct policy **policy);

/* An array of texts, "FILE:LINE: what; fix", that is empty for a valid policy. Owned by it. */
const json_t *policy_faults(const struct policy *policy);

/* 0 for a valid policy; otherwise what policy_load() gives. */
int policy_verdict(const struct policy *policy, char **error);

/* For a process that may not read the files: an account's rules as a text, which the caller frees.
 */
char *policy_export(const struct policy *policy, const struct settings_account *account);
/* A policy from that text; or if it is NULL, one with that fault. */
struct policy *policy_import(const char *text, const char *fault);

/* The rules of every file, in order. Owned by the policy. */
const struct rules *policy_rules(const struct policy *policy);
