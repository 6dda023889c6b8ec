#include "agent/session/masking/store.h"

#include "agent/lib/stamp.h"
#include "agent/lib/supply.h"
#include "agent/lib/text.h"
#include "agent/session/link.h"

#include <openssl/crypto.h>

static int store(const char *name, char tag, const char *text)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_STORE);

    wire_add(&request, FIELD_PATH, name);
    wire_add(&request, tag, text);
    return link_ask(&request, NULL, NULL);
}

int store_text(const char *name, const char *text)
{
    return store(name, WIRE_TEXT, text);
}

int store_bytes(const char *name, const void *bytes, size_t size)
{
    CLEANUP(freep) char *hex = allocate(2 * size + 1, 1);

    return OPENSSL_buf2hexstr_ex(hex, 2 * size + 1, NULL, bytes, size, '\0')
               ? store(name, FIELD_BYTES, hex)
               : -EINVAL;
}

int store_json(const char *name, const json_t *value)
{
    CLEANUP(wipep) char *text = json_dumps(value, JSON_COMPACT);

    return text ? store_text(name, text) : -EINVAL;
}

static int ask_for_file(enum plan_type type, const char *path, char **error)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(type);

    wire_add(&request, FIELD_PATH, path);
    return link_ask_for_fd(&request, error);
}

/* NULL, with errno set, on failure. */
static char *read_whole(int fd)
{
    CLEANUP(freep) char *text = NULL;
    struct stat file;

    if (fstat(fd, &file) < 0)
        return NULL;
    text = allocate((size_t)file.st_size + 1, 1);
    return read(fd, text, (size_t)file.st_size) < 0 ? NULL : take_ptr(&text);
}

json_t *store_load(const char *name)
{
    CLEANUP(closep) int fd = ask_for_file(ASK_LOAD, name, NULL);
    CLEANUP(wipep) char *text = read_whole(fd);

    return text ? json_loads(text, 0, NULL) : NULL;
}

int store_read_supply(const char *path, bool is_secret, char **text, char **error)
{
    CLEANUP(closep)
    int fd = link_is_confined() ? ask_for_file(ASK_SUPPLY, path, error)
                                : supply_open(path, is_secret, error);

    if (fd >= 0 && !(*text = read_whole(fd)))
        return text_fail(error, -errno, "cannot read %s: %m", path);
    return fd < 0 ? fd : 0;
}

json_t *store_stamp(const char *path)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_STAMP), answer = {0};
    CLEANUP(freep) char *own = NULL;
    struct file_stamp stamp;

    if (link_is_confined()) {
        wire_add(&request, FIELD_PATH, path);
        link_ask(&request, &answer, NULL);
        return json_string(wire_get(&answer, WIRE_TEXT));
    }
    stamp = file_stamp(path);
    own = stamp_text(&stamp, "");
    return stamp.recent ? NULL : json_string(own);
}
