/*
 * Both peers of the HTTP/2 relay. The input is a list of frames, each as: what to do, the type, the
 * flags, the stream, and the payload after its length. All but the payload are one byte.
 */
#include "agent/lib/cursor.h"
#include "agent/proxy/parse/http2.h"
#include "tests/fuzz/fuzz.h"

#include <nghttp2/nghttp2.h>

#define ROOM ((size_t)66 << 10) /* four streams, and a little for what they hold */

enum action {
    FROM_SERVER = 1 << 0,
    NO_WRITE_TO_CLIENT = 1 << 1,
    NO_WRITE_TO_SERVER = 1 << 2,
    LOSE_SERVER = 0xf0,
    WIND_DOWN = 0xf1,
};

struct seen {
    bool has_ended[2];
};

static void *open_stream(void *userdata)
{
    return allocate(1, sizeof(struct seen));
}

/* A mask must see a body's end before the trailers, and nothing of the body after it. */
static int check_fields(void *stream, enum http2_side from, struct buffer *fields,
                        bool are_trailers)
{
    REQUIRE(((struct seen *)stream)->has_ended[from] == are_trailers);
    for (struct field field = {0}; fields_next(fields, &field);)
        REQUIRE(*field.name && !strpbrk(field.name, "\r\n ") && !strpbrk(field.value, "\r\n") &&
                !(are_trailers && (*field.name == ':' || field_is(&field, "host"))));
    return fields_find(fields, "age") ? -EMSGSIZE : 0;
}

/* Holds a POST back until it is whole, and refuses it if its body starts with a zero. A body of one
 * byte pauses it. */
static int check_request(void *stream, struct buffer *head, struct buffer *body, bool is_whole,
                         struct http_answer *answer)
{
    const char *method = fields_find(head, ":method");

    REQUIRE(method && fields_find(head, ":path"));
    if (buffer_length(body) > 0 && *buffer_data(body) == '\0') {
        http_answer_with_text(answer, 403, "refused");
        return -EACCES;
    }
    if (buffer_length(body) == 1)
        return -EINPROGRESS;
    return streq(method, "POST") && !is_whole ? -EAGAIN
                                              : check_fields(stream, HTTP2_CLIENT, head, false);
}

static void check_body(void *stream, enum http2_side from, struct buffer *piece, bool is_last)
{
    struct seen *seen = stream;

    REQUIRE(!seen->has_ended[from]);
    seen->has_ended[from] = is_last;
}

static void ignore(void *userdata)
{
}

static void play(struct http2 *http2, struct cursor *script)
{
    CLEANUP(buffer_clear) struct buffer bytes = {0};
    uint8_t action = (uint8_t)cursor_number(script, 1), header[9] = {0};

    header[3] = (uint8_t)cursor_number(script, 1);
    header[4] = (uint8_t)cursor_number(script, 1);
    header[8] = (uint8_t)cursor_number(script, 1);

    struct cursor payload = cursor_counted(script, 1);
    header[2] = (uint8_t)payload.left;
    buffer_add(&bytes, header, sizeof(header));
    buffer_add(&bytes, payload.data, payload.left);
    if (action == LOSE_SERVER)
        http2_lose_server(http2);
    else if (action == WIND_DOWN)
        http2_wind_down(http2);
    else
        http2_read(http2, action & FROM_SERVER ? HTTP2_SERVER : HTTP2_CLIENT, &bytes);
    if (!(action & NO_WRITE_TO_SERVER))
        http2_write(http2, HTTP2_SERVER, &bytes, SIZE_MAX);
    if (!(action & NO_WRITE_TO_CLIENT))
        http2_write(http2, HTTP2_CLIENT, &bytes, SIZE_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct http2_hooks hooks = {open_stream, check_request, check_fields,
                                             check_body,  free,          ignore};
    struct cursor script = {data, size};
    struct buffer preface = {0};
    struct http2_room room = {ROOM, ROOM};
    struct http2 *http2 = http2_new(&hooks, NULL, &room, size % 16 == 15 ? "refused" : NULL);

    buffer_printf(&preface, NGHTTP2_CLIENT_MAGIC);
    http2_read(http2, HTTP2_CLIENT, &preface);
    while (script.left > 0 && http2_state(http2) != HTTP2_DONE) {
        play(http2, &script);
        http2_review(http2);
        REQUIRE(room.bytes <= ROOM && room.windows <= ROOM &&
                (http2_state(http2) != HTTP2_IDLE || room.bytes == ROOM));
    }
    http2_free(http2);
    REQUIRE(room.bytes == ROOM && room.windows == ROOM);
    return 0;
}
