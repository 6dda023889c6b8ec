#include "agent/proxy/parse/sigv4.h"

#include "agent/lib/list.h"
#include "agent/lib/text.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

bool sigv4_parse(const char *authorization, struct sigv4_claim *claim)
{
    int end = 0;

    return sscanf(authorization,
                  ALGORITHM " Credential=%128[^/]/%256[^, ] , SignedHeaders=%4096[^, ] , "
                            "Signature=%64[0-9a-f]%n",
                  claim->key_id, claim->scope, claim->fields, claim->signature, &end) == 4 &&
           !authorization[end] && strlen(claim->signature) == SIGV4_HEX_SIZE - 1;
}

static void write_hex(const unsigned char digest[SHA256_DIGEST_LENGTH], char hex[SIGV4_HEX_SIZE])
{
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

void sigv4_hash(const struct buffer *bytes, char hex[SIGV4_HEX_SIZE])
{
    unsigned char digest[SHA256_DIGEST_LENGTH];

    write_hex(must(SHA256((const unsigned char *)buffer_data(bytes), buffer_length(bytes), digest)),
              hex);
}

static void add_path(const char *target, enum sigv4_path form, struct buffer *out)
{
    for (const unsigned char *c = (const unsigned char *)target; *c && *c != '?'; c++)
        buffer_printf(
            out, form == SIGV4_PATH_AS_SENT || isalnum(*c) || strchr("-._~/", *c) ? "%c" : "%%%02X",
            *c);
    buffer_printf(out, "\n");
}

/* By name and then by value. A space, which no target has, sorts before the rest of a longer name.
 */
static void add_query(const char *target, struct buffer *out)
{
    CLEANUP(list_clear) struct list pairs = {0};

    for (const char *pair = strchrnul(target, '?'); *pair && *++pair; pair += strcspn(pair, "&")) {
        int length = (int)strcspn(pair, "&"), name = (int)strcspn(pair, "&=");
        int value = name + (name < length);

        list_take(&pairs, text_format("%.*s %.*s", name, pair, length - value, pair + value));
    }
    if (pairs.items)
        qsort(pairs.items, pairs.count, sizeof(*pairs.items), compare_texts);
    for (size_t i = 0; i < pairs.count; i++) {
        pairs.items[i][strcspn(pairs.items[i], " ")] = '=';
        buffer_printf(out, "%s%s", i > 0 ? "&" : "", pairs.items[i]);
    }
    buffer_printf(out, "\n");
}

/* Repeated fields are joined with commas, and each run of blanks becomes one space. */
static void add_field(const struct buffer *fields, const char *name, struct buffer *out)
{
    const char *separator = "";

    buffer_printf(out, "%s:", name);
    for (struct field field = {0}; fields_next(fields, &field);) {
        if (!field_is(&field, name))
            continue;
        buffer_printf(out, "%s", separator);
        separator = "";
        for (const char *word = field.value; *(word += strspn(word, " \t"));
             word += strcspn(word, " \t")) {
            buffer_printf(out, "%s%.*s", separator, (int)strcspn(word, " \t"), word);
            separator = " ";
        }
        separator = ",";
    }
    buffer_printf(out, "\n");
}

/* Replaces the key with its HMAC of the text. */
static void derive(struct buffer *key, const char *text, size_t length)
{
    CLEANUP(buffer_clear) struct buffer before = {0};

    buffer_move(&before, key);
    must(HMAC(EVP_sha256(), buffer_data(&before), (int)buffer_length(&before),
              (const unsigned char *)text, length,
              (unsigned char *)buffer_reserve(key, SHA256_DIGEST_LENGTH), NULL));
    buffer_commit(key, SHA256_DIGEST_LENGTH);
}

void sigv4_sign(const struct sigv4_request *request, const struct sigv4_claim *claim,
                enum sigv4_path form, const char *secret, char signature[SIGV4_HEX_SIZE])
{
    CLEANUP(buffer_clear) struct buffer text = {0}, key = {0};
    CLEANUP(freep) char *names = must(strdup(claim->fields));
    const char *date = fields_find(request->fields, "X-Amz-Date");
    char hash[SIGV4_HEX_SIZE];

    buffer_printf(&text, "%s\n", request->method);
    add_path(request->target, form, &text);
    add_query(request->target, &text);
    /* The names are in order, so a field cannot be made to count many times over. */
    for (char *rest = names, *name, *last = NULL; (name = strsep(&rest, ";")); last = name) {
        if (last && strcasecmp(last, name) >= 0)
            break;
        add_field(request->fields, name, &text);
    }
    buffer_printf(&text, "\n%s\n%s", claim->fields, request->payload);
    sigv4_hash(&text, hash);

    buffer_clear(&text);
    buffer_printf(&text, ALGORITHM "\n%s\n%s\n%s", date ? date : "", claim->scope, hash);
    buffer_printf(&key, "AWS4%s", secret);
    for (const char *part = claim->scope; *part; part += strcspn(part, "/"), part += *part == '/')
        derive(&key, part, strcspn(part, "/"));
    derive(&key, buffer_data(&text), buffer_length(&text));
    write_hex((const unsigned char *)buffer_data(&key), signature);
}
