/*
 * ssh tells the agent which server it talks to: the server's key, and its signature of the session.
 * The agent takes a certificate only by an authority and a whole name that it was given at the
 * start. ssh takes more, so two kinds of binding are put into terms that the agent knows:
 *
 * - If the certificate's own key is listed, the session is bound to that key.
 * - If its authority is listed for a pattern, the session is bound to that line's voucher: a key of
 *   ours, which the agent knows as a listed host's.
 */
#include "agent/keys/host_certificate.h"
#include "agent/keys/keys.h"
#include "agent/lib/text.h"

#include <arpa/inet.h>
#include <openssl/evp.h>
#include <time.h>

#define SESSION_BIND "session-bind@openssh.com"
#define VOUCHER_SIGNATURE_SIZE 64

struct binding {
    struct cursor key, session, signature;
    uint8_t is_forwarded;
};

static struct cursor next_string(struct cursor *cursor)
{
    return cursor_counted(cursor, sizeof(uint32_t));
}

static bool agent_accepts(int agent, const struct binding *binding)
{
    CLEANUP(freep) struct frame *frame = frame_new();

    frame_add(frame, &(uint8_t){AGENT_EXTENSION}, 1);
    frame_add_string(frame, SESSION_BIND, strlen(SESSION_BIND));
    frame_add_string(frame, binding->key.data, binding->key.left);
    frame_add_string(frame, binding->session.data, binding->session.left);
    frame_add_string(frame, binding->signature.data, binding->signature.left);
    frame_add(frame, &binding->is_forwarded, 1);
    return agent_ask(agent, frame) == 0 && *frame_content(frame).data == AGENT_SUCCESS;
}

/* On a connection of its own, the agent first checks the authority's and the server's signatures.
 */
static bool vouch(const struct keyring *ring, int agent, EVP_PKEY *voucher, struct binding binding)
{
    CLEANUP(freep)
    struct frame *key = voucher_public_key(voucher), *signature = frame_start_with(VOUCHER_TYPE);
    CLEANUP(closep) int examiner = agent_connect(ring);
    unsigned char bytes[VOUCHER_SIGNATURE_SIZE];
    size_t size = sizeof(bytes);

    if (examiner < 0 || !agent_accepts(examiner, &binding))
        return false;

    EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    bool is_signed =
        EVP_DigestSignInit(context, NULL, NULL, NULL, voucher) == 1 &&
        EVP_DigestSign(context, bytes, &size, binding.session.data, binding.session.left) == 1;
    EVP_MD_CTX_free(context);
    if (!is_signed)
        return false;
    frame_add_string(signature, bytes, size);
    binding.key = frame_content(key);
    binding.signature = frame_content(signature);
    return agent_accepts(agent, &binding);
}

/* The first line that covers one of the certificate's names, and *host, which is that name. */
static const struct authority *find_authority(const struct keyring *ring, const char *key,
                                              struct cursor principals, bool by_pattern,
                                              char **host)
{
    while (principals.left > 0) {
        struct cursor text = next_string(&principals);
        CLEANUP(freep)
        char *name = text.left > 0 ? must(strndup((const char *)text.data, text.left)) : NULL;

        for (size_t i = 0; name && i < ring->n_authorities; i++)
            if (streq(ring->authorities[i].key, key) &&
                (*host = authority_match(&ring->authorities[i], name, by_pattern)))
                return &ring->authorities[i];
    }
    return NULL;
}

static bool bind_certificate(const struct keyring *ring, int agent, struct binding binding,
                             const struct host_certificate *certificate, char **host)
{
    CLEANUP(freep) struct frame *plain = frame_start_with(certificate->key_type);
    const struct authority *line;

    frame_add(plain, certificate->key_fields.data, certificate->key_fields.left);

    CLEANUP(freep)
    char *whole = frame_encode(binding.key), *key = frame_encode(frame_content(plain));
    CLEANUP(freep) char *signer = frame_encode(certificate->authority);
    struct cursor principals =
        certificate->is_in_force ? certificate->principals : (struct cursor){0};

    if (list_has(&ring->revoked, whole) || list_has(&ring->revoked, key) ||
        list_has(&ring->revoked, signer))
        return false;
    if (find_authority(ring, signer, principals, false, host))
        return agent_accepts(agent, &binding);
    if (list_has(&ring->listed, key)) {
        *host = copy_text(keyring_name(&ring->hosts, key));
        binding.key = frame_content(plain);
    } else if ((line = find_authority(ring, signer, principals, true, host))) {
        return line->voucher && vouch(ring, agent, line->voucher, binding);
    }
    return agent_accepts(agent, &binding);
}

bool binding_pass_on(const struct keyring *ring, int agent, const struct frame *request,
                     char **host)
{
    struct cursor rest = frame_content(request);
    struct host_certificate certificate;
    CLEANUP(freep) char *name = NULL;
    struct binding binding;
    bool is_bound;

    cursor_take(&rest, 1);

    struct cursor extension = next_string(&rest);
    binding.key = next_string(&rest);
    binding.session = next_string(&rest);
    binding.signature = next_string(&rest);
    binding.is_forwarded = (uint8_t)cursor_number(&rest, 1);
    if (rest.fell_short || extension.left != strlen(SESSION_BIND) ||
        memcmp(extension.data, SESSION_BIND, extension.left) != 0)
        return false;
    if (host_certificate_read(binding.key, (uint64_t)time(NULL), &certificate)) {
        is_bound = bind_certificate(ring, agent, binding, &certificate, &name);
    } else {
        CLEANUP(freep) char *key = frame_encode(binding.key);

        name = copy_text(keyring_name(&ring->hosts, key));
        is_bound = agent_accepts(agent, &binding);
    }
    if (is_bound) {
        free(*host);
        *host = take_ptr(&name);
    }
    return is_bound;
}
