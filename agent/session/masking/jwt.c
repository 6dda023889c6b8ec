#include "agent/session/masking/jwt.h"

#include "agent/lib/text.h"

#include <openssl/evp.h>

#define SIGNATURE_MIN 16
#define PLAIN_HEADER "eyJhbGciOiJIUzI1NiJ9" /* {"alg":"HS256"} */
#define PLAIN_CLAIMS "{\"exp\":9999999999}"

static void translate(char *text, const char *from, const char *to)
{
    for (; (text = strpbrk(text, from)); text++)
        *text = to[strchr(from, *text) - from];
}

static json_t *decode_part(const char *part)
{
    int length = (int)strcspn(part, "."), padding = (4 - length % 4) % 4;
    CLEANUP(wipep) char *text = text_format("%.*s%.*s", length, part, padding, "===");
    CLEANUP(wipep) char *bytes = allocate(length + padding + 1, 1);
    json_auto_t *value = NULL;
    int size;

    translate(text, "-_", "+/");
    size =
        EVP_DecodeBlock((unsigned char *)bytes, (unsigned char *)text, length + padding) - padding;
    value = size > 0 ? json_loadb(bytes, size, 0, NULL) : NULL;
    return json_is_object(value) ? json_incref(value) : NULL;
}

json_t *jwt_payload(const char *token)
{
    const char *first = strchr(token, '.'), *last = strrchr(token, '.');
    json_auto_t *header = decode_part(token);

    return first && strchr(first + 1, '.') == last && last[1] && json_object_get(header, "alg")
               ? decode_part(first + 1)
               : NULL;
}

json_t *jwt_imitate(const char *token, const json_t *claims, const char *random)
{
    const char *header = claims ? token : PLAIN_HEADER;
    CLEANUP(freep)
    char *json = must(claims ? json_dumps(claims, JSON_COMPACT) : strdup(PLAIN_CLAIMS));
    int length = (int)strlen(token), header_length = (int)strcspn(header, ".");

    /* A space after the claims avoids a signature of a length that base64 cannot have. */
    for (int spaces = 0; spaces < 2; spaces++) {
        CLEANUP(freep) char *text = text_format("%s%*s", json, spaces, "");
        CLEANUP(freep) char *payload = allocate(2 * strlen(text) + 4, 1);
        int rest;

        EVP_EncodeBlock((unsigned char *)payload, (unsigned char *)text, (int)strlen(text));
        translate(payload, "+/", "-_");
        *strchrnul(payload, '=') = '\0';
        rest = length - header_length - (int)strlen(payload) - 2;
        if (rest >= SIGNATURE_MIN && rest % 4 != 1)
            return json_sprintf("%.*s.%s.%.*sA", header_length, header, payload, rest - 1,
                                random + length - rest);
    }
    return NULL;
}
