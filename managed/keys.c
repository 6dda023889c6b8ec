#include "managed/keys.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/text.h"

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define ADDED .added = true
#define LIST .list = true
#define REQUIRED .required = true
#define ONE_OR_MORE .list = true, .or_one = true
#define RULES(names) TYPE_RECORD, LIST, .fields = (names), .or_text = true

static const struct key_form tls_fields[] = {
    {"caCertPath", TYPE_FILE},
    {"caKeyPath", TYPE_FILE},
    {"excludeDomains", TYPE_DOMAIN, LIST},
    {"extraCaCertPaths", TYPE_FILE, LIST},
    {NULL},
};

static const struct key_form credential_file_fields[] = {
    {"path", TYPE_PATH, REQUIRED},
    {"mode", TYPE_CHOICE, REQUIRED, CHOICES("deny", "mask")},
    {"injectHosts", TYPE_DOMAIN, LIST},
    {"extract", TYPE_EXPRESSION},
    {"valueFile", TYPE_FILE},
    {"injectInto", TYPE_CHOICE, LIST, CHOICES("headers", "body")},
    {"onExtractNoMatch", TYPE_CHOICE, CHOICES("deny", "warn", "error")},
    {"decode", TYPE_CHOICE, CHOICES("jwt")},
    {"maskClaims", TYPE_TEXT, LIST},
    {"maskDuplicates", TYPE_BOOL},
    {"exclusive", TYPE_BOOL},
    {NULL},
};

static const struct key_form credential_variable_fields[] = {
    {"name", TYPE_VARIABLE, REQUIRED},
    {"mode", TYPE_CHOICE, REQUIRED, CHOICES("deny", "mask")},
    {"injectHosts", TYPE_DOMAIN, LIST},
    {"extract", TYPE_EXPRESSION},
    {"valueFile", TYPE_FILE},
    {"injectInto", TYPE_CHOICE, LIST, CHOICES("headers", "body")},
    {"onExtractNoMatch", TYPE_CHOICE, CHOICES("deny", "warn", "error")},
    {"decode", TYPE_CHOICE, CHOICES("jwt")},
    {"maskClaims", TYPE_TEXT, LIST},
    {"maskDuplicates", TYPE_BOOL},
    {"exclusive", TYPE_BOOL},
    {NULL},
};

static const struct key_form aws_pair_fields[] = {
    {"accessKeyIdVar", TYPE_VARIABLE, REQUIRED},
    {"secretAccessKeyVar", TYPE_VARIABLE, REQUIRED},
    {"sessionTokenVar", TYPE_VARIABLE},
    {NULL},
};

static const struct key_form sigv4_fields[] = {
    {"streaming", TYPE_CHOICE, CHOICES("deny", "passthrough")},
    {"presigned", TYPE_CHOICE, CHOICES("deny", "passthrough")},
    {"sigv4a", TYPE_CHOICE, CHOICES("deny", "passthrough")},
    {NULL},
};

static const struct key_form ssh_key_fields[] = {
    {"valueFile", TYPE_FILE, REQUIRED},
    {"knownHosts", TYPE_FILE, REQUIRED},
    {NULL},
};

static const struct key_form published_port_fields[] = {
    {"port", TYPE_PORT, REQUIRED},
    {"hostPort", TYPE_PORT, REQUIRED},
    {NULL},
};

static const struct key_form assignment_fields[] = {
    {"name", TYPE_VARIABLE, REQUIRED},
    {"value", TYPE_TEXT, REQUIRED},
    {NULL},
};

static const struct key_form reason_fields[] = {
    {"domain", TYPE_DOMAIN, REQUIRED},
    {"reason", TYPE_TEXT, REQUIRED},
    {NULL},
};

static const struct key_form exception_fields[] = {
    {"path", TYPE_URL_PATH, ONE_OR_MORE},
    {"domain", TYPE_DOMAIN, ONE_OR_MORE},
    {"mutations", TYPE_TEXT, LIST},
    {"when", TYPE_TEXT},
    {NULL},
};

static const struct key_form allow_fields[] = {
    {"domain", TYPE_DOMAIN, ONE_OR_MORE, REQUIRED},
    {"path", TYPE_URL_PATH, ONE_OR_MORE},
    {"access", TYPE_CHOICE, CHOICES("read")},
    {"methods", TYPE_METHOD, ONE_OR_MORE},
    {"mutations", TYPE_TEXT, LIST},
    {"unless", RULES(exception_fields)},
    {"reason", TYPE_TEXT},
    {"when", TYPE_TEXT},
    {NULL},
};

static const struct key_form restrict_fields[] = {
    {"domain", TYPE_DOMAIN, ONE_OR_MORE, REQUIRED},
    {"path", TYPE_URL_PATH, ONE_OR_MORE},
    {"access", TYPE_CHOICE, CHOICES("write")},
    {"methods", TYPE_METHOD, ONE_OR_MORE},
    {"mutations", TYPE_TEXT, LIST},
    {"unless", RULES(exception_fields)},
    {"reason", TYPE_TEXT},
    {"when", TYPE_TEXT},
    {"yesLasts", TYPE_CHOICE, CHOICES("request", "session")},
    {"yesCovers", TYPE_URL_PATH, ONE_OR_MORE},
    {NULL},
};

static const struct key_form target_exception_fields[] = {
    {"path", TYPE_TARGET, ONE_OR_MORE},
    {"when", TYPE_TEXT},
    {NULL},
};

static const struct key_form target_fields[] = {
    {"path", TYPE_TARGET, ONE_OR_MORE, REQUIRED},
    {"unless", RULES(target_exception_fields)},
    {"reason", TYPE_TEXT},
    {"when", TYPE_TEXT},
    {NULL},
};

static const struct key_form git_fields[] = {
    {"repository", TYPE_TARGET, REQUIRED},
    {"push", TYPE_REF, LIST},
    {"ask", TYPE_REF, LIST},
    {"delete", TYPE_BOOL},
    {NULL},
};

static const struct key_form preset_fields[] = {
    {"name", TYPE_CHOICE, REQUIRED, CHOICES("npm", "pypi", "cargo", "go", "maven", "oci")},
    {"host", TYPE_TARGET, REQUIRED},
    {NULL},
};

static const struct key_form violation_fields[] = {
    {"command", TYPE_COMMAND, REQUIRED},
    {"hosts", TYPE_TEXT, LIST, REQUIRED},
    {NULL},
};

static const struct key_form expectation_fields[] = {
    {"account", TYPE_TEXT, REQUIRED}, {"groups", TYPE_TEXT, LIST},   {"home", TYPE_FILE},
    {"allow", TYPE_QUESTION, LIST},   {"deny", TYPE_QUESTION, LIST}, {NULL},
};

const struct key_form key_profile_fields[] = {
    {"name", TYPE_TEXT, REQUIRED},
    {"accounts", TYPE_TEXT, LIST},
    {"groups", TYPE_TEXT, LIST},
    {NULL},
};

// clang-format off
const struct key_info key_table[KEY_COUNT] = {
    [KEY_WORKSPACES] = {
        {"workspaces", TYPE_PATH, LIST}, ACCESS_MANAGED, WIDENS_IF_SET, false, "[\"~/work\"]",
        "Writable roots. A command that starts in the home directory starts in the first."},
    [KEY_SHELL] = {
        {"shell", TYPE_FILE}, ACCESS_MANAGED, WIDENS_NEVER, false, "\"/bin/bash\"",
        "The real shell, which paddock-sh runs inside the sandbox."},
    [KEY_PRIVATE_HOME] = {
        {"privateHome", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_TRUE, false, "false",
        "Writes to the home directory go to a lasting private copy that nothing outside reads."},
    [KEY_ENV_SCRUB] = {
        {"envScrub", TYPE_BOOL}, ACCESS_NARROW, WIDENS_IF_FALSE, false, "false",
        "Removes well-known credential variables, and turns off excludedCommands, "
        "allowUnsandboxedCommands, allowNestedUserNamespaces and filesystem.disabled. "
        "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB=1 in a command's environment sets it too."},
    [KEY_ON_POLICY_CHANGE] = {
        {"onPolicyChange", TYPE_CHOICE, CHOICES("drain", "narrow", "kill")}, ACCESS_MANAGED, WIDENS_NEVER,
        false, "\"narrow\"",
        "Whether processes under older file rules run on, lose what the new rules take away, or are "
        "ended."},
    [KEY_DRAIN_TIMEOUT] = {
        {"drainTimeout", TYPE_SECONDS}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "How long processes under older file rules may run on."},
    [KEY_STRAYS] = {
        {"strays", TYPE_CHOICE, CHOICES("report", "kill")}, ACCESS_MANAGED, WIDENS_NEVER, false,
        "\"report\"",
        "What happens to a process of the account that is found outside its sandbox."},
    [KEY_TMP_SIZE] = {
        {"tmpSize", TYPE_SIZE}, ACCESS_MANAGED, WIDENS_NEVER, false, "\"2G\"",
        "The size of the account's /tmp, which is held in memory."},
    [KEY_LIMIT_MEMORY] = {
        {"limits.memory", TYPE_SIZE}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "The most memory for all of the account's processes and temporary files. It gets no swap.",
        ADDED},
    [KEY_LIMIT_CPU] = {
        {"limits.cpu", TYPE_PERCENT}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "The most processor time for the account, where \"100%\" is one processor.", ADDED},
    [KEY_LIMIT_PROCESSES] = {
        {"limits.processes", TYPE_TASKS}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "The most processes and threads that the account may have at once.", ADDED},
    [KEY_LIMIT_DISK] = {
        {"limits.disk", TYPE_SIZE}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "The most that one task may write.", ADDED},
    [KEY_TASKS_MAX] = {
        {"tasks.max", TYPE_COUNT}, ACCESS_MANAGED, WIDENS_NEVER, false, "64",
        "How many tasks the account may have that are neither applied nor discarded.", ADDED},
    [KEY_TASKS_KEEP] = {
        {"tasks.keep", TYPE_SECONDS}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "How long a task is kept after its end. Without it, a task stays until it is discarded.",
        ADDED},
    [KEY_AUDIT_EXEC] = {
        {"auditExec", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE, true, "true",
        "Writes an exec record for every program started inside."},
    [KEY_AUDIT_FILES] = {
        {"auditFiles", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE, true, NULL,
        "Writes file records for what changes in the writable roots, unless it is false. It needs "
        "auditExec.", ADDED},
    [KEY_CONTACT] = {
        {"contact", TYPE_TEXT}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "Whom to ask. Shown with refusals."},
    [KEY_APPROVAL_TIMEOUT] = {
        {"approvalTimeout", TYPE_SECONDS}, ACCESS_MANAGED, WIDENS_NEVER, false, "60",
        "How long a request waits for approval before it is refused."},
    [KEY_APPROVERS] = {
        {"approvers", TYPE_TEXT, LIST}, ACCESS_MANAGED, WIDENS_IF_SET, false, NULL,
        "Groups whose members may answer the account's requests without root. A designated account "
        "never may.", ADDED},
    [KEY_ON_APPROVAL] = {
        {"onApproval", TYPE_FILE}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "A program of root's that gets each new request as JSON on its standard input. It runs as "
        "the user paddock-notify.", ADDED},
    [KEY_ENVIRONMENT] = {
        {"environment", TYPE_ASSIGNMENTS, .fields = assignment_fields}, ACCESS_MANAGED,
        WIDENS_NEVER, false, NULL,
        "Variables to set inside. A value that starts with ~/ starts at the account's home. "
        "Paddock's own cannot be set.", ADDED},
    [KEY_EXPECT] = {
        {"expect", TYPE_RECORD, LIST, .fields = expectation_fields}, ACCESS_MANAGED, WIDENS_NEVER,
        false, NULL,
        "Tests of the policy: what it must allow and deny to an account, such as \"connect "
        "git.example.com:443\" or \"read ~/.aws\". A failed one fails \"paddock check\" and "
        "\"paddock apply\".", ADDED},
    [KEY_LEARN] = {
        {"learn", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_TRUE, true, NULL,
        "Allows unlisted hosts, on record, and records refused reads and writes, for \"paddock "
        "suggest\". Deny lists, guarded addresses and the file rules hold.", ADDED},
    [KEY_UNLOCK_USER] = {
        {"unlock.user", TYPE_KEY, LIST}, ACCESS_MANAGED, WIDENS_IF_SET, false, NULL,
        "Keys that the user's file and --settings may widen. \"*\" is every key that allows it."},
    [KEY_UNLOCK_PROJECT] = {
        {"unlock.project", TYPE_KEY, LIST}, ACCESS_MANAGED, WIDENS_IF_SET, false, NULL,
        "Keys that project and local files may widen, provided that the account can neither write "
        "nor replace the file. \"*\" is every key that allows it."},
    [KEY_ENABLED] = {
        {"sandbox.enabled", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE, true, "true",
        "If false, commands run unconfined, on record."},
    [KEY_FAIL_IF_UNAVAILABLE] = {
        {"sandbox.failIfUnavailable", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE, true, "true",
        "If false, a command runs unconfined, with a warning, when the sandbox cannot be built. "
        "A bad policy or an absent daemon still refuses."},
    [KEY_BWRAP_PATH] = {
        {"sandbox.bwrapPath", TYPE_FILE}, ACCESS_MANAGED, WIDENS_NEVER, false, "\"/usr/bin/bwrap\"",
        "The bubblewrap program."},
    [KEY_AUTO_ALLOW_BASH_IF_SANDBOXED] = {
        {"sandbox.autoAllowBashIfSandboxed", TYPE_BOOL}, ACCESS_NARROW, WIDENS_IF_TRUE, false,
        "true",
        "If false, each command waits for approval."},
    [KEY_ALLOW_UNSANDBOXED_COMMANDS] = {
        {"sandbox.allowUnsandboxedCommands", TYPE_BOOL}, ACCESS_USER, WIDENS_IF_TRUE, true, "false",
        "Lets \"paddock exec --unsandboxed\" ask for approval."},
    [KEY_EXCLUDED_COMMANDS] = {
        {"sandbox.excludedCommands", TYPE_COMMAND, LIST}, ACCESS_USER, WIDENS_IF_SET, true, NULL,
        "Commands that run outside the sandbox. \"docker\" is exact, and \"docker *\" takes "
        "arguments. Text with an operator, substitution, redirection or assignment stays inside, "
        "and so does unshare."},
    [KEY_ALLOW_MANAGED_EXCLUDED_COMMANDS_ONLY] = {
        {"sandbox.allowManagedExcludedCommandsOnly", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE,
        false, NULL,
        "Only managed excludedCommands entries count, whatever is unlocked.", ADDED},
    [KEY_ALLOW_DEBUGGING] = {
        {"sandbox.allowDebugging", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_TRUE, false, NULL,
        "Lets debuggers, lsof and ss see the processes of the account's other commands, also where "
        "the kernel has Landlock for sockets, which then goes unused. The shipped policy sets it.",
        ADDED},
    [KEY_ALLOW_NESTED_USER_NAMESPACES] = {
        {"sandbox.allowNestedUserNamespaces", TYPE_BOOL}, ACCESS_USER, WIDENS_IF_TRUE, true,
        "false",
        "Lets commands make user namespaces and mounts, as browsers and nested sandboxes do. This "
        "lowers the file boundary. False from any scope wins."},
    [KEY_ENABLE_WEAKER_NESTED_SANDBOX] = {
        {"sandbox.enableWeakerNestedSandbox", TYPE_BOOL}, ACCESS_PROJECT, WIDENS_IF_TRUE, true,
        "false",
        "Reuses the container's /proc where a new one cannot be mounted."},
    [KEY_IGNORE_VIOLATIONS] = {
        {"sandbox.ignoreViolations", TYPE_VIOLATIONS, .fields = violation_fields}, ACCESS_PROJECT,
        WIDENS_IF_SET, false, NULL,
        "For each command pattern, hosts and paths to leave out of the note that follows a failed command. "
        "Audit records are written all the same."},
    [KEY_DEVICES] = {
        {"sandbox.devices", TYPE_DEVICE, LIST}, ACCESS_MANAGED, WIDENS_IF_SET, true, NULL,
        "Device nodes to pass in, such as /dev/nvidia*."},
    [KEY_SEARCH_DEPTH] = {
        {"sandbox.protectedPaths.searchDepth", TYPE_NUMBER}, ACCESS_MANAGED, WIDENS_NEVER, false,
        "3",
        "How many folders below a workspace to look for repositories to protect."},
    [KEY_RESERVE_MISSING] = {
        {"sandbox.protectedPaths.reserveMissing", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE, true,
        "true",
        "Holds a missing protected name with an empty file or folder, so that it cannot be created."},
    [KEY_ALLOW_GIT_CONFIG] = {
        {"sandbox.protectedPaths.allowGitConfig", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_TRUE, true,
        "false",
        "Leaves .git/config writable."},
    [KEY_OWN_REPOSITORIES] = {
        {"sandbox.protectedPaths.ownRepositories", TYPE_CHOICE,
         CHOICES("free", "protected", "guarded")}, ACCESS_MANAGED, WIDENS_NEVER, false, "\"free\"",
        "Whether the account's own repositories within searchDepth of a workspace have protected "
        "paths. \"guarded\" is read as \"free\", with a warning."},
    [KEY_PROTECTED_EXCEPT] = {
        {"sandbox.protectedPaths.except", TYPE_CHOICE, LIST,
         CHOICES(".claude", ".mcp.json", ".vscode", ".idea", ".gitconfig", ".gitmodules", ".profile",
                 ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".zshenv", ".zprofile",
                 ".zshrc", ".zlogin")}, ACCESS_MANAGED, WIDENS_IF_SET, true, NULL,
        "Protected names to leave writable in workspaces and repositories.", ADDED},
    [KEY_ALLOW_WRITE] = {
        {"sandbox.filesystem.allowWrite", TYPE_PATH, LIST}, ACCESS_PROJECT, WIDENS_IF_SET, false,
        NULL,
        "Writable paths besides the workspaces. Never opens a protected or denied path."},
    [KEY_ALLOW_READ] = {
        {"sandbox.filesystem.allowRead", TYPE_PATH, LIST}, ACCESS_PROJECT, WIDENS_IF_SET, false,
        NULL,
        "Readable paths within hidden ones. Only a managed rule opens a managed deny."},
    [KEY_DENY_WRITE] = {
        {"sandbox.filesystem.denyWrite", TYPE_PATH, LIST}, ACCESS_NARROW, WIDENS_NEVER, false, NULL,
        "Paths that stay read-only. A deny beats every allow."},
    [KEY_DENY_READ] = {
        {"sandbox.filesystem.denyRead", TYPE_PATH, LIST}, ACCESS_NARROW, WIDENS_NEVER, false, NULL,
        "Paths to hide. Between this and allowRead, the longest path wins."},
    [KEY_ALLOW_MANAGED_READ_PATHS_ONLY] = {
        {"sandbox.filesystem.allowManagedReadPathsOnly", TYPE_BOOL}, ACCESS_MANAGED,
        WIDENS_IF_FALSE, false, "false",
        "Only managed allowRead entries count, whatever is unlocked."},
    [KEY_FILESYSTEM_DISABLED] = {
        {"sandbox.filesystem.disabled", TYPE_BOOL}, ACCESS_USER, WIDENS_IF_TRUE, true, "false",
        "Drops the file rules and keeps the network's. Locked once the managed policy has any "
        "file rule."},
    [KEY_ALLOWED_DOMAINS] = {
        {"sandbox.network.allowedDomains", TYPE_DOMAIN, LIST}, ACCESS_PROJECT, WIDENS_IF_SET, false,
        NULL,
        "Hosts that commands may reach. With none, there is no network."},
    [KEY_DENIED_DOMAINS] = {
        {"sandbox.network.deniedDomains", TYPE_DOMAIN, LIST}, ACCESS_NARROW, WIDENS_NEVER, false,
        NULL,
        "Hosts to refuse. A deny beats every allow."},
    [KEY_DENIED_RESOLVED_ADDRESSES] = {
        {"sandbox.network.deniedResolvedAddresses", TYPE_ADDRESS, LIST}, ACCESS_NARROW,
        WIDENS_NEVER, false, NULL,
        "Addresses and ranges that an allowed name must not resolve to."},
    [KEY_DENIED_DOMAIN_REASONS] = {
        {"sandbox.network.deniedDomainReasons", TYPE_REASONS, .fields = reason_fields},
        ACCESS_NARROW, WIDENS_NEVER, false, NULL,
        "For an entry of deniedDomains, a text to show with the refusal."},
    [KEY_NETWORK_ALLOW] = {
        {"sandbox.network.allow", RULES(allow_fields)}, ACCESS_DOMAINS, WIDENS_IF_SET, false, NULL,
        "Requests to allow. A host that has such a rule gets no others, whatever allowedDomains "
        "says.", ADDED},
    [KEY_NETWORK_ASK] = {
        {"sandbox.network.ask", RULES(restrict_fields)}, ACCESS_NARROW, WIDENS_NEVER, false, NULL,
        "Requests that wait for approval. An ask beats an allow.", ADDED},
    [KEY_NETWORK_DENY] = {
        {"sandbox.network.deny", RULES(restrict_fields)}, ACCESS_NARROW, WIDENS_NEVER, false, NULL,
        "Requests to refuse. A deny beats an ask and an allow.", ADDED},
    [KEY_NETWORK_ALLOW_READ] = {
        {"sandbox.network.allowRead", RULES(target_fields)}, ACCESS_DOMAINS, WIDENS_IF_SET, false,
        NULL, "Allows reads of HOST/PATH.", ADDED},
    [KEY_NETWORK_ALLOW_WRITE] = {
        {"sandbox.network.allowWrite", RULES(target_fields)}, ACCESS_DOMAINS, WIDENS_IF_SET, false,
        NULL, "Allows reads and writes of HOST/PATH.", ADDED},
    [KEY_NETWORK_ASK_READ] = {
        {"sandbox.network.askRead", RULES(target_fields)}, ACCESS_NARROW, WIDENS_NEVER, false, NULL,
        "Reads and writes of HOST/PATH wait for approval.", ADDED},
    [KEY_NETWORK_ASK_WRITE] = {
        {"sandbox.network.askWrite", RULES(target_fields)}, ACCESS_NARROW, WIDENS_NEVER, false,
        NULL, "Writes of HOST/PATH wait for approval.", ADDED},
    [KEY_NETWORK_DENY_READ] = {
        {"sandbox.network.denyRead", RULES(target_fields)}, ACCESS_NARROW, WIDENS_NEVER, false,
        NULL, "Refuses reads and writes of HOST/PATH.", ADDED},
    [KEY_NETWORK_DENY_WRITE] = {
        {"sandbox.network.denyWrite", RULES(target_fields)}, ACCESS_NARROW, WIDENS_NEVER, false,
        NULL, "Refuses writes of HOST/PATH.", ADDED},
    [KEY_NETWORK_GIT] = {
        {"sandbox.network.git", TYPE_RECORD, LIST, .fields = git_fields}, ACCESS_MANAGED,
        WIDENS_IF_SET, false, NULL,
        "Repositories that can be fetched over HTTP, and the refs that can be pushed to them.",
        ADDED},
    [KEY_NETWORK_PRESETS] = {
        {"sandbox.network.presets", TYPE_RECORD, LIST, .fields = preset_fields}, ACCESS_MANAGED,
        WIDENS_IF_SET, false, NULL,
        "Package registries to install from, but not to publish to. The names are npm, pypi, "
        "cargo, go, maven and oci.", ADDED},
    [KEY_STRIP_RESPONSE_HEADERS] = {
        {"sandbox.network.stripResponseHeaders", TYPE_TEXT, LIST}, ACCESS_NARROW, WIDENS_NEVER,
        false, NULL,
        "Headers to take out of responses, on every connection that the proxy reads.", ADDED},
    [KEY_ALLOW_MANAGED_DOMAINS_ONLY] = {
        {"sandbox.network.allowManagedDomainsOnly", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE,
        false, "false",
        "Only managed allowedDomains entries count, whatever is unlocked. Implies "
        "strictAllowlist."},
    [KEY_STRICT_ALLOWLIST] = {
        {"sandbox.network.strictAllowlist", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE, true,
        "true",
        "If false, a connection to an unlisted host waits for approval."},
    [KEY_ALLOW_UNIX_SOCKETS] = {
        {"sandbox.network.allowUnixSockets", TYPE_PATH, LIST}, ACCESS_USER, WIDENS_IF_SET, true,
        NULL,
        "Sockets of the host that commands may connect to."},
    [KEY_ALLOW_ALL_UNIX_SOCKETS] = {
        {"sandbox.network.allowAllUnixSockets", TYPE_BOOL}, ACCESS_USER, WIDENS_IF_TRUE, true,
        "false",
        "Lets commands connect to any socket of the host that has a path."},
    [KEY_BLOCK_UNIX_SOCKETS] = {
        {"sandbox.network.blockUnixSockets", TYPE_BOOL}, ACCESS_NARROW, WIDENS_IF_FALSE, false,
        "false",
        "Commands cannot make AF_UNIX sockets at all."},
    [KEY_HOST_PORTS] = {
        {"sandbox.network.hostPorts", TYPE_PORT, LIST}, ACCESS_USER, WIDENS_IF_SET, true, NULL,
        "Ports of the host's loopback that appear on the sandbox's."},
    [KEY_PUBLISH_PORTS] = {
        {"sandbox.network.publishPorts", TYPE_RECORD, LIST, .fields = published_port_fields},
        ACCESS_MANAGED, WIDENS_IF_SET, true, NULL,
        "Ports of the sandbox's loopback that appear on the host's, as hostPort.", ADDED},
    [KEY_PARENT_PROXY] = {
        {"sandbox.network.parentProxy", TYPE_PROXY}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "The proxy that allowed connections go through. The domain lists still apply."},
    [KEY_HTTP_PROXY_PORT] = {
        {"sandbox.network.httpProxyPort", TYPE_PORT}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "An HTTP proxy on the host's loopback, as the next hop. The domain lists still apply."},
    [KEY_SOCKS_PROXY_PORT] = {
        {"sandbox.network.socksProxyPort", TYPE_PORT}, ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "A SOCKS5 proxy on the host's loopback, as the next hop. The domain lists still apply."},
    [KEY_TLS_TERMINATE] = {
        {"sandbox.network.tlsTerminate", TYPE_RECORD, .fields = tls_fields}, ACCESS_USER,
        WIDENS_IF_SET, false, NULL,
        "How TLS is terminated for hosts that get a masked credential or have rules on requests."},
    [KEY_CREDENTIAL_FILES] = {
        {"sandbox.credentials.files", TYPE_RECORD, LIST, .fields = credential_file_fields},
        ACCESS_USER, WIDENS_IF_MASK, false, NULL,
        "Credential files. Mode \"deny\" hides one, and counts from any scope. Mode \"mask\" shows "
        "a stand-in and needs injectHosts; injectInto is [\"headers\"] by default; valueFile counts "
        "only in the managed policy. If policy.conf has no such line, the shipped one holds."},
    [KEY_CREDENTIAL_ENV_VARS] = {
        {"sandbox.credentials.envVars", TYPE_RECORD, LIST, .fields = credential_variable_fields},
        ACCESS_USER, WIDENS_IF_MASK, false, NULL,
        "Credential variables. Mode \"deny\" removes one, and counts from any scope. Mode \"mask\" "
        "shows a stand-in and needs injectHosts; injectInto is [\"headers\"] by default; valueFile "
        "counts only in the managed policy."},
    [KEY_ALLOW_PLAINTEXT_INJECT] = {
        {"sandbox.credentials.allowPlaintextInject", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_TRUE,
        true, "false",
        "Lets a masked credential be sent over plain HTTP."},
    [KEY_AWS_PAIRS] = {
        {"sandbox.credentials.awsPairs", TYPE_RECORD, LIST, .fields = aws_pair_fields},
        ACCESS_MANAGED, WIDENS_NEVER, false, NULL,
        "Masked variables that make one AWS credential, with which requests are signed again. "
        "Those with AWS's usual names need no entry.", ADDED},
    [KEY_SIGV4] = {
        {"sandbox.credentials.sigv4", TYPE_RECORD, .fields = sigv4_fields}, ACCESS_MANAGED,
        WIDENS_NEVER, false, NULL,
        "Whether AWS requests that cannot be signed again are refused, as they are without it, or "
        "sent with their placeholders.", ADDED},
    [KEY_SSH_KEYS] = {
        {"sandbox.credentials.sshKeys", TYPE_RECORD, LIST, .fields = ssh_key_fields},
        ACCESS_MANAGED, WIDENS_IF_SET, false, NULL,
        "Private keys that ssh inside can use but not read, only towards the hosts whose keys are "
        "in knownHosts.", ADDED},
    [KEY_PERMISSIONS_ALLOW] = {
        {"permissions.allow", TYPE_PERMISSION, LIST}, ACCESS_FEEDS, WIDENS_IF_SET, false, NULL,
        "WebFetch(domain:D) feeds allowedDomains, Read(P) allowRead, and Edit(P) allowWrite."},
    [KEY_PERMISSIONS_DENY] = {
        {"permissions.deny", TYPE_PERMISSION, LIST}, ACCESS_NARROW, WIDENS_NEVER, false, NULL,
        "WebFetch(domain:D) feeds deniedDomains, Read(P) denyRead, and Edit(P) denyWrite. "
        "Bash(PATTERN) refuses matching commands and programs, as a guard rail only."},
    [KEY_PERMISSIONS_ASK] = {
        {"permissions.ask", TYPE_PERMISSION, LIST}, ACCESS_NARROW, WIDENS_NEVER, false, NULL,
        "Bash(PATTERN) makes matching commands and programs wait for approval, as a guard rail "
        "only."},
    [KEY_ADDITIONAL_DIRECTORIES] = {
        {"permissions.additionalDirectories", TYPE_PATH, LIST}, ACCESS_FEEDS, WIDENS_IF_SET, false,
        NULL,
        "Feeds allowWrite."},
    [KEY_BLOCK_READS] = {
        {"permissions.blockReadsOutsideWorkingDirectories", TYPE_BOOL}, ACCESS_NARROW,
        WIDENS_IF_FALSE, false, NULL,
        "Hides the homes, /root, /srv, /mnt and /media, but for the writable roots and allowRead. "
        "True from any scope wins.", ADDED},
    [KEY_ALLOW_MANAGED_PERMISSION_RULES_ONLY] = {
        {"allowManagedPermissionRulesOnly", TYPE_BOOL}, ACCESS_MANAGED, WIDENS_IF_FALSE, false, NULL,
        "Only managed permissions.allow rules count, whatever is unlocked.", ADDED},
};
// clang-format on

const char *key_name(enum key key)
{
    return key_table[key].form.name;
}

enum key key_find(const char *name)
{
    enum key key = 0;

    while (key < KEY_COUNT && !streq(key_name(key), name))
        key++;
    return key;
}

bool key_is_list(enum key key)
{
    const struct key_form *form = &key_table[key].form;

    return form->list || (form->fields && form->type != TYPE_RECORD);
}

bool key_is_closed_when_empty(enum key key)
{
    return key == KEY_ALLOWED_DOMAINS || key == KEY_ALLOW_WRITE;
}

enum key key_lock(enum key key)
{
    return key_table[key].access == ACCESS_DOMAINS || key == KEY_NETWORK_GIT ||
                   key == KEY_NETWORK_PRESETS
               ? KEY_ALLOWED_DOMAINS
               : key;
}

bool key_can_unlock(enum key key, enum key unlock)
{
    return key_table[key].access == ACCESS_PROJECT ||
           (key_table[key].access == ACCESS_USER && unlock == KEY_UNLOCK_USER);
}

char *key_list_choices(const struct key_form *form)
{
    char *text = text_format("\"%s\"", form->choices[0]);

    for (const char *const *choice = form->choices + 1; *choice; choice++) {
        CLEANUP(freep) char *before = text;

        text = text_format("%s%s \"%s\"", before, choice[1] ? "," : " or", *choice);
    }
    return text;
}

const char *scope_name(enum scope scope)
{
    static const char *const names[] = {"managed", "flag", "local", "project", "user", "default"};

    return names[scope];
}
