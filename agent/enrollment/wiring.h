/*
 * Putting pam_paddock.so into PAM's stacks, taking it out, and checking that no service skips it.
 *
 * Each call gives a report that the caller owns:
 *   problems  [{service, problem, fix}]: entry points that would not confine; empty if all is well
 *   warnings  the same for other services, which Paddock would refuse but cannot reach
 *   files     the paths that were rewritten
 * A call that changes files changes none while there is a problem.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct wiring_place {
    const char *folder;        /* /etc/pam.d */
    const char *vendor_folder; /* /usr/lib/pam.d, which is only read */
    const char *module;        /* the module's file */
};

extern const struct wiring_place wiring_system;

/* Only reads, and needs no privilege. */
json_t *wiring_verify(const struct wiring_place *place);

/* Whether any stack names the module or has a bar, as none does before the first setup. */
bool wiring_is_present(const struct wiring_place *place);

json_t *wiring_add(const struct wiring_place *place);

/* With `bar`, a line that refuses Paddock's group, and needs no file of ours, takes each place. */
json_t *wiring_remove(const struct wiring_place *place, bool bar);

/* Whether the report has no problem. */
bool wiring_is_sound(const json_t *report);
