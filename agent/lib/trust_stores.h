/* The system's stores of CAs, and what stands in for each while the proxy may terminate TLS. */
#pragma once

#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"

#define DEBIAN_BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define RHEL_BUNDLE "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"

static const struct {
    const char *path, *stand_in;
} trust_stores[] = {
    {DEBIAN_BUNDLE, SANDBOX_FILES_DIR "/" STORE_BUNDLE},
    {"/etc/ssl/certs/java/cacerts", SANDBOX_FILES_DIR "/" STORE_JAVA},
    {RHEL_BUNDLE, SANDBOX_FILES_DIR "/" STORE_BUNDLE},
    {"/etc/pki/ca-trust/extracted/openssl/ca-bundle.trust.crt", SANDBOX_FILES_DIR "/" STORE_BUNDLE},
    {"/etc/pki/ca-trust/extracted/java/cacerts", SANDBOX_FILES_DIR "/" STORE_JAVA},
    /* RHEL's GnuTLS and NSS ask p11-kit, which reads the sources and not what is extracted. */
    {"/etc/pki/ca-trust/source/ca-bundle.legacy.crt", SANDBOX_FILES_DIR "/" STORE_ANCHORS},
};
