#include "agent/proxy/aws.h"

#include "agent/lib/member.h"
#include "agent/proxy/parse/swap.h"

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

bool aws_is_among(const json_t *secrets)
{
    for (size_t i = 0; i < json_array_size(secrets); i++)
        if (json_object_get(json_array_get(secrets, i), "aws"))
            return true;
    return false;
}

enum aws_kind aws_classify(const json_t *secrets, struct sigv4_request *request, const char **shape)
{
    const char *authorization = fields_find(request->fields, "Authorization"), *choice;
    const json_t *credential = find_credential(secrets, authorization, "Credential=");

    request->payload = fields_find(request->fields, "X-Amz-Content-Sha256");
    if (!credential &&
        (credential = find_credential(secrets, request->target, "X-Amz-Credential=")))
        *shape = "presigned";
    else if (!credential || !authorization)
        return AWS_NONE;
    else if (starts_with(authorization, "AWS4-ECDSA-"))
        *shape = "sigv4a";
    else if (request->payload && starts_with(request->payload, "STREAMING-AWS4-"))
        *shape = "streaming";
    else
        return AWS_SIGNED;
    choice = member_text(json_object_get(credential, "sigv4"), *shape);
    return choice && streq(choice, "passthrough") ? AWS_UNCHANGED : AWS_REFUSED;
}

/* The form of the path under which one of the secret's placeholders gives the claim's signature. */
static enum sigv4_path find_form(const json_t *secret, const struct sigv4_request *request,
                                 const struct sigv4_claim *claim)
{
    char signature[SIGV4_HEX_SIZE];
    const char *placeholder;

    for (size_t i = 0; (placeholder = placeholder_of(secret, i)); i++) {
        for (enum sigv4_path form = 0; form < SIGV4_PATH_FORMS; form++) {
            sigv4_sign(request, claim, form, placeholder, signature);
            if (streq(signature, claim->signature))
                return form;
        }
    }
    return SIGV4_PATH_FORMS;
}

const char *aws_sign_again(const json_t *secrets, const struct sigv4_request *request,
                           const struct buffer *injected, struct buffer *outgoing)
{
    const char *authorization = fields_find(request->fields, "Authorization");
    const char *name =
        member_text(find_credential(secrets, authorization, "Credential="), "secret");
    struct sigv4_request real = *request;
    char signature[SIGV4_HEX_SIZE];
    struct sigv4_claim claim;

    if (!name || !sigv4_parse(authorization, &claim))
        return NULL;
    real.fields = injected;
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        enum sigv4_path form = streq(member_text(secret, "name"), name)
                                   ? find_form(secret, request, &claim)
                                   : SIGV4_PATH_FORMS;

        if (form == SIGV4_PATH_FORMS)
            continue;
        sigv4_sign(&real, &claim, form, member_text(secret, "real"), signature);
        swap_whole(&(struct swap){claim.signature, signature, strlen(signature)},
                   buffer_data(outgoing), buffer_length(outgoing));
        return name;
    }
    return NULL;
}
