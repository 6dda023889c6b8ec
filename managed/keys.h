/*
 * The one table of policy keys. Validation, merging, reports, the JSON Schema and paddock.conf(5)
 * all come from it. Everything here is static.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum key {
    KEY_WORKSPACES,
    KEY_SHELL,
    KEY_PRIVATE_HOME,
    KEY_ENV_SCRUB,
    KEY_ON_POLICY_CHANGE,
    KEY_DRAIN_TIMEOUT,
    KEY_STRAYS,
    KEY_TMP_SIZE,
    KEY_LIMIT_MEMORY,
    KEY_LIMIT_CPU,
    KEY_LIMIT_PROCESSES,
    KEY_LIMIT_DISK,
    KEY_TASKS_MAX,
    KEY_TASKS_KEEP,
    KEY_AUDIT_EXEC,
    KEY_AUDIT_FILES,
    KEY_CONTACT,
    KEY_APPROVAL_TIMEOUT,
    KEY_APPROVERS,
    KEY_ON_APPROVAL,
    KEY_ENVIRONMENT,
    KEY_EXPECT,
    KEY_LEARN,
    KEY_UNLOCK_USER,
    KEY_UNLOCK_PROJECT,
    KEY_ENABLED,
    KEY_FAIL_IF_UNAVAILABLE,
    KEY_BWRAP_PATH,
    KEY_AUTO_ALLOW_BASH_IF_SANDBOXED,
    KEY_ALLOW_UNSANDBOXED_COMMANDS,
    KEY_EXCLUDED_COMMANDS,
    KEY_ALLOW_MANAGED_EXCLUDED_COMMANDS_ONLY,
    KEY_ALLOW_DEBUGGING,
    KEY_ALLOW_NESTED_USER_NAMESPACES,
    KEY_ENABLE_WEAKER_NESTED_SANDBOX,
    KEY_IGNORE_VIOLATIONS,
    KEY_DEVICES,
    KEY_SEARCH_DEPTH,
    KEY_RESERVE_MISSING,
    KEY_ALLOW_GIT_CONFIG,
    KEY_OWN_REPOSITORIES,
    KEY_PROTECTED_EXCEPT,
    KEY_ALLOW_WRITE,
    KEY_ALLOW_READ,
    KEY_DENY_WRITE,
    KEY_DENY_READ,
    KEY_ALLOW_MANAGED_READ_PATHS_ONLY,
    KEY_FILESYSTEM_DISABLED,
    KEY_ALLOWED_DOMAINS,
    KEY_DENIED_DOMAINS,
    KEY_DENIED_RESOLVED_ADDRESSES,
    KEY_DENIED_DOMAIN_REASONS,
    KEY_NETWORK_ALLOW,
    KEY_NETWORK_ASK,
    KEY_NETWORK_DENY,
    KEY_NETWORK_ALLOW_READ,
    KEY_NETWORK_ALLOW_WRITE,
    KEY_NETWORK_ASK_READ,
    KEY_NETWORK_ASK_WRITE,
    KEY_NETWORK_DENY_READ,
    KEY_NETWORK_DENY_WRITE,
    KEY_NETWORK_GIT,
    KEY_NETWORK_PRESETS,
    KEY_STRIP_RESPONSE_HEADERS,
    KEY_ALLOW_MANAGED_DOMAINS_ONLY,
    KEY_STRICT_ALLOWLIST,
    KEY_ALLOW_UNIX_SOCKETS,
    KEY_ALLOW_ALL_UNIX_SOCKETS,
    KEY_BLOCK_UNIX_SOCKETS,
    KEY_HOST_PORTS,
    KEY_PUBLISH_PORTS,
    KEY_PARENT_PROXY,
    KEY_HTTP_PROXY_PORT,
    KEY_SOCKS_PROXY_PORT,
    KEY_TLS_TERMINATE,
    KEY_CREDENTIAL_FILES,
    KEY_CREDENTIAL_ENV_VARS,
    KEY_ALLOW_PLAINTEXT_INJECT,
    KEY_AWS_PAIRS,
    KEY_SIGV4,
    KEY_SSH_KEYS,
    KEY_PERMISSIONS_ALLOW,
    KEY_PERMISSIONS_DENY,
    KEY_PERMISSIONS_ASK,
    KEY_ADDITIONAL_DIRECTORIES,
    KEY_BLOCK_READS,
    KEY_ALLOW_MANAGED_PERMISSION_RULES_ONLY,
    KEY_COUNT,
};

/* Strongest first. */
enum scope {
    SCOPE_MANAGED,
    SCOPE_FLAG,
    SCOPE_LOCAL,
    SCOPE_PROJECT,
    SCOPE_USER,
    SCOPE_DEFAULT,
};

/* What one value, or one entry of a list, is. */
enum key_type {
    TYPE_BOOL,
    TYPE_NUMBER,
    TYPE_PORT,
    TYPE_SECONDS,
    TYPE_SIZE,
    TYPE_PERCENT,
    TYPE_TASKS,
    TYPE_COUNT,
    TYPE_TEXT,
    TYPE_CHOICE,
    TYPE_FILE,
    TYPE_PATH,
    TYPE_DEVICE,
    TYPE_DOMAIN,
    TYPE_ADDRESS,
    TYPE_URL_PATH,
    TYPE_TARGET,
    TYPE_METHOD,
    TYPE_REF,
    TYPE_PROXY,
    TYPE_COMMAND,
    TYPE_VARIABLE,
    TYPE_EXPRESSION,
    TYPE_KEY,
    TYPE_PERMISSION,
    TYPE_QUESTION,
    TYPE_RECORD,
    TYPE_ASSIGNMENTS,
    TYPE_REASONS,
    TYPE_VIOLATIONS,
};

/* The form of a key's value, or of a field in a record. */
struct key_form {
    const char *name;
    enum key_type type;
    bool list;
    bool required;
    bool or_one;                   /* of a list: one entry may stand for it */
    bool or_text;                  /* of a record: a text may stand for its first field */
    const char *const *choices;    /* TYPE_CHOICE; ends with NULL */
    const struct key_form *fields; /* TYPE_RECORD; ends with an unnamed field */
};

/* Which values lower the boundary. */
enum key_widens {
    WIDENS_NEVER,
    WIDENS_IF_SET,
    WIDENS_IF_TRUE,
    WIDENS_IF_FALSE,
    WIDENS_IF_MASK,
};

/* Who, besides the managed policy, has a say. */
enum key_access {
    ACCESS_MANAGED, /* nobody, in either direction */
    ACCESS_NARROW,  /* anyone may narrow */
    ACCESS_USER,    /* and it can be unlocked for the user */
    ACCESS_PROJECT, /* and for projects */
    ACCESS_DOMAINS, /* as for allowedDomains */
    ACCESS_FEEDS,   /* as for the key that each entry feeds */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows give the members in this order */
struct key_info {
    struct key_form form; /* its name is the dotted one */
    enum key_access access;
    enum key_widens widens;
    bool weakens;         /* a widening value is worth an auditor's attention */
    const char *fallback; /* the default, as JSON; NULL for none */
    const char *help;
    /* It came after format 1: while it is not set, the settings and their digest leave it out. */
    bool added;
};

extern const struct key_info key_table[KEY_COUNT];

/* What a profile has besides keys. Ends with an unnamed field. */
extern const struct key_form key_profile_fields[];

/* The dotted name, such as "sandbox.filesystem.denyRead". */
const char *key_name(enum key key);

/* KEY_COUNT when there is no such key. */
enum key key_find(const char *name);

/* Whether the entries from every file add up, as in a list or a map. */
bool key_is_list(enum key key);

/* Whether an empty list means to srt that nothing is allowed. Here it adds nothing. */
bool key_is_closed_when_empty(enum key key);

/* The key whose locks hold for this one: allowedDomains for any that allows hosts, or itself. */
enum key key_lock(enum key key);

/* Whether KEY_UNLOCK_USER or KEY_UNLOCK_PROJECT may name the key. */
bool key_can_unlock(enum key key, enum key unlock);

/* A form's choices as "a", "b" or "c". The caller frees it. */
char *key_list_choices(const struct key_form *form);

const char *scope_name(enum scope scope);
