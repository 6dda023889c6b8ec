#include "agent/session/masking/trust.h"

#include "agent/lib/certificate.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/session/masking/host_cas.h"
#include "agent/session/masking/store.h"

#include <endian.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2
/* The customary password in UTF-16, and the text that the format puts after it. */
#define JKS_DIGEST_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

typedef STACK_OF(X509) certificates;

void trust_done(struct trust *trust)
{
    json_decref(trust->tls);
    json_decref(trust->stand_ins);
}

static void certificates_freep(certificates **list)
{
    sk_X509_pop_free(*list, X509_free);
}

/* Takes the source. Only certificates are read from it, so no key can end up inside. */
static void collect(certificates *list, BIO *source)
{
    for (X509 *next; source && (next = PEM_read_bio_X509(source, NULL, NULL, (char[]){""}));)
        if (!sk_X509_push(list, next))
            X509_free(next);
    BIO_free(source);
    ERR_clear_error();
}

/* p11-kit takes a certificate for an anchor only if it says so itself. */
static bool put_anchor(BIO *out, X509 *certificate)
{
    X509_trust_clear(certificate);
    return X509_add1_trust_object(certificate, OBJ_nid2obj(NID_server_auth)) &&
           PEM_write_bio_X509_AUX(out, certificate);
}

static bool put_plain(BIO *out, X509 *certificate)
{
    return PEM_write_bio_X509(out, certificate);
}

static int write_pem(const char *name, const certificates *list, bool (*put)(BIO *, X509 *))
{
    CLEANUP(BIO_freep) BIO *out = BIO_new(BIO_s_mem());
    char *data;

    if (!out)
        return -ENOMEM;
    for (int i = 0; i < sk_X509_num(list); i++)
        if (!put(out, sk_X509_value(list, i)))
            return -ENOMEM;

    return BIO_write(out, "", 1) == 1 && BIO_get_mem_data(out, &data) > 0 ? store_text(name, data)
                                                                          : -ENOMEM;
}

static bool put_number(BIO *out, uint64_t number, int size)
{
    uint64_t bytes = htobe64(number);

    return BIO_write(out, (char *)(&bytes + 1) - size, size) == size;
}

static bool put_text(BIO *out, const char *text)
{
    return put_number(out, strlen(text), 2) && BIO_puts(out, text) > 0;
}

/* JKS, because OpenSSL 3.0 cannot mark a certificate in PKCS #12 so that Java trusts it. */
static int write_java_store(const certificates *list)
{
    const int prefix = sizeof(JKS_DIGEST_PREFIX) - 1;
    CLEANUP(BIO_freep) BIO *out = BIO_new(BIO_s_mem());
    unsigned char digest[SHA_DIGEST_LENGTH];
    char alias[16], *data;
    bool ok = out && BIO_write(out, JKS_DIGEST_PREFIX, prefix) == prefix &&
              put_number(out, JKS_MAGIC, 4) && put_number(out, JKS_VERSION, 4) &&
              put_number(out, (uint64_t)sk_X509_num(list), 4);

    for (int i = 0; ok && i < sk_X509_num(list); i++) {
        const X509 *certificate = sk_X509_value(list, i);

        snprintf(alias, sizeof(alias), "ca%d", i);
        ok = put_number(out, JKS_TRUSTED_CERTIFICATE, 4) && put_text(out, alias) &&
             put_number(out, 0, 8) && put_text(out, "X.509") &&
             put_number(out, (uint64_t)i2d_X509(certificate, NULL), 4) &&
             i2d_X509_bio(out, certificate);
    }

    long size = ok ? BIO_get_mem_data(out, &data) : 0;
    if (!ok || !SHA1((unsigned char *)data, (size_t)size, digest) ||
        BIO_write(out, digest, sizeof(digest)) != sizeof(digest))
        return -ENOMEM;
    size = BIO_get_mem_data(out, &data);
    return store_bytes(STORE_JAVA, data + prefix, (size_t)(size - prefix));
}

static BIO *open_member(const json_t *tls, const char *name)
{
    const char *text = member_text(tls, name);

    return text ? BIO_new_mem_buf(text, -1) : NULL;
}

int trust_update(struct trust *trust, json_t *tls)
{
    if (json_equal(trust->tls, tls))
        return 0;

    CLEANUP(certificates_freep) certificates *list = sk_X509_new_null();
    if (!list)
        return -ENOMEM;
    collect(list, open_member(tls, "authority"));
    collect(list, open_member(tls, "extra"));

    int result = write_pem(STORE_ADDITIONS, list, put_plain);
    if (result == 0)
        result = host_cas_append(list);
    if (result == 0)
        result = write_pem(STORE_BUNDLE, list, put_plain);
    if (result == 0)
        result = write_pem(STORE_ANCHORS, list, put_anchor);
    if (result == 0)
        result = write_java_store(list);
    if (result < 0)
        return result;
    json_decref(trust->tls);
    trust->tls = json_incref(tls);
    return 0;
}

const char *trust_write_stand_in(struct trust *trust, const char *original, const char *text)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char name[sizeof(STORE_STAND_IN) + 2 * sizeof(digest)] = STORE_STAND_IN;

    if (!SHA256((const unsigned char *)original, strlen(original), digest) ||
        !OPENSSL_buf2hexstr_ex(name + strlen(name), sizeof(name) - strlen(name), NULL, digest,
                               sizeof(digest), '\0'))
        return NULL;
    if (store_text(name, text) < 0)
        return NULL;
    if (!trust->stand_ins)
        trust->stand_ins = json_object();
    if (!json_object_get(trust->stand_ins, name))
        json_object_set_new(trust->stand_ins, name, json_sprintf(SANDBOX_FILES_DIR "/%s", name));
    return member_text(trust->stand_ins, name);
}
