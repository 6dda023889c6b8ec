/* The fixed names that Paddock's programs share. */
#pragma once

#define PADDOCK_GROUP "paddock"
/* Each kind of helper has a user of its own. */
#define PADDOCK_EGRESS_USER "paddock-egress"
#define PADDOCK_FILES_USER "paddock-files"
#define PADDOCK_INSPECT_USER "paddock-inspect"
#define PADDOCK_KEYS_USER "paddock-keys"
#define PADDOCK_NOTIFY_USER "paddock-notify"
#define PADDOCK_POLICY_USER "paddock-policy"
#define PADDOCK_SESSION_USER "paddock-session"
#define PADDOCK_TERMINAL_USER "paddock-terminal"
#define PADDOCK_WATCH_USER "paddock-watch"

#define PADDOCK_SHELL PADDOCK_BIN_DIR "/paddock-sh"
#define PADDOCK_SHELL_AS_BASH PADDOCK_LIBEXEC_DIR "/bash"

#define PADDOCK_POLICY_DIR "/etc/paddock"
/* In it: the link to the tree that `paddock apply` has put in force. See agent/cli/policy/trees.h.
 */
#define POLICY_TREE_LINK ".current"
/* In such a tree: who applied it, as JSON. */
#define POLICY_TREE_NOTE ".applied"
#define PADDOCK_RUN_DIR "/run/paddock"
#define PADDOCK_SOCKET PADDOCK_RUN_DIR "/socket"
#define PADDOCK_RELAY_SOCKET PADDOCK_RUN_DIR "/relay"
/* A socket for each uid that has approvers, while it has a request or a grant. */
#define PADDOCK_APPROVERS_DIR PADDOCK_RUN_DIR "/approvers"
#define PADDOCK_STATE_DIR PADDOCK_RUN_DIR "/state"
#define PADDOCK_DATA_DIR "/var/lib/paddock"
#define GRANTS_FOLDER "grants" /* in that; it has a file for each uid with a standing approval */
#define PADDOCK_TASKS_DIR PADDOCK_DATA_DIR "/tasks"
/* A file for each uid that is frozen. */
#define PADDOCK_FROZEN_DIR PADDOCK_DATA_DIR "/frozen"
/* The boot, number and digest of the last `daemon-stop` record. */
#define PADDOCK_LAST_LINK PADDOCK_DATA_DIR "/chain"
#define PADDOCK_LOG_DIR "/var/log/paddock"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* systemd's own slice for a uid, which gets the account's limits. */
#define ACCOUNT_SLICE_FORMAT "user-%u.slice"
#define ACCOUNT_CGROUP_FORMAT CGROUP_ROOT "/user.slice/" ACCOUNT_SLICE_FORMAT
/* Of all drop-ins, systemd lets the one with the last name win, and no letter sorts after "~". */
#define ACCOUNT_DROP_INS_FORMAT "/run/systemd/system.control/" ACCOUNT_SLICE_FORMAT ".d"
#define ACCOUNT_LIMITS_FORMAT ACCOUNT_DROP_INS_FORMAT "/~paddock.conf"

/* How the files begin that `paddock doctor` has its probes try to write. */
#define PROBE_MARK PADDOCK_DATA_DIR "/doctor-"

/* Inside a sandbox. */
#define SANDBOX_FILES_DIR "/run/sandbox"
/* Where a view keeps the stand-ins for what it hides. */
#define SANDBOX_STORE_DIR SANDBOX_FILES_DIR "/views/vault/store"
/* Never exists. A reserved name is a link to it. */
#define SANDBOX_MISSING SANDBOX_FILES_DIR "/missing"
#define SANDBOX_RUNTIME_DIR_FORMAT "/run/user/%u"
/* A link with the text of /proc/self/ns/user, as it is for any process that is not nested. */
#define SANDBOX_USERS_LINK SANDBOX_FILES_DIR "/user-namespace"
#define SANDBOX_SHELL_VARIABLE "PADDOCK_REAL_SHELL"
#define SANDBOX_LOCK_DIR "/run/lock"
#define SANDBOX_HTTP_PORT 3128
#define SANDBOX_SOCKS_PORT 1080

/* Landlock opens the whole folder, so that look-ups outlast a restart. The other sockets are
 * masked. */
#define SSSD_SOCKET_DIR "/var/lib/sss/pipes"

/* The exit status of Paddock's own refusal. */
#define PADDOCK_EXIT_REFUSED 125
