#include "agent/egress/worker/mask.h"

#include "agent/base/member.h"
#include "agent/egress/worker/parse/swap.h"
#include "agent/egress/worker/vault.h"

#include <openssl/evp.h>

#define BASIC "Basic "

struct pair {
    const char *name;
    struct swap outward, inward;
    bool fits_header, is_recorded;
};

/* Basic credentials as sent and as written, so that an echo of the encoded form is caught too. */
struct encoded {
    struct encoded *next;
    struct swap inward;
    char texts[];
};

struct mask {
    const struct connection *connection;
    json_t *secrets; /* owns the pairs' texts */
    struct encoded *encoded;
    bool injects;
    size_t count;
    struct pair pairs[];
};

int mask_new(const struct connection *connection, bool injects, struct mask **mask)
{
    json_auto_t *secrets = vault_secrets_for(connection->worker->vault, &connection->host,
                                             connection->port, connection->server.tls != NULL);
    size_t count = json_array_size(secrets);
    struct mask *made = count > 0 ? calloc(1, sizeof(*made) + count * sizeof(struct pair)) : NULL;

    if (!made) {
        *mask = NULL;
        return count > 0 ? -ENOMEM : 0;
    }
    *made = (struct mask){connection, json_incref(secrets), .injects = injects, .count = count};
    for (size_t i = 0; i < count; i++) {
        const json_t *secret = json_array_get(secrets, i);
        const char *real = member_text(secret, "real");
        const char *placeholder = member_text(secret, "placeholder");

        made->pairs[i] = (struct pair){
            .name = member_text(secret, "name"),
            .outward = {placeholder, real, strlen(real)},
            .inward = {real, placeholder, strlen(real)},
            .fits_header = !strpbrk(real, "\r\n"),
        };
    }
    *mask = made;
    return 0;
}

void mask_free(struct mask *mask)
{
    if (!mask)
        return;
    for (size_t i = 0; i < mask->count; i++) {
        buffer_clear(&mask->pairs[i].outward.held);
        buffer_clear(&mask->pairs[i].inward.held);
    }
    for (struct encoded *encoded = mask->encoded, *next; encoded; encoded = next) {
        next = encoded->next;
        buffer_clear(&encoded->inward.held);
        free(encoded);
    }
    json_decref(mask->secrets);
    free(mask);
}

static bool record_use(const struct mask *mask, struct pair *pair, size_t replacements)
{
    const struct report_subject subject = connection_subject(mask->connection);

    if (replacements > 0 && !pair->is_recorded)
        report_event(CHANNEL_INJECTED, &subject, pair->name);
    pair->is_recorded |= replacements > 0;
    return replacements > 0;
}

/*
 * Outward, the pairs are taken last first, and inward first first. Either way a value that the
 * account chose, which comes later in the list, is never compared with one that it must not learn.
 */
static bool inject(struct mask *mask, char *text, size_t size, bool is_encoded)
{
    bool changed = false;

    for (struct pair *pair = mask->pairs + mask->count; pair-- > mask->pairs;)
        if (pair->fits_header || is_encoded)
            changed |= record_use(mask, pair, swap_whole(&pair->outward, text, size));
    return changed;
}

static int inject_basic(struct mask *mask, char *text)
{
    size_t length = strcspn(text, " \t"), digits = strcspn(text, "= \t");

    if (length == 0 || length % 4 != 0 || length - digits > 2)
        return 0;

    CLEANUP(freep) unsigned char *plain = malloc(length);
    CLEANUP(freep) struct encoded *encoded = calloc(1, sizeof(*encoded) + 2 * (length + 1));
    if (!plain || !encoded)
        return -ENOMEM;

    int size = EVP_DecodeBlock(plain, (unsigned char *)text, (int)length) - (int)(length - digits);
    if (size <= 0 || !inject(mask, (char *)plain, (size_t)size, true))
        return 0;

    char *sent = encoded->texts, *written = memcpy(sent + length + 1, text, length);
    EVP_EncodeBlock((unsigned char *)sent, plain, size);
    memcpy(text, sent, length);
    encoded->inward = (struct swap){sent, written, digits};
    encoded->next = mask->encoded;
    mask->encoded = take_ptr(&encoded);
    return 0;
}

int mask_request_head(struct mask *mask, struct message *request)
{
    struct message_field field = {0};
    int result = 0;

    while (mask && mask->injects && result == 0 && message_next_field(request, &field)) {
        char *value = (char *)field.value;

        if (message_field_is_local(request, field.name) || strcasecmp(field.name, "Host") == 0)
            continue;
        if (!inject(mask, value, strlen(value), false) &&
            strcasecmp(field.name, "Authorization") == 0 &&
            strncasecmp(value, BASIC, strlen(BASIC)) == 0)
            result = inject_basic(mask, value + strlen(BASIC) + strspn(value + strlen(BASIC), " "));
    }
    return result;
}

void mask_request_body(struct mask *mask, struct buffer *piece, bool is_last)
{
    if (!mask || !mask->injects)
        return;
    for (struct pair *pair = mask->pairs + mask->count; pair-- > mask->pairs;)
        record_use(mask, pair, swap_piece(&pair->outward, piece, is_last));
}

void mask_response_head(struct mask *mask, struct message *response)
{
    char *head = buffer_data(&response->head);

    if (!mask)
        return;
    for (const struct encoded *encoded = mask->encoded; encoded; encoded = encoded->next)
        swap_whole(&encoded->inward, head, buffer_length(&response->head));
    for (size_t i = 0; i < mask->count; i++)
        swap_whole(&mask->pairs[i].inward, head, buffer_length(&response->head));
}

void mask_response_body(struct mask *mask, struct buffer *piece, bool is_last)
{
    if (!mask)
        return;
    for (struct encoded *encoded = mask->encoded; encoded; encoded = encoded->next)
        swap_piece(&encoded->inward, piece, is_last);
    for (size_t i = 0; i < mask->count; i++)
        swap_piece(&mask->pairs[i].inward, piece, is_last);
}
