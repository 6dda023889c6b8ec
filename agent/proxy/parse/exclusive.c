#include "agent/proxy/parse/exclusive.h"

#include "agent/lib/text.h"
#include "agent/proxy/parse/fields.h"
#include "agent/proxy/parse/head.h"

#include <openssl/evp.h>

/* Beside a placeholder, fewer characters than this are taken for a scheme or a prefix. */
#define CREDENTIAL_MIN 16
#define AWS_KEY "Credential="

/* The ends of names. */
static const char *const headers[] = {
    "authorization", "api-key",      "apikey",       "api-token",
    "auth-token",    "auth-key",     "access-token", "private-token",
    "job-token",     "deploy-token", "vault-token",  "subscription-key",
};
static const char *const parameters[] = {
    "access_token", "api_key",       "apikey",           "private_token",
    "job_token",    "client_secret", "X-Amz-Credential", "AWSAccessKeyId",
};

/* Blanks out the placeholders, and gives whether there was one. */
static bool strike_placeholders(const json_t *placeholders, char *text)
{
    bool has_one = false;

    for (size_t i = 0; i < json_array_size(placeholders); i++) {
        const char *placeholder = json_string_value(json_array_get(placeholders, i));

        for (char *at = text; placeholder && *placeholder && (at = strstr(at, placeholder));
             has_one = true)
            memset(at, ' ', strlen(placeholder));
    }
    return has_one;
}

static bool is_own_text(const json_t *placeholders, const char *text, size_t length)
{
    CLEANUP(wipep) char *rest = must(strndup(text, length));
    bool has_placeholder = strike_placeholders(placeholders, rest);

    for (const char *at = rest; has_placeholder && *at; at++)
        if (strcspn(at, " \t,;") >= CREDENTIAL_MIN)
            return false;
    return has_placeholder || length == 0;
}

/* Some hosts take a token as the user. Those take one as the password too, and it would win. */
static bool is_own_basic(const json_t *placeholders, const char *encoded)
{
    CLEANUP(wipep) char *user = allocate(strlen(encoded) + 1, 1);
    const char *password;

    if (EVP_DecodeBlock((unsigned char *)user, (const unsigned char *)encoded,
                        (int)strlen(encoded)) < 0)
        return is_own_text(placeholders, encoded, strlen(encoded));
    password = strchrnul(user, ':');
    if (strlen(password) <= strlen(":x") || streq(password, ":x-oauth-basic"))
        return is_own_text(placeholders, user, (size_t)(password - user));
    return is_own_text(placeholders, password + 1, strlen(password + 1));
}

static bool is_own(const json_t *placeholders, const char *value)
{
    const char *key = starts_with(value, "AWS4-") ? strstr(value, AWS_KEY) : NULL;

    if (key)
        return !strstr(key + 1, AWS_KEY) && is_own_text(placeholders, key + strlen(AWS_KEY),
                                                        strcspn(key + strlen(AWS_KEY), "/"));
    if (strncasecmp(value, "Basic ", strlen("Basic ")) == 0 &&
        !is_own_text(placeholders, value, strlen(value)))
        return is_own_basic(placeholders, value + strlen("Basic "));
    return is_own_text(placeholders, value, strlen(value));
}

static const char *find_in_query(const json_t *placeholders, const char *target)
{
    const char *found = NULL, *value;

    for (char *name; !found && (name = head_next_parameter(&target, &value)); free(name)) {
        /* Google's keys. Other hosts use the name for anything. */
        if (streq(name, "key") && starts_with(value, "AIza"))
            found = "key";
        for (size_t i = 0; i < COUNT(parameters); i++)
            if (head_names_are_alike(name, parameters[i]))
                found = parameters[i];
        /* An AWS key's id has its scope after it. */
        if (found && *value != '/' && *value != '%' &&
            is_own_text(placeholders, value, strcspn(value, "&/%")))
            found = NULL;
    }
    return found;
}

const char *exclusive_find_other(const json_t *placeholders, const char *target,
                                 const struct buffer *fields)
{
    for (struct field field = {0}; fields_next(fields, &field);) {
        size_t length = strlen(field.name);

        for (size_t i = 0; i < COUNT(headers) && !field_is(&field, "Proxy-Authorization"); i++)
            if (length >= strlen(headers[i]) &&
                head_names_are_alike(field.name + length - strlen(headers[i]), headers[i]) &&
                !is_own(placeholders, field.value))
                return headers[i];
    }
    return find_in_query(placeholders, target);
}

void exclusive_drop_cookies(const json_t *placeholders, struct buffer *fields)
{
    CLEANUP(buffer_clear) struct buffer sent = {0};

    buffer_move(&sent, fields);
    for (struct field field = {0}; fields_next(&sent, &field);) {
        CLEANUP(buffer_clear) struct buffer kept = {0};

        if (!field_is(&field, "Cookie")) {
            fields_add(fields, field.name, field.value);
            continue;
        }
        for (const char *at = field.value; *(at += strspn(at, "; ")); at += strcspn(at, ";")) {
            CLEANUP(wipep) char *cookie = must(strndup(at, strcspn(at, ";")));

            if (strike_placeholders(placeholders, cookie))
                buffer_printf(&kept, "%s%.*s", buffer_length(&kept) > 0 ? "; " : "",
                              (int)strlen(cookie), at);
        }
        buffer_add(&kept, "", 1);
        if (buffer_length(&kept) > 1)
            fields_add(fields, field.name, buffer_data(&kept));
    }
}
