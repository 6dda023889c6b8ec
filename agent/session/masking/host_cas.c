#include "agent/session/masking/host_cas.h"

#include "agent/lib/certificate.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/text.h"
#include "agent/lib/trust_stores.h"
#include "agent/session/link.h"

#include <dirent.h>
#include <fnmatch.h>
#include <jansson.h>
#include <openssl/err.h>

struct search {
    STACK_OF(X509) * list;
    json_t *seen; /* a set of encodings in hex, since parsing costs far more than reading */
    int unreadable;
};

static void note_unreadable(struct search *search)
{
    if (errno != ENOENT)
        search->unreadable = -errno;
}

static int add_certificate(struct search *search, const unsigned char *encoding, long size)
{
    char *key = OPENSSL_buf2hexstr(encoding, size);
    size_t known = json_object_size(search->seen);
    int result = json_object_set_new(search->seen, key, json_true());

    OPENSSL_free(key);
    if (result < 0)
        return -ENOMEM;
    if (json_object_size(search->seen) == known)
        return 0;

    /* OpenSSL's own form can say that a CA is not for servers, which a plain bundle cannot. */
    CLEANUP(X509_freep) X509 *certificate = d2i_X509_AUX(NULL, &encoding, size);
    if (!certificate ||
        X509_check_trust(certificate, X509_TRUST_SSL_SERVER, 0) == X509_TRUST_REJECTED)
        return 0;
    return X509_add_cert(search->list, certificate, X509_ADD_FLAG_UP_REF) ? 0 : -ENOMEM;
}

/* Only certificates are read, so no key can end up inside. */
static int add_file(struct search *search, const char *path)
{
    CLEANUP(closep) int fd = link_open_file(path);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    unsigned char *encoding;
    long size;
    int result = 0;

    if (!file) {
        errno = fd < 0 ? -fd : errno;
        note_unreadable(search);
        return 0;
    }
    take_fd(&fd);

    CLEANUP(BIO_freep) BIO *source = BIO_new_fp(file, BIO_NOCLOSE);
    while (source && result == 0 &&
           PEM_bytes_read_bio(&encoding, &size, NULL, PEM_STRING_X509_TRUSTED, source, NULL,
                              (char[]){""})) {
        result = add_certificate(search, encoding, size);
        OPENSSL_free(encoding);
    }
    if (ferror(file))
        search->unreadable = -EIO;
    fclose(file);
    ERR_clear_error();
    return source ? result : -ENOMEM;
}

/* OpenSSL finds a CA under the hash of its name. The folder also holds servers' certificates. */
static int is_hashed(const struct dirent *entry)
{
    return strspn(entry->d_name, "0123456789abcdef") == 8 &&
           fnmatch(".+([0-9])", entry->d_name + 8, FNM_EXTMATCH) == 0;
}

static int add_folder(struct search *search, const char *folder)
{
    CLEANUP(freep) struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_hashed, alphasort), result = 0;

    if (count < 0)
        note_unreadable(search);
    for (int i = 0; i < count; i++) {
        CLEANUP(freep) char *path = text_format("%s/%s", folder, entries[i]->d_name);

        if (result == 0)
            result = path ? add_file(search, path) : -ENOMEM;
        free(entries[i]);
    }
    return result;
}

int host_cas_append(STACK_OF(X509) * list)
{
    /* curl and git read the bundles. Of OpenSSL's defaults, RHEL 10 has only the folder. */
    const char *const files[] = {X509_get_default_cert_file(), DEBIAN_BUNDLE, RHEL_BUNDLE};
    json_auto_t *seen = json_object();
    struct search search = {list, seen};
    int before = sk_X509_num(list), result = add_folder(&search, X509_get_default_cert_dir());

    for (size_t i = 0; result == 0 && i < COUNT(files); i++)
        result = add_file(&search, files[i]);
    return result == 0 && sk_X509_num(list) == before ? search.unreadable : result;
}
