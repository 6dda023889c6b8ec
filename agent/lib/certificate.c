#include "agent/lib/certificate.h"

#include "agent/lib/cleanup.h"

#include <openssl/rand.h>

#define DAY (24L * 60 * 60)
#define AUTHORITY_DAYS 3650
#define SERVER_DAYS 7

struct extension {
    int nid;
    const char *value;
};

EVP_PKEY *certificate_make_key(void)
{
    return EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

static void X509_NAME_freep(X509_NAME **name)
{
    X509_NAME_free(*name);
}

static X509 *draft(EVP_PKEY *key, const char *common_name, long days)
{
    CLEANUP(X509_freep) X509 *made = X509_new();
    CLEANUP(X509_NAME_freep) X509_NAME *name = X509_NAME_new();
    uint64_t serial;

    if (!made || !name || !X509_set_version(made, X509_VERSION_3) ||
        RAND_bytes((unsigned char *)&serial, sizeof(serial)) != 1 ||
        !ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) ||
        !X509_gmtime_adj(X509_getm_notBefore(made), -DAY) ||
        !X509_gmtime_adj(X509_getm_notAfter(made), days * DAY) || !X509_set_pubkey(made, key) ||
        !X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_UTF8,
                                    (const unsigned char *)common_name, -1, -1, 0) ||
        !X509_set_subject_name(made, name))
        return NULL;
    return take_ptr(&made);
}

static bool sign(X509 *certificate, const struct certificate_authority *issuer,
                 const struct extension *extensions, size_t count)
{
    X509V3_CTX context = {0};

    X509V3_set_ctx(&context, issuer->certificate, certificate, NULL, NULL, 0);
    if (!X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)))
        return false;
    for (size_t i = 0; i < count; i++) {
        X509_EXTENSION *made =
            X509V3_EXT_conf_nid(NULL, &context, extensions[i].nid, extensions[i].value);
        bool added = made && X509_add_ext(certificate, made, -1);

        X509_EXTENSION_free(made);
        if (!added)
            return false;
    }
    /* With no digest named, the key's usual one is taken. */
    return X509_sign(certificate, issuer->key, NULL) > 0;
}

X509 *certificate_issue(const struct certificate_authority *authority, EVP_PKEY *key,
                        const char *name)
{
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:false"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid,issuer"},
        {NID_subject_alt_name, name},
    };
    CLEANUP(X509_freep) X509 *made = draft(key, "Paddock egress", SERVER_DAYS);

    return made && sign(made, authority, extensions, COUNT(extensions)) ? take_ptr(&made) : NULL;
}

char *certificate_authority_make(const char *name)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:true,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
    };
    CLEANUP(certificate_authority_clear) struct certificate_authority made = {0};
    CLEANUP(BIO_freep) BIO *pem = BIO_new(BIO_s_secmem());
    char *text;

    made.key = certificate_make_key();
    made.certificate = made.key ? draft(made.key, name, AUTHORITY_DAYS) : NULL;
    if (!pem || !made.certificate ||
        !sign(made.certificate, &made, extensions, COUNT(extensions)) ||
        !PEM_write_bio_X509(pem, made.certificate) ||
        !PEM_write_bio_PrivateKey(pem, made.key, NULL, NULL, 0, NULL, NULL))
        return NULL;

    long length = BIO_get_mem_data(pem, &text);
    return strndup(text, (size_t)length);
}

int certificate_authority_read(const char *pem, struct certificate_authority *authority)
{
    CLEANUP(BIO_freep) BIO *certificates = BIO_new_mem_buf(pem, -1);
    CLEANUP(BIO_freep) BIO *keys = BIO_new_mem_buf(pem, -1);
    char no_password[] = ""; /* or OpenSSL would prompt for one */
    struct certificate_authority read = {
        certificates ? PEM_read_bio_X509(certificates, NULL, NULL, no_password) : NULL,
        keys ? PEM_read_bio_PrivateKey(keys, NULL, NULL, no_password) : NULL,
    };

    if (!read.certificate || !read.key || !X509_check_ca(read.certificate) ||
        !X509_check_private_key(read.certificate, read.key)) {
        certificate_authority_clear(&read);
        return -EINVAL;
    }
    *authority = read;
    return 0;
}

void certificate_authority_clear(struct certificate_authority *authority)
{
    X509_free(take_ptr(&authority->certificate));
    EVP_PKEY_free(take_ptr(&authority->key));
}
