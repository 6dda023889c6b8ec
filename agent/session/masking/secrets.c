#include "agent/session/masking/secrets.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "agent/session/masking/jwt.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <sys/random.h>

#define MARK "paddock"
#define MARKED_LENGTH_MIN 24 /* which leaves 85 random bits */
#define MATCH_LIMIT 100000
#define MATCH_HEAP_KIB 8192
#define PIECES_MAX 64
#define FORMER_MAX 64

static json_t *make_placeholder(size_t length)
{
    static const char alphabet[32] = "abcdefghijklmnopqrstuvwxyz234567";
    CLEANUP(freep) char *text = malloc(length);

    if (!text || getrandom(text, length, 0) != (ssize_t)length)
        return NULL;
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[(unsigned char)text[i] % sizeof(alphabet)];
    if (length >= MARKED_LENGTH_MIN)
        memcpy(text, MARK, sizeof(MARK) - 1);
    return json_stringn(text, length);
}

struct secrets_source secrets_source_of(const json_t *record, const char *origin, const char *name)
{
    const char *extract = member_text(record, "extract");
    bool is_jwt = member_text(record, "decode") != NULL;

    return (struct secrets_source){origin,
                                   name,
                                   extract || !is_jwt ? extract : JWT_PATTERN,
                                   member_text(record, "valueFile") != NULL,
                                   is_jwt,
                                   json_object_get(record, "maskClaims"),
                                   member_text(record, "onExtractNoMatch")};
}

static bool is_from(const json_t *secret, const struct secrets_source *source)
{
    return streq(member_text(secret, "origin"), source->origin);
}

/* The secret that this text is the value of, or already the placeholder of. */
static json_t *find(const json_t *secrets, const struct secrets_source *source, const char *piece)
{
    json_t *secret;
    size_t i;

    json_array_foreach (secrets, i, secret)
        if (streq(member_text(secret, "placeholder"), piece) ||
            (is_from(secret, source) && streq(member_text(secret, "real"), piece)))
            return secret;
    return NULL;
}

/* A token's masked claims have their secrets by now. NULL if the value is too short for its form.
 */
static json_t *placeholder_for(const json_t *secrets, const struct secrets_source *source,
                               const json_t *piece)
{
    json_auto_t *random = make_placeholder(json_string_length(piece));
    json_auto_t *payload = source->is_jwt ? jwt_payload(json_string_value(piece)) : NULL;

    if (!payload || !random)
        return json_incref(random);
    for (size_t i = 0; i < json_array_size(source->claims); i++) {
        const char *name = json_string_value(json_array_get(source->claims, i));
        const char *value = member_text(payload, name);

        if (value &&
            json_object_set(payload, name,
                            json_object_get(find(secrets, source, value), "placeholder")) < 0)
            return NULL;
    }
    return jwt_imitate(json_string_value(piece), source->claims ? payload : NULL,
                       json_string_value(random));
}

static bool has_piece(const json_t *pieces, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(pieces); i++)
        if (json_equal(json_array_get(pieces, i), value))
            return true;
    return false;
}

static json_int_t place_of(const json_t *secret)
{
    return json_integer_value(json_object_get(secret, "place"));
}

/* The first in the file, of the values that a valueFile no longer holds. */
static json_t *first_outdated(const json_t *secrets, const struct secrets_source *source,
                              const json_t *pieces)
{
    json_t *secret, *first = NULL;
    size_t i;

    json_array_foreach (secrets, i, secret)
        if (is_from(secret, source) && !has_piece(pieces, json_object_get(secret, "real")) &&
            (!first || place_of(secret) < place_of(first)))
            first = secret;
    return first;
}

/* Running commands hold the old placeholders, so all of them come to stand for the new value. */
static int succeed(const json_t *secrets, const struct secrets_source *source, json_t *secret,
                   json_t *piece)
{
    json_t *known = json_object_get(secret, "former");
    json_auto_t *former = known ? json_copy(known) : json_array(), *placeholder = NULL;

    if (json_array_append(former, json_object_get(secret, "placeholder")) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < json_array_size(former) && !placeholder && !source->claims; i++) {
        if (json_string_length(json_array_get(former, i)) == json_string_length(piece)) {
            placeholder = json_incref(json_array_get(former, i));
            json_array_remove(former, i);
        }
    }
    if (json_array_size(former) > FORMER_MAX)
        json_array_remove(former, 0);
    if (!placeholder)
        placeholder = placeholder_for(secrets, source, piece);

    json_auto_t *news =
        json_pack("{s:O, s:O, s:O}", "real", piece, "placeholder", placeholder, "former", former);
    return json_object_update(secret, news) < 0 ? -ENOMEM : 0;
}

/* Pairs a valueFile's new values with the outdated ones, both in the order of the file. */
static int rotate(json_t *secrets, const struct secrets_source *source, const char *text,
                  const json_t *pieces, bool *changed)
{
    for (json_t *outdated; (outdated = first_outdated(secrets, source, pieces));) {
        json_t *piece, *first = NULL;
        size_t i;

        json_array_foreach (pieces, i, piece)
            if (!find(secrets, source, json_string_value(piece)) &&
                (!first ||
                 strstr(text, json_string_value(piece)) < strstr(text, json_string_value(first))))
                first = piece;
        if (!first)
            break;
        *changed = true;
        if (succeed(secrets, source, outdated, first) < 0)
            return -ENOMEM;
    }
    return 0;
}

bool secrets_is_withdrawn(const json_t *secret)
{
    return json_string_length(json_object_get(secret, "real")) == 0;
}

static bool withdraw_all_but(json_t *secrets, const char *origin, const json_t *pieces)
{
    bool changed = false;

    for (size_t i = json_array_size(secrets); i-- > 0;) {
        json_t *secret = json_array_get(secrets, i);

        if (!streq(member_text(secret, "origin"), origin) || secrets_is_withdrawn(secret) ||
            has_piece(pieces, json_object_get(secret, "real")))
            continue;
        if (json_object_set_new(secret, "real", json_string("")) < 0)
            json_array_remove(secrets, i);
        changed = true;
    }
    return changed;
}

bool secrets_withdraw(json_t *secrets, const char *origin)
{
    return withdraw_all_but(secrets, origin, NULL);
}

/* Supplied values come first, so that the worker masks them before any that the account chose. */
static json_t *add(json_t *secrets, const struct secrets_source *source, json_t *piece)
{
    json_t *secret = json_pack(
        "{s:s, s:s, s:O, s:o, s:b}", "origin", source->origin, "name", source->name, "real", piece,
        "placeholder", placeholder_for(secrets, source, piece), "supplied", source->supplied);
    size_t n_supplied = 0;

    while (json_is_true(json_object_get(json_array_get(secrets, n_supplied), "supplied")))
        n_supplied++;
    if (json_array_size(secrets) >= SECRETS_MAX)
        json_array_remove(secrets, n_supplied);
    return json_array_insert_new(secrets, source->supplied ? n_supplied : json_array_size(secrets),
                                 secret) < 0
               ? NULL
               : secret;
}

static int add_piece(json_t *pieces, const char *start, size_t length)
{
    if (length < SECRETS_LENGTH_MIN || length > SECRETS_LENGTH_MAX ||
        json_array_size(pieces) == PIECES_MAX)
        return -ENODATA;

    json_t *piece = json_stringn(start, length);
    size_t place = 0;

    /* Longest first, in case one lies within another. */
    while (json_string_length(json_array_get(pieces, place)) >= length)
        place++;
    return json_array_insert_new(pieces, place, piece) < 0 ? -ENODATA : 0;
}

/* A match stands for its groups, or for itself if the pattern has none. */
static int add_match(const char *text, const PCRE2_SIZE *bounds, uint32_t n_pairs, json_t *pieces)
{
    int result = -ENODATA;

    for (size_t i = n_pairs > 1; i < n_pairs; i++) {
        if (bounds[2 * i] == PCRE2_UNSET)
            continue;
        result = add_piece(pieces, text + bounds[2 * i], bounds[2 * i + 1] - bounds[2 * i]);
        if (result < 0)
            break;
    }
    return result;
}

/* It ends, since each match adds a piece and their number is limited. */
static int match_all(const pcre2_code *code, const char *text, json_t *pieces)
{
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    size_t length = strlen(text), offset = 0;
    int result = match && limits ? 0 : -ENODATA, status = 0;

    if (limits) {
        pcre2_set_match_limit(limits, MATCH_LIMIT);
        pcre2_set_heap_limit(limits, MATCH_HEAP_KIB);
    }
    while (result == 0 &&
           (status = pcre2_match(code, (PCRE2_SPTR)text, length, offset, 0, match, limits)) > 0) {
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(match);

        result = add_match(text, bounds, pcre2_get_ovector_count(match), pieces);
        offset = bounds[1];
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(match);
    return status == PCRE2_ERROR_NOMATCH ? 0 : -ENODATA;
}

static int extract(const struct secrets_source *source, const char *text, json_t *pieces,
                   char **error)
{
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    PCRE2_UCHAR problem[120];
    PCRE2_SIZE offset;
    int number;

    if (context)
        pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);

    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source->extract, PCRE2_ZERO_TERMINATED,
                                     PCRE2_MULTILINE, &number, &offset, context);
    pcre2_compile_context_free(context);
    if (!code) {
        pcre2_get_error_message(number, problem, sizeof(problem));
        return text_fail(error, -EINVAL, "the extract pattern of %s is wrong at offset %zu: %s",
                         source->name, offset, problem);
    }

    int result = match_all(code, text, pieces);
    pcre2_code_free(code);
    return result;
}

/* Without the byte-order mark and the white space that an editor may have put around it. */
static int take_whole(const char *text, json_t *pieces)
{
    const char *end = text + strlen(text);

    if (starts_with(text, "\xef\xbb\xbf"))
        text += 3;
    while (isspace((unsigned char)*text))
        text++;
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    return add_piece(pieces, text, (size_t)(end - text));
}

/* Keeps the pieces that are tokens with something to mask, and adds their claims that are to be
 * masked. */
static int decode(const struct secrets_source *source, json_t *pieces)
{
    json_auto_t *candidates = json_copy(pieces);
    const json_t *candidate;
    int result = 0;
    size_t i;

    json_array_clear(pieces);
    json_array_foreach (candidates, i, candidate) {
        json_auto_t *payload = jwt_payload(json_string_value(candidate));
        size_t before = json_array_size(pieces);

        for (size_t j = 0; result == 0 && j < json_array_size(source->claims); j++) {
            const char *value =
                member_text(payload, json_string_value(json_array_get(source->claims, j)));

            result = value ? add_piece(pieces, value, strlen(value)) : 0;
        }
        if (result == 0 && payload && (!source->claims || json_array_size(pieces) > before))
            result = add_piece(pieces, json_string_value(candidate), json_string_length(candidate));
    }
    return result;
}

/* A valueFile is not the account's to read, so it is never left as it is. */
static int judge_no_match(const struct secrets_source *source, char **error)
{
    const char *choice = source->on_no_match ? source->on_no_match : "deny";

    if (streq(choice, "error"))
        return text_fail(error, -ENOMSG,
                         "%s has no value to mask, and its onExtractNoMatch is \"error\"",
                         source->name);
    if (!streq(choice, "warn") || source->supplied)
        return -ENODATA;
    fprintf(stderr, "paddock: warning: %s has no value to mask, and is left readable\n",
            source->name);
    return 0;
}

int secrets_mask(json_t *secrets, const struct secrets_source *source, char *text, bool *changed,
                 char **error)
{
    json_auto_t *pieces = json_array();
    int result = source->extract ? extract(source, text, pieces, error) : take_whole(text, pieces);
    json_t *piece;
    size_t i;

    if (result == 0 && source->is_jwt)
        result = decode(source, pieces);
    if (result == 0 && json_array_size(pieces) == 0)
        result = judge_no_match(source, error);
    if (result == 0 && source->supplied && rotate(secrets, source, text, pieces, changed) < 0)
        result = -ENODATA;
    if (source->supplied)
        *changed |= withdraw_all_but(secrets, source->origin, result == 0 ? pieces : NULL);
    if (result == -EINVAL || result == -ENOMSG)
        return result;
    if (result < 0)
        return text_fail(
            error, result,
            "%s is hidden, because %s; a masked value is UTF-8, from %d bytes to 64 KiB",
            source->name,
            source->extract ? "its extract pattern finds no value to mask" : "it cannot be masked",
            SECRETS_LENGTH_MIN);
    for (i = json_array_size(pieces); source->claims && i-- > 0;)
        if (!find(secrets, source, json_string_value(piece = json_array_get(pieces, i))))
            *changed |= add(secrets, source, piece) != NULL;
    json_array_foreach (pieces, i, piece) {
        const char *value = json_string_value(piece);
        json_t *secret = find(secrets, source, value);

        *changed |= !secret;
        if (!secret && !(secret = add(secrets, source, piece)))
            return text_fail(error, -ENODATA,
                             "%s is hidden: no placeholder of its form and length can be made",
                             source->name);

        char *found = strstr(text, value);
        if (found && source->supplied)
            json_object_set_new(secret, "place", json_integer(found - text + 1));
        for (; found; found = strstr(found + strlen(value), value))
            memcpy(found, member_text(secret, "placeholder"), json_string_length(piece));
    }
    return 0;
}
