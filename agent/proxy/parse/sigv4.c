#include "agent/proxy/parse/sigv4.h"

#include "agent/lib/list.h"
#include "agent/lib/text.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define UNRESERVED "-._~"

enum spelling {
    AS_SENT,
    ESCAPED,         /* as it stands, so an escape is escaped again */
    RECODED,         /* decoded first */
    RECODED_AS_FORM, /* the same, with a plus for a space */
};

/* AWS's rules give the first to most services, and the second to S3. */
static const struct path_form {
    enum spelling spelling;
    bool is_normalized;
} path_forms[] = {{ESCAPED, true}, {RECODED}, {ESCAPED}, {AS_SENT}};

/* They leave open what a plus means, and some clients sign a query as they were given it. */
static const enum spelling query_forms[] = {RECODED_AS_FORM, RECODED, AS_SENT};

_Static_assert(COUNT(path_forms) * COUNT(query_forms) == SIGV4_FORMS, "each pair is a form");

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

static void add_escaped(const char *text, size_t length, enum spelling spelling, const char *kept,
                        struct buffer *out)
{
    for (const char *end = text + length; text < end; text++) {
        unsigned char byte = (unsigned char)*text;

        if (spelling >= RECODED && byte == '%' && end - text > 2 &&
            isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            byte = (unsigned char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        } else if (spelling == RECODED_AS_FORM && byte == '+') {
            byte = ' ';
        }
        if (spelling == AS_SENT || isalnum(byte) || (byte && strchr(kept, byte)))
            buffer_add(out, &byte, 1);
        else
            buffer_printf(out, "%%%02X", byte);
    }
}

/* Without the empty segments, "." and "..". */
static void add_normal_path(const char *path, size_t length, struct buffer *out)
{
    for (const char *name = path, *end = path + length; name < end; name++) {
        size_t size = strcspn(name, "/?"), dots = strspn(name, ".");

        if (size > dots || dots > 2) {
            buffer_add(out, "/", 1);
            buffer_add(out, name, size);
        } else if (dots == 2 && buffer_length(out) > 0) {
            const char *last = memrchr(buffer_data(out), '/', buffer_length(out));

            buffer_cut(out, buffer_length(out) - (size_t)(last - buffer_data(out)));
        }
        name += size;
    }
    if (buffer_length(out) == 0 || path[length - 1] == '/')
        buffer_add(out, "/", 1);
}

static void add_path(const char *target, const struct path_form *form, struct buffer *out)
{
    CLEANUP(buffer_clear) struct buffer path = {0};
    size_t length = strcspn(target, "?");

    if (form->is_normalized || length == 0)
        add_normal_path(target, length, &path);
    else
        buffer_add(&path, target, length);
    add_escaped(buffer_data(&path), buffer_length(&path), form->spelling, UNRESERVED "/", out);
    buffer_printf(out, "\n");
}

/* By name and then by value. A space, which no target has, sorts before the rest of a longer name.
 */
static void add_query(const char *target, enum spelling spelling, struct buffer *out)
{
    CLEANUP(list_clear) struct list pairs = {0};

    for (const char *pair = strchrnul(target, '?'); *pair && *++pair; pair += strcspn(pair, "&")) {
        CLEANUP(buffer_clear) struct buffer text = {0};
        size_t length = strcspn(pair, "&"), name = strcspn(pair, "&=");
        size_t value = name + (name < length);

        if (length == 0 && spelling != AS_SENT)
            continue;
        add_escaped(pair, name, spelling, UNRESERVED, &text);
        buffer_add(&text, " ", 1);
        add_escaped(pair + value, length - value, spelling, UNRESERVED, &text);
        list_take(&pairs, must(strndup(buffer_data(&text), buffer_length(&text))));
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
    /* Over HTTP/2, some clients sign ":authority" by that name, and others as "host". */
    if (streq(name, "host") && !fields_find(fields, name))
        name = ":authority";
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

static void add_time(const struct buffer *fields, struct buffer *out)
{
    const char *date = fields_find(fields, "X-Amz-Date");
    char basic[sizeof("20000101T000000Z")];
    struct tm parts = {0};

    if (!date && (date = fields_find(fields, "Date")) &&
        strptime(date, "%a, %d %b %Y %T", &parts) &&
        strftime(basic, sizeof(basic), "%Y%m%dT%H%M%SZ", &parts) > 0)
        date = basic;
    buffer_printf(out, "%s\n", date ? date : "");
}

void sigv4_describe(const struct sigv4_request *request, const struct sigv4_claim *claim,
                    unsigned form, struct buffer *description)
{
    CLEANUP(buffer_clear) struct buffer text = {0};
    CLEANUP(freep) char *names = must(strdup(claim->fields));
    char hash[SIGV4_HEX_SIZE];

    buffer_printf(&text, "%s\n", request->method);
    add_path(request->target, &path_forms[form % COUNT(path_forms)], &text);
    add_query(request->target, query_forms[form / COUNT(path_forms)], &text);
    /* The names are in order, so a field cannot be made to count many times over. */
    for (char *rest = names, *name, *last = NULL; (name = strsep(&rest, ";")); last = name) {
        if (last && strcasecmp(last, name) >= 0)
            break;
        add_field(request->fields, name, &text);
    }
    buffer_printf(&text, "\n%s\n%s", claim->fields, request->payload);
    sigv4_hash(&text, hash);
    buffer_printf(description, ALGORITHM "\n");
    add_time(request->fields, description);
    buffer_printf(description, "%s\n%s", claim->scope, hash);
}

void sigv4_sign(const struct buffer *description, const struct sigv4_claim *claim,
                const char *secret, char signature[SIGV4_HEX_SIZE])
{
    CLEANUP(buffer_clear) struct buffer key = {0};

    buffer_printf(&key, "AWS4%s", secret);
    for (const char *part = claim->scope; *part; part += strcspn(part, "/"), part += *part == '/')
        derive(&key, part, strcspn(part, "/"));
    derive(&key, buffer_data(description), buffer_length(description));
    write_hex((const unsigned char *)buffer_data(&key), signature);
}
