#include "agent/planner/masking/trust.h"

#include "agent/lib/certificate.h"
#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "agent/planner/masking/host_cas.h"

#include <endian.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#define BUNDLE "ca-bundle.pem"   /* the machine's CAs and ours */
#define ADDITIONS "ca-extra.pem" /* ours alone */
#define JAVA_STORE "ca-bundle.jks"
#define DRAFT "ca-draft"
#define STAND_INS_MAX 256

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2
/* The customary password in UTF-16, and the text that the format puts after it. */
#define JKS_DIGEST_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

typedef STACK_OF(X509) certificates;

static const char *const variables[][2] = {
    {"SSL_CERT_FILE", BUNDLE},
    {"CURL_CA_BUNDLE", BUNDLE},
    {"GIT_SSL_CAINFO", BUNDLE},
    {"REQUESTS_CA_BUNDLE", BUNDLE},
    {"PIP_CERT", BUNDLE},
    {"CARGO_HTTP_CAINFO", BUNDLE},
    {"AWS_CA_BUNDLE", BUNDLE},
    {"DENO_CERT", BUNDLE},
    {"NODE_EXTRA_CA_CERTS", ADDITIONS},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", BUNDLE},
};

void trust_done(struct trust *trust)
{
    closep(&trust->folder_fd);
    free(trust->path);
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

static int write_all(int fd, const char *data, size_t size)
{
    ssize_t written = write(fd, data, size);

    return written == (ssize_t)size ? 0 : written < 0 ? -errno : -ENOSPC;
}

static int replace_file(const struct trust *trust, const char *name, const char *data, size_t size)
{
    CLEANUP(closep)
    int fd = openat(trust->folder_fd, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                    0644);
    int result = fd < 0 ? -errno : write_all(fd, data, size);

    if (result == 0 && renameat(trust->folder_fd, DRAFT, trust->folder_fd, name) < 0)
        return -errno;
    return result;
}

static int write_pem(const struct trust *trust, const char *name, const certificates *list)
{
    CLEANUP(BIO_freep) BIO *out = BIO_new(BIO_s_mem());
    char *data;

    if (!out)
        return -ENOMEM;
    for (int i = 0; i < sk_X509_num(list); i++)
        if (!PEM_write_bio_X509(out, sk_X509_value(list, i)))
            return -ENOMEM;

    long size = BIO_get_mem_data(out, &data);
    return replace_file(trust, name, data, (size_t)size);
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
static int write_java_store(const struct trust *trust, const certificates *list)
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
    return replace_file(trust, JAVA_STORE, data + prefix, (size_t)(size - prefix));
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

    int result = write_pem(trust, ADDITIONS, list);
    if (result == 0)
        result = host_cas_append(list);
    if (result == 0)
        result = write_pem(trust, BUNDLE, list);
    if (result == 0)
        result = write_java_store(trust, list);
    if (result < 0)
        return result;
    json_decref(trust->tls);
    trust->tls = json_incref(tls);
    return 0;
}

int trust_add_variables(const struct trust *trust, const char *java_options, json_t *changes)
{
    CLEANUP(freep)
    char *store = text_format("-Djavax.net.ssl.trustStore=%s/" JAVA_STORE, trust->path);

    for (size_t i = 0; i < COUNT(variables); i++)
        if (json_array_append_new(changes, json_sprintf("%s=%s/%s", variables[i][0], trust->path,
                                                        variables[i][1])) < 0)
            return -ENOMEM;
    if (!store)
        return -ENOMEM;
    /* A later option wins, so a store of the command's own choosing still counts. */
    if (!java_options || !strstr(java_options, store))
        json_array_append_new(changes, json_sprintf("JAVA_TOOL_OPTIONS=%s%s%s", store,
                                                    java_options ? " " : "",
                                                    java_options ? java_options : ""));
    return 0;
}

/* In place, because views have this very file mounted. Its owner could hold a lease on it. */
static int rewrite(const struct trust *trust, const char *name, const char *text)
{
    CLEANUP(closep)
    int fd = openat(trust->folder_fd, name,
                    O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : write_all(fd, text, strlen(text));

    if (result == 0 && (ftruncate(fd, (off_t)strlen(text)) < 0 || fchown(fd, trust->owner, -1) < 0))
        return -errno;
    return result;
}

const char *trust_write_stand_in(struct trust *trust, const char *original, const char *text)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char name[sizeof("masked-") + 2 * sizeof(digest)] = "masked-";

    if (!SHA256((const unsigned char *)original, strlen(original), digest) ||
        !OPENSSL_buf2hexstr_ex(name + strlen(name), sizeof(name) - strlen(name), NULL, digest,
                               sizeof(digest), '\0'))
        return NULL;
    if (!json_object_get(trust->stand_ins, name) &&
        (json_object_size(trust->stand_ins) >= STAND_INS_MAX ||
         json_object_set_new(trust->stand_ins, name, json_sprintf("%s/%s", trust->path, name)) < 0))
        return NULL;
    return rewrite(trust, name, text) < 0 ? NULL : member_text(trust->stand_ins, name);
}
