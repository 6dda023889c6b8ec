/* Nettle's hashes. Their digest functions lost an argument in release 4. */
#pragma once

#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <nettle/version.h>

#if NETTLE_VERSION_MAJOR >= 4
#define sha1_finish(hash, digest) sha1_digest(hash, digest)
#define sha256_finish(hash, digest) sha256_digest(hash, digest)
#else
#define sha1_finish(hash, digest) sha1_digest(hash, SHA1_DIGEST_SIZE, digest)
#define sha256_finish(hash, digest) sha256_digest(hash, SHA256_DIGEST_SIZE, digest)
#endif
