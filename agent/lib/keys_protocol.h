/* Between a broker and paddock-keys, which holds an account's sshKeys. Both are of one release. */
#pragma once

#define KEYS_CHANNEL_FD 3
#define KEYS_MAX 30
#define KEYS_HOST_CONFIG "/etc/ssh/ssh_config"

/*
 * The broker sends a WIRE_START with a FIELD_PATH for each key, and these descriptors. The answer
 * has a WIRE_TEXT for each key that cannot be used.
 *
 * Then paddock-keys sends an ASK_RECORD for each signature, before it gives that out: the key's
 * FIELD_PATH, the host as WIRE_RHOST, its port as WIRE_NUMBER, and a WIRE_REASON if there was none.
 * The answer is WIRE_DONE once that is on record.
 */
enum keys_fd {
    KEYS_LISTENER,
    KEYS_CONFIG, /* to be written: the files that ssh inside reads */
    KEYS_KNOWN_HOSTS,
    KEYS_FIRST, /* each key's file, and then that of its hosts */
};
