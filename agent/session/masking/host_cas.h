/* The CAs that the machine trusts for TLS servers. */
#pragma once

#include <openssl/x509.h>

/*
 * Appends each of them once. A machine may have none, but gives an error if there is none and a
 * place where they may be cannot be read.
 */
int host_cas_append(STACK_OF(X509) * list);
