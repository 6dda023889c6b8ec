#include "agent/proxy/mask.h"

#include "agent/lib/member.h"
#include "agent/proxy/parse/swap.h"
#include "agent/proxy/tls_context.h"

#include <openssl/evp.h>

#define BASIC "Basic "
#define AWS_CHECKSUM "X-Amz-Checksum-"
#define GROWTH_MAX FIELDS_SIZE_MAX /* of a head, through values that are longer than they were */

struct pair {
    const char *name;
    const json_t *secret;
    struct swap outward, inward;
    bool into_headers, into_body, fits_header, is_recorded;
};

/* Basic credentials as sent and as written, so that an echo of the encoded form is caught too. */
struct encoded {
    struct encoded *next;
    struct swap inward;
    char texts[]; /* the first, as sent, holds the real value */
};

struct mask {
    const struct connection *connection;
    json_t *secrets; /* owns the pairs' texts */
    struct encoded *encoded;
    bool injects, is_get;
    size_t growth;
    size_t count;
    struct pair pairs[];
};

static bool goes_into(const json_t *secret, const char *part)
{
    const json_t *parts = json_object_get(secret, "into");

    for (size_t i = 0; i < json_array_size(parts); i++)
        if (streq(json_string_value(json_array_get(parts, i)), part))
            return true;
    return false;
}

struct mask *mask_new(const struct connection *connection, const char *method, bool injects)
{
    json_auto_t *secrets =
        tls_context_secrets_for(connection->worker->tls_context, &connection->host,
                                connection->port, connection->server.tls != NULL);
    size_t count = json_array_size(secrets);

    /* The account itself could be listening there. */
    if (count == 0 || connection->is_own)
        return NULL;

    struct mask *made = allocate(1, sizeof(*made) + count * sizeof(struct pair));
    *made = (struct mask){connection, json_incref(secrets), .injects = injects,
                          .is_get = streq(method, "GET"), .count = count};
    for (size_t i = 0; i < count; i++) {
        const json_t *secret = json_array_get(secrets, i);
        const char *real = member_text(secret, "real");
        const char *placeholder = member_text(secret, "placeholder");

        made->pairs[i] = (struct pair){
            .name = member_text(secret, "name"),
            .secret = secret,
            .outward = {placeholder, real, strlen(real)},
            .inward = {real, placeholder, strlen(real)},
            .into_headers = goes_into(secret, "headers"),
            .into_body = goes_into(secret, "body"),
            .fits_header = !strpbrk(real, "\r\n"),
        };
    }
    return made;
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
        explicit_bzero(encoded->texts, strlen(encoded->texts));
        free(encoded);
    }
    json_decref(mask->secrets);
    free(mask);
}

/* A server with many sites goes by what the request says, whatever the tunnel was opened for. */
bool mask_is_for(const struct connection *connection, const char *authority)
{
    struct domain_host host;
    uint16_t port;

    return authority && domain_authority_parse(authority, &host, &port) == 0 &&
           streq(host.name, connection->host.name) && (port == 0 || port == connection->port);
}

static bool report_injection(const struct mask *mask, struct pair *pair, size_t replacements)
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
        if (pair->into_headers && (pair->fits_header || is_encoded))
            changed |= report_injection(mask, pair, swap_whole(&pair->outward, text, size));
    return changed;
}

/* Puts the current placeholders in place of those from before a value's length changed. */
static int renew_placeholders(struct mask *mask, struct buffer *text)
{
    size_t before = buffer_length(text), limit = before + GROWTH_MAX - mask->growth;
    int result = 0;

    for (const struct pair *pair = mask->pairs; pair < mask->pairs + mask->count; pair++) {
        const json_t *former = json_object_get(pair->secret, "former");

        for (size_t i = 0; result == 0 && pair->into_headers && i < json_array_size(former); i++)
            result = swap_resizing(json_string_value(json_array_get(former, i)), pair->outward.from,
                                   text, limit);
    }
    if (buffer_length(text) > before)
        mask->growth += buffer_length(text) - before;
    return result;
}

/* `value` is a field's, with its final zero, and has Basic credentials at `start`. */
static int inject_basic(struct mask *mask, struct buffer *value, size_t start)
{
    const char *text = buffer_data(value) + start;
    size_t length = strcspn(text, " \t"), digits = strcspn(text, "= \t");
    CLEANUP(buffer_clear) struct buffer plain = {0};

    if (length == 0 || length % 4 != 0 || length - digits > 2)
        return 0;

    unsigned char *bytes = (unsigned char *)buffer_reserve(&plain, length);
    int size =
        EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)length) - (int)(length - digits);
    if (size <= 0)
        return 0;
    buffer_commit(&plain, (size_t)size);

    int result = renew_placeholders(mask, &plain);
    if (result < 0)
        return result;
    bytes = (unsigned char *)buffer_data(&plain);
    size = (int)buffer_length(&plain);

    size_t room = (buffer_length(&plain) + 2) / 3 * 4 + 1;
    CLEANUP(freep) struct encoded *encoded = allocate(1, sizeof(*encoded) + 2 * room);
    char *sent = encoded->texts, *written = sent + room;
    EVP_EncodeBlock((unsigned char *)written, bytes, size);
    if (!inject(mask, (char *)bytes, (size_t)size, true))
        return 0;
    EVP_EncodeBlock((unsigned char *)sent, bytes, size);
    buffer_cut(value, buffer_length(value) - start);
    buffer_add(value, sent, room);
    encoded->inward = (struct swap){sent, written, strcspn(sent, "=")};
    encoded->next = mask->encoded;
    mask->encoded = take_ptr(&encoded);
    return 0;
}

static int add_field(struct mask *mask, const struct field *field, struct buffer *out)
{
    CLEANUP(buffer_clear) struct buffer value = {0};

    if (field_is(field, "grpc-accept-encoding")) {
        fields_add(out, field->name, "identity");
        return 0;
    }
    /* HTTP/2 has the method and the URL in fields whose names start with a colon. */
    if (!mask->injects || field_is(field, "Host") || *field->name == ':') {
        fields_add(out, field->name, field->value);
        return 0;
    }
    buffer_add(&value, field->value, strlen(field->value) + 1);

    int result = renew_placeholders(mask, &value);
    if (result < 0)
        return result;

    char *text = buffer_data(&value);
    if (!inject(mask, text, strlen(text), false) && field_is(field, "Authorization") &&
        strncasecmp(text, BASIC, strlen(BASIC)) == 0)
        result = inject_basic(mask, &value, strlen(BASIC) + strspn(text + strlen(BASIC), " "));
    if (result == 0)
        fields_add(out, field->name, buffer_data(&value));
    return result;
}

static int rewrite_fields(struct mask *mask, struct buffer *fields)
{
    CLEANUP(buffer_clear) struct buffer written = {0};
    int result = 0;

    buffer_move(&written, fields);
    for (struct field field = {0}; result == 0 && fields_next(&written, &field);)
        if (!field_is(&field, "Accept-Encoding"))
            result = add_field(mask, &field, fields);
    return result;
}

int mask_request_head(struct mask *mask, struct buffer *fields)
{
    if (!mask)
        return 0;

    int result = rewrite_fields(mask, fields);
    /* A secret in a compressed response could not be masked. */
    fields_add(fields, "Accept-Encoding", "identity");
    return result;
}

int mask_request_trailers(struct mask *mask, struct buffer *fields)
{
    return mask ? rewrite_fields(mask, fields) : 0;
}

const json_t *mask_usable_secrets(const struct mask *mask)
{
    return mask && mask->injects ? mask->secrets : NULL;
}

void mask_stop_injecting(struct mask *mask)
{
    mask->injects = false;
}

void mask_request_body(struct mask *mask, struct buffer *piece, bool is_last)
{
    if (!mask || !mask->injects)
        return;
    for (struct pair *pair = mask->pairs + mask->count; pair-- > mask->pairs;) {
        /* A body can take longer than a value stays in force. */
        if ((pair->into_body || (is_last && pair->into_headers)) &&
            !tls_context_holds(mask->connection->worker->tls_context, pair->secret)) {
            pair->into_body = pair->into_headers = false;
            buffer_move(&pair->outward.held, piece);
            buffer_move(piece, &pair->outward.held);
        }
        if (pair->into_body)
            report_injection(mask, pair, swap_piece(&pair->outward, piece, is_last));
    }
}

void mask_response_text(struct mask *mask, struct buffer *text)
{
    if (!mask)
        return;
    for (const struct encoded *encoded = mask->encoded; encoded; encoded = encoded->next)
        swap_whole(&encoded->inward, buffer_data(text), buffer_length(text));
    for (size_t i = 0; i < mask->count; i++)
        swap_whole(&mask->pairs[i].inward, buffer_data(text), buffer_length(text));
}

/* After another method than GET, most of these describe a stored object, and clients need them. */
static bool is_checksum_of_body(const struct mask *mask, const struct field *field)
{
    if (field_is(field, "X-Amz-Crc32") || field_is(field, "Content-Digest"))
        return true;
    return mask->is_get && (strncasecmp(field->name, AWS_CHECKSUM, strlen(AWS_CHECKSUM)) == 0 ||
                            field_is(field, "Content-MD5") || field_is(field, "Digest") ||
                            field_is(field, "Repr-Digest") || field_is(field, "X-Goog-Hash"));
}

/*
 * A head leaves before it is known whether the body holds a value. If it does, its checksum would
 * fail at the client, and would let guesses at the value be tested.
 */
void mask_response_fields(struct mask *mask, struct buffer *fields)
{
    CLEANUP(buffer_clear) struct buffer written = {0};

    if (!mask)
        return;
    buffer_move(&written, fields);
    for (struct field field = {0}; fields_next(&written, &field);)
        if (!is_checksum_of_body(mask, &field))
            fields_add(fields, field.name, field.value);
    mask_response_text(mask, fields);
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
