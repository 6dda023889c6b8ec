/*
 * Decides which views an account has, and what is in them. A view is a copy of the base's mount
 * namespace with the file rules of one set of settings applied. The mounts are made at the other
 * end of the link; see agent/session/link.h. *error is one line that the caller frees.
 */
#pragma once

#include "agent/lib/message.h"
#include "agent/session/files/tree.h"
#include "agent/session/files/views_options.h"
#include "managed/settings.h"

struct views;

struct views *views_new(const struct views_options *options);
/* Asks for nothing: running commands keep their views and reservations. Accepts NULL. */
void views_free(struct views *views);

/* Takes what a message says of the host and of the ceiling's version. */
void views_take_news(struct views *views, const struct wire_message *message);

/*
 * The view for a command that starts now, built or repaired if need be. Settings that differ in
 * allowNestedUserNamespaces, blockUnixSockets or the socket paths never share one. With `alone`, it
 * is a new one that no other command gets.
 */
int views_get(struct views *views, struct settings *settings, bool alone, ino_t *id, char **error);

/*
 * Keeps the rules holding in the views that are in use. To be called when views_have_news() says
 * so, when a view has lost its last process, and when the settings have changed. `boundary` is the
 * account's settings outside any project, or NULL while they are invalid. The uses are sorted by
 * id. A view that cannot be repaired is evicted. An id that is not a view's, such as a nested
 * sandbox's, is left alone until the boundary narrows.
 */
int views_maintain(struct views *views, struct settings *boundary, struct view_use *uses,
                   size_t n_uses, char **error);

/*
 * Waits until a file has changed that matters to a view in use. Gives false if there is no such
 * view, and otherwise as watch_await_news() does. Asks for nothing that it cannot do without.
 */
bool views_await_change(struct views *views, int other, uint64_t deadline);
/* Whether views_maintain() has work in a view in use. */
bool views_have_news(struct views *views);
/*
 * Once that has said no: whether an event will come before it says yes. If not, as on a file
 * server, it is to be asked more than once a second.
 */
bool views_are_heard(const struct views *views);

/* Applies the rules again in those views. What can wait is left to views_maintain(). */
void views_mend(struct views *views);

/* What a command in this view should be told at its start, or NULL. The caller frees it. */
char *views_notice(struct views *views, ino_t id);

/* A toolchain at or below this folder that the view hides, or NULL. Valid until the next call. */
const char *views_hidden_toolchain(struct views *views, ino_t id, const char *folder);

/* What a view gives at a normal path, by what is known already: it follows no link, and costs
 * nothing. */
enum access views_guess_access(struct views *views, ino_t id, const char *path);

/* Applies the rules again in a view that has been given a mount. */
int views_reapply(struct views *views, ino_t id, char **error);

/*
 * Whether the system's stores of CAs get stand-ins, which must have been written by now. Views in
 * use gain them with views_maintain(), and never lose them.
 */
void views_trust_proxy(struct views *views, bool trusts);
/* Gives them at once to a view that views_get() has just made without them. */
int views_follow_trust(struct views *views, ino_t id, char **error);

/* Drops the views that are neither in use nor of any more use. */
void views_let_go(struct views *views);
