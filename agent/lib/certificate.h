/* Certificates for terminating TLS, and cleanup functions for OpenSSL's types. */
#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

static inline void BIO_freep(BIO **bio)
{
    BIO_free(*bio);
}

static inline void X509_freep(X509 **certificate)
{
    X509_free(*certificate);
}

static inline void EVP_PKEY_freep(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

struct certificate_authority {
    X509 *certificate;
    EVP_PKEY *key;
};

/* Takes the first certificate and key in PEM text. Gives -EINVAL unless they are one CA's. */
int certificate_authority_read(const char *pem, struct certificate_authority *authority);
void certificate_authority_clear(struct certificate_authority *authority);

/* These give what the caller frees, or NULL. */

/* PEM text with a new CA's certificate and key. */
char *certificate_authority_make(const char *name);

EVP_PKEY *certificate_make_key(void);

/* `name` is "DNS:host" or "IP:address". */
X509 *certificate_issue(const struct certificate_authority *authority, EVP_PKEY *key,
                        const char *name);
