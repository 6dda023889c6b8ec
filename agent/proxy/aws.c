#include "agent/proxy/aws.h"

#include "agent/lib/member.h"
#include "agent/proxy/parse/sigv4.h"
#include "agent/proxy/parse/swap.h"

#define KEY "sandbox.credentials.sigv4"
/* The most of a body that is held back, for a client that does not give its hash. */
#define BODY_MAX ((size_t)16 << 20)

const struct rules_decision aws_too_large = {
    RULES_DENY, KEY, "limit",
    .reason = "a body that comes without X-Amz-Content-Sha256 is signed again only up to 16 MiB"};

/* The current placeholder, and then the earlier ones. NULL after the last. */
static const char *placeholder_of(const json_t *secret, size_t index)
{
    return index == 0
               ? member_text(secret, "placeholder")
               : json_string_value(json_array_get(json_object_get(secret, "former"), index - 1));
}

/* What a key id that the text names after this prefix says of its credential, or NULL. */
static const json_t *find_credential(const json_t *secrets, const char *text, const char *prefix)
{
    const char *id = text ? strstr(text, prefix) : NULL, *placeholder;

    for (size_t i = 0; id && i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i), *aws = json_object_get(secret, "aws");

        for (size_t j = 0; aws && (placeholder = placeholder_of(secret, j)); j++)
            if (starts_with(id + strlen(prefix), placeholder))
                return aws;
    }
    return NULL;
}

/* The form in which one of the secret's placeholders gives the claim's signature, or -1. */
static int find_form(const json_t *secret, const struct sigv4_request *request,
                     const struct sigv4_claim *claim)
{
    for (int form = 0; form < SIGV4_FORMS; form++) {
        CLEANUP(buffer_clear) struct buffer description = {0};
        char signature[SIGV4_HEX_SIZE];
        const char *placeholder;

        sigv4_describe(request, claim, form, &description);
        for (size_t i = 0; (placeholder = placeholder_of(secret, i)); i++) {
            sigv4_sign(&description, claim, placeholder, signature);
            if (streq(signature, claim->signature))
                return form;
        }
    }
    return -1;
}

/*
 * Checks the client's signature, and replaces it in `outgoing` with one for `injected`: the
 * request's fields with their real values. False if no placeholder of the secret key has made it.
 */
static bool sign_again(const json_t *secrets, const char *name, const struct sigv4_request *request,
                       const struct buffer *injected, struct buffer *outgoing)
{
    CLEANUP(buffer_clear) struct buffer description = {0};
    struct sigv4_request real = *request;
    char signature[SIGV4_HEX_SIZE];
    struct sigv4_claim claim;

    if (!sigv4_parse(fields_find(request->fields, "Authorization"), &claim))
        return false;
    real.fields = injected;
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        int form =
            streq(member_text(secret, "name"), name) ? find_form(secret, request, &claim) : -1;

        if (form < 0)
            continue;
        sigv4_describe(&real, &claim, form, &description);
        sigv4_sign(&description, &claim, member_text(secret, "real"), signature);
        swap_whole(&(struct swap){claim.signature, signature, strlen(signature)},
                   buffer_data(outgoing), buffer_length(outgoing));
        return true;
    }
    return false;
}

/* The signature covers fields that a proxy writes anew, so it is made from the request's own. */
static int mask_and_sign(const struct connection *connection, struct mask *mask, const char *name,
                         const struct sigv4_request *request, struct buffer *outgoing,
                         struct rules_decision *denial)
{
    const struct report_subject subject = connection_subject(connection);
    CLEANUP(buffer_clear) struct buffer injected = {0};

    buffer_add(&injected, buffer_data(request->fields), buffer_length(request->fields));
    if (mask_request_head(mask, outgoing) < 0 || mask_request_head(mask, &injected) < 0)
        return -EMSGSIZE;
    if (!name || !sign_again(mask_usable_secrets(mask), name, request, &injected, outgoing)) {
        *denial = (struct rules_decision){
            RULES_DENY, KEY, "signature",
            .reason = "the request is not signed with the placeholder of the AWS secret key"};
        return -EACCES;
    }
    report_event(CHANNEL_INJECTED, &subject, name);
    mask_stop_injecting(mask);
    return 0;
}

/* For a request that cannot be signed again. `shape` is the field of the key that decides. */
static int refuse_or_pass(struct mask *mask, const json_t *credential, const char *shape,
                          struct buffer *outgoing, struct rules_decision *denial)
{
    const char *choice = member_text(json_object_get(credential, "sigv4"), shape);

    if (!choice || !streq(choice, "passthrough")) {
        *denial = (struct rules_decision){
            RULES_DENY, KEY, shape, .reason = "an AWS request of this kind cannot be signed again"};
        return -EACCES;
    }
    mask_stop_injecting(mask);
    return mask_request_head(mask, outgoing);
}

int aws_mask_head(const struct connection *connection, struct mask *mask,
                  const struct aws_request *request, struct buffer *outgoing,
                  struct rules_decision *denial)
{
    const json_t *secrets = mask_usable_secrets(mask);
    const char *authorization = fields_find(request->fields, "Authorization");
    const char *payload = fields_find(request->fields, "X-Amz-Content-Sha256");
    const json_t *credential = find_credential(secrets, authorization, "Credential=");
    char hash[SIGV4_HEX_SIZE];

    if (!credential &&
        (credential = find_credential(secrets, request->target, "X-Amz-Credential=")))
        return refuse_or_pass(mask, credential, "presigned", outgoing, denial);
    if (!credential || !authorization)
        return mask_request_head(mask, outgoing);
    if (starts_with(authorization, "AWS4-ECDSA-"))
        return refuse_or_pass(mask, credential, "sigv4a", outgoing, denial);
    if (payload && starts_with(payload, "STREAMING-AWS4-"))
        return refuse_or_pass(mask, credential, "streaming", outgoing, denial);
    if (buffer_length(request->body) > BODY_MAX) {
        *denial = aws_too_large;
        return -EACCES;
    }
    if (!payload && !request->is_whole)
        return -EAGAIN;
    if (!payload)
        sigv4_hash(request->body, hash);
    return mask_and_sign(connection, mask, member_text(credential, "secret"),
                         &(struct sigv4_request){request->method, request->target, request->fields,
                                                 payload ? payload : hash},
                         outgoing, denial);
}
