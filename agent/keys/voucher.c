#include "agent/keys/voucher.h"

#include "agent/lib/cleanup.h"

#include <openssl/evp.h>

#define VOUCHER_KEY_SIZE 32

struct frame *voucher_public_key(const EVP_PKEY *voucher)
{
    struct frame *key = frame_start_with(VOUCHER_TYPE);
    unsigned char bytes[VOUCHER_KEY_SIZE];
    size_t size = sizeof(bytes);

    if (EVP_PKEY_get_raw_public_key(voucher, bytes, &size) == 1)
        frame_add_string(key, bytes, size);
    return key;
}

char *voucher_describe(const EVP_PKEY *voucher)
{
    CLEANUP(freep) struct frame *key = voucher_public_key(voucher);

    return frame_encode(frame_content(key));
}
