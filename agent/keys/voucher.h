/* A key of ours that stands for a @cert-authority line with a pattern; see binding.c. */
#pragma once

#include "agent/keys/frame.h"

#include <openssl/types.h>

#define VOUCHER_TYPE "ssh-ed25519"

/* Its public key, as the agent takes it, and in base64. The caller frees either. */
struct frame *voucher_public_key(const EVP_PKEY *voucher);
char *voucher_describe(const EVP_PKEY *voucher);
