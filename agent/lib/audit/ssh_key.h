/* Who logged in, from what sshd tells PAM of a key that it has accepted. Pure. */
#pragma once

struct ssh_key {
    char fingerprint[sizeof("SHA256:") +
                     44]; /* as ssh-keygen -l prints it; empty if there is no key */
    char identity[256];   /* a certificate's, or empty */
};

/* Takes the value of SSH_AUTH_INFO_0, or NULL. */
struct ssh_key ssh_key_describe(const char *authentications);
