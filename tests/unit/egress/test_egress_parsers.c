#include "agent/proxy/parse/dns.h"
#include "agent/proxy/parse/hello.h"
#include "agent/proxy/parse/message.h"
#include "agent/proxy/parse/socks.h"
#include "tests/unit/unit.h"

#define BYTES(literal) (literal), sizeof(literal) - 1
#define NAME_EXTENSION "\0\0\0\x0c\0\x0a\0\0\x07OK.test"
#define MUTATIONS 20000

static const char query[] = "\x12\x34\1\0\0\1\0\0\0\0\0\1\2OK\4test\0\0\1\0\1"
                            "\0\0\x29\x04\xd0\0\0\0\0\0\0";
static const char socks_request[] = "\5\1\0\3\7OK.test\1\xbb";
static const char http_request[] = "\r\nQUERY http://ok.test/ HTTP/1.1\r\nEmpty:\r\nA: b c\r\n"
                                   "Transfer-Encoding: chunked\r\n\r\n"
                                   "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nTrailing: t\r\nLast:\r\n\r\nNEXT";

/* A ClientHello with these extensions, in records of at most `fragment` bytes. */
static struct buffer make_hello(const char *extensions, size_t size, size_t fragment)
{
    CLEANUP(buffer_clear) struct buffer message = {0};
    struct buffer records = {0};

    buffer_add(&message, (uint8_t[38]){1, 0, 0, (uint8_t)(43 + size), 3, 3}, 38);
    buffer_add(&message, (uint8_t[]){0, 0, 2, 0x13, 1, 1, 0, 0, (uint8_t)size}, 9);
    buffer_add(&message, extensions, size);
    while (buffer_length(&message) > 0) {
        size_t length = buffer_length(&message) < fragment ? buffer_length(&message) : fragment;

        buffer_add(&records, (uint8_t[]){22, 3, 1, 0, (uint8_t)length}, 5);
        buffer_add(&records, buffer_data(&message), length);
        buffer_consume(&message, length);
    }
    return records;
}

static void test_hello_in_any_pieces(void)
{
    for (size_t fragment = 1; fragment < 80; fragment++) {
        CLEANUP(buffer_clear)
        struct buffer hello = make_hello(BYTES("\0\x17\0\0" NAME_EXTENSION), fragment);
        struct domain_host name;

        for (size_t size = 0; size < buffer_length(&hello); size++)
            CU_ASSERT_EQUAL(hello_read(buffer_data(&hello), size, &name), HELLO_INCOMPLETE);
        CU_ASSERT_EQUAL_FATAL(hello_read(buffer_data(&hello), buffer_length(&hello), &name),
                              HELLO_NAMED);
        CU_ASSERT_STRING_EQUAL(name.name, "ok.test");
    }
}

static enum hello_kind kind_of(const char *extensions, size_t size)
{
    CLEANUP(buffer_clear) struct buffer hello = make_hello(extensions, size, 255);
    struct domain_host name;

    return hello_read(buffer_data(&hello), buffer_length(&hello), &name);
}

static unsigned protocols_of(const char *extensions, size_t size)
{
    CLEANUP(buffer_clear) struct buffer hello = make_hello(extensions, size, 20);

    return hello_protocols(buffer_data(&hello), buffer_length(&hello));
}

static void test_offered_protocols(void)
{
    CU_ASSERT_EQUAL(protocols_of(BYTES(NAME_EXTENSION)), 0);
    CU_ASSERT_EQUAL(protocols_of(BYTES("\0\x10\0\6\0\4\3h2c")), 0);
    CU_ASSERT_EQUAL(protocols_of(BYTES("\0\x10\0\x0e\0\x0c\10grpc-exp\2h2")), HELLO_HTTP2);
    CU_ASSERT_EQUAL(protocols_of(BYTES("\0\x10\0\x0e\0\x0c\2h2\10http/1.1" NAME_EXTENSION)),
                    HELLO_HTTP1 | HELLO_HTTP2);
}

static void test_other_first_bytes(void)
{
    static uint8_t endless[HELLO_SIZE_MAX] = {22, 3, 1, 0xff, 0xff};
    struct domain_host name;

    CU_ASSERT_EQUAL(kind_of(BYTES("\0\x17\0\0")), HELLO_NAMELESS);
    CU_ASSERT_EQUAL(kind_of(BYTES(NAME_EXTENSION NAME_EXTENSION)), HELLO_MALFORMED);
    CU_ASSERT_EQUAL(kind_of(BYTES("\0\0\0\x0c\0\x0a\0\0\x07ok\0test")), HELLO_MALFORMED);
    CU_ASSERT_EQUAL(kind_of(BYTES("\0\0\0\x0a\0\x08\0\0\1a\0\0\1b")), HELLO_MALFORMED);
    CU_ASSERT_EQUAL(kind_of(BYTES("\0\x17\0\x40" NAME_EXTENSION)), HELLO_MALFORMED);
    CU_ASSERT_EQUAL(hello_read(BYTES("\x15\3\1\0\2\1\0"), &name), HELLO_MALFORMED);
    CU_ASSERT_EQUAL(hello_read(endless, sizeof(endless), &name), HELLO_MALFORMED);
    CU_ASSERT_EQUAL(hello_read(BYTES("S"), &name), HELLO_NOT_TLS);
    CU_ASSERT_EQUAL(hello_read(BYTES("\x16\0"), &name), HELLO_NOT_TLS);
}

static void test_socks(void)
{
    CLEANUP(buffer_clear) struct buffer out = {0};
    struct socks_message message;
    enum socks_method method;

    CU_ASSERT(socks_read_greeting(BYTES("\5\2\2\0more"), &method) == 4 &&
              method == SOCKS_NO_PASSWORD);
    CU_ASSERT(socks_read_greeting(BYTES("\5\1\1"), &method) == 3 && method == SOCKS_NO_METHOD);
    CU_ASSERT_EQUAL(socks_read_greeting(BYTES("\4\1"), &method), -EBADMSG);
    for (size_t size = 0; size < sizeof(socks_request) - 1; size++)
        CU_ASSERT_EQUAL(socks_read_message(socks_request, size, &message), -EAGAIN);
    CU_ASSERT_EQUAL_FATAL(socks_read_message(BYTES(socks_request), &message), 14);
    CU_ASSERT(message.has_valid_host && streq(message.host.name, "ok.test") && message.port == 443);
    CU_ASSERT_EQUAL(socks_read_message(BYTES("\5\1\0\3\3a\0b\0\1"), &message), 10);
    CU_ASSERT(!message.has_valid_host && streq(message.host.name, "a?b"));
    CU_ASSERT_EQUAL(socks_read_message(BYTES("\5\1\0\1\xc0\0\2\1\0\x16"), &message), 10);
    socks_write_message(&out, message.code, &message.host, message.port);
    CU_ASSERT(buffer_length(&out) == 10 &&
              !memcmp(buffer_data(&out), "\5\1\0\1\xc0\0\2\1\0\x16", 10));
}

static void test_dns(void)
{
    static const char expected[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0\2OK\4test\0\0\1\0\1"
                                   "\xc0\x0c\0\1\0\1\0\0\0\x0a\0\4\x7f\x80\0\1";
    uint8_t packet[DNS_PACKET_MAX];
    struct dns_query read;

    memcpy(packet, query, sizeof(query));
    CU_ASSERT_EQUAL_FATAL(dns_read_query(packet, sizeof(query) - 1, &read), 0);
    CU_ASSERT(read.has_valid_host && streq(read.host.name, "ok.test") && read.type == DNS_TYPE_A);
    for (size_t size = 0; size < read.length; size++)
        CU_ASSERT_EQUAL(dns_read_query(query, size, &read), -EBADMSG);
    CU_ASSERT_EQUAL(dns_answer(packet, &read, DNS_NO_ERROR, &(struct in_addr){htonl(0x7f800001)}),
                    sizeof(expected) - 1);
    CU_ASSERT_EQUAL(memcmp(packet, BYTES(expected)), 0);
    CU_ASSERT_EQUAL(dns_read_query(BYTES(expected), &read), -EBADMSG);
    CU_ASSERT_EQUAL(dns_read_query(BYTES("\0\0\0\0\0\1\0\0\0\0\0\0\7ok.test\0\0\1\0\1"), &read), 0);
    CU_ASSERT_FALSE(read.has_valid_host);
    CU_ASSERT_EQUAL(dns_read_query(BYTES("\0\0\0\0\0\1\0\0\0\0\0\0\3a\0b\0\0\1\0\1"), &read), 0);
    CU_ASSERT(!read.has_valid_host && streq(read.host.name, "a\\000b"));
    /* A name that points at itself. */
    CU_ASSERT_EQUAL(dns_read_query(BYTES("\0\0\0\0\0\1\0\0\0\0\0\0\xc0\x0c\0\1\0\1"), &read),
                    -EBADMSG);
}

/* Feeds the text in pieces until the message is done. Gives the bytes left over, or the error. */
static int feed(struct message *message, const char *text, size_t size, size_t piece,
                struct buffer *body)
{
    CLEANUP(buffer_clear) struct buffer input = {0};

    while (message->phase != MESSAGE_DONE && size + buffer_length(&input) > 0) {
        size_t length = size < piece ? size : piece;

        buffer_add(&input, text, length);
        text += length;
        size -= length;

        int result = message_read(message, &input, body);
        if (result < 0)
            return result;
    }
    return (int)(size + buffer_length(&input));
}

static void test_http_in_any_pieces(void)
{
    for (size_t piece = 1; piece < sizeof(http_request); piece++) {
        CLEANUP(message_clear) struct message message = {0};
        CLEANUP(buffer_clear) struct buffer body = {0};

        message_start(&message, MESSAGE_REQUEST);
        CU_ASSERT_EQUAL_FATAL(feed(&message, BYTES(http_request), piece, &body), strlen("NEXT"));
        CU_ASSERT_STRING_EQUAL(message_target(&message), "http://ok.test/");
        CU_ASSERT_STRING_EQUAL(fields_find(&message.fields, "empty"), "");
        CU_ASSERT_STRING_EQUAL(fields_find(&message.fields, "a"), "b c");
        CU_ASSERT_PTR_NULL(fields_find(&message.fields, "Trailing"));
        CU_ASSERT_STRING_EQUAL(fields_find(&message.trailers, "Trailing"), "t");
        CU_ASSERT_STRING_EQUAL(fields_find(&message.trailers, "Last"), "");
        CU_ASSERT_STRING_EQUAL(message.method, "QUERY");
        CU_ASSERT(buffer_length(&body) == 3 && memcmp(buffer_data(&body), "abc", 3) == 0);
    }
}

static int read_whole(enum message_kind kind, const char *text, size_t size)
{
    CLEANUP(message_clear) struct message message = {0};
    CLEANUP(buffer_clear) struct buffer body = {0};

    message_start(&message, kind);
    return feed(&message, text, size, size, &body);
}

static void test_ambiguous_http_is_refused(void)
{
    static const char *const fields[] = {
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: identity",
        "Content-Length : 1",
        "Content-Length: -1",
        "A: b\rC: d",
        ": nameless",
        "A: b\r\n:",
    };
    char text[FIELDS_SIZE_MAX + 100];

    for (size_t i = 0; i < COUNT(fields); i++) {
        snprintf(text, sizeof(text), "POST / HTTP/1.1\r\n%s\r\n\r\n", fields[i]);
        CU_ASSERT_EQUAL(read_whole(MESSAGE_REQUEST, text, strlen(text)), -EBADMSG);
    }
    CU_ASSERT_EQUAL(read_whole(MESSAGE_REQUEST, BYTES("GET / HTTP/1.1\r\nA: \0b\r\n\r\n")),
                    -EBADMSG);
    snprintf(text, sizeof(text), "GET /%0*d HTTP/1.1\r\n\r\n", (int)FIELDS_SIZE_MAX, 0);
    CU_ASSERT_EQUAL(read_whole(MESSAGE_REQUEST, text, strlen(text)), -EMSGSIZE);
}

static void test_a_method_is_any_token(void)
{
    static const char *const taken[] = {"QUERY", "PRI", "get", "X", "M-SEARCH", "CONNECTS", "a!~1"};
    static const char *const refused[] = {"",         "A(B",  "A\tB",   "A\r\nB",
                                          "\xc3\xa9", "head", "Connect"};
    char text[FIELDS_SIZE_MAX + 100];

    for (size_t i = 0; i < COUNT(taken); i++) {
        snprintf(text, sizeof(text), "%s / HTTP/1.1\r\n\r\n", taken[i]);
        CU_ASSERT_EQUAL(read_whole(MESSAGE_REQUEST, text, strlen(text)), 0);
    }
    for (size_t i = 0; i < COUNT(refused); i++) {
        snprintf(text, sizeof(text), "%s / HTTP/1.1\r\n\r\n", refused[i]);
        CU_ASSERT_EQUAL(read_whole(MESSAGE_REQUEST, text, strlen(text)), -EBADMSG);
    }
    memset(text, 'A', sizeof(text));
    CU_ASSERT_EQUAL(read_whole(MESSAGE_REQUEST, text, sizeof(text)), -EMSGSIZE);
}

static void test_responses_without_a_body(void)
{
    CU_ASSERT_EQUAL(
        read_whole(MESSAGE_RESPONSE_TO_HEAD, BYTES("HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nab")),
        2);
    CU_ASSERT_EQUAL(
        read_whole(MESSAGE_RESPONSE, BYTES("HTTP/1.1 304 N\r\nContent-Length: 2\r\n\r\nab")), 2);
    CU_ASSERT_EQUAL(read_whole(MESSAGE_RESPONSE, BYTES("HTTP/1.1 100 Continue\r\n\r\nab")), 2);
    CU_ASSERT_EQUAL(
        read_whole(MESSAGE_RESPONSE, BYTES("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab")), 0);
}

/* The proxy reads only while there is input, and acts on a head before it reads any body. */
static void test_a_head_and_its_end_take_a_read_each(void)
{
    static const char *const heads[] = {
        "GET / HTTP/1.1\r\n\r\n",
        "CONNECT ok.test:443 HTTP/1.1\r\n\r\n",
        "PUT / HTTP/1.1\r\nContent-Length: 0\r\n\r\n",
        "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        "HTTP/1.1 101 S\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        "HTTP/1.1 204 N\r\nConnection: close\r\n\r\n",
    };

    for (size_t i = 0; i < 2 * COUNT(heads); i++) {
        CLEANUP(message_clear) struct message message = {0};
        CLEANUP(buffer_clear) struct buffer input = {0};
        const char *head = heads[i / 2], *next = i % 2 ? "NEXT" : "";

        message_start(&message, *head == 'H' ? MESSAGE_RESPONSE : MESSAGE_REQUEST);
        buffer_printf(&input, "%s%s", head, next);
        CU_ASSERT(message_read(&message, &input, NULL) == 0 && message.phase == MESSAGE_BODY);
        CU_ASSERT(message_read(&message, &input, NULL) == 0 && message.phase == MESSAGE_DONE);
        CU_ASSERT_EQUAL(buffer_length(&input), strlen(next));
        CU_ASSERT_EQUAL(message.upgrade, strstr(head, "Upgrade") || strstr(head, "CONNECT"));
    }
}

static void test_the_end_of_input(void)
{
    static const struct {
        const char *text;
        int result;
    } cases[] = {
        {"HTTP/1.1 200 OK\r\n\r\n", 0},
        {"HTTP/1.0 200 OK\r\n\r\nab", 0},
        {"HTTP/1.1 200 OK\r\n", -EBADMSG},
        {"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nab", -EBADMSG},
        {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n", -EBADMSG},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(message_clear) struct message message = {0};
        CLEANUP(buffer_clear) struct buffer body = {0};

        message_start(&message, MESSAGE_RESPONSE);
        CU_ASSERT_EQUAL(feed(&message, cases[i].text, strlen(cases[i].text), 5, &body), 0);
        CU_ASSERT_EQUAL(message_end_input(&message), cases[i].result);
        CU_ASSERT_EQUAL(buffer_length(&body), strstr(cases[i].text, "ab") ? 2 : 0);
    }
}

static bool is_canonical(const struct domain_host *host)
{
    struct domain_host again;

    return domain_host_parse(host->name, strlen(host->name), &again) == 0 &&
           streq(again.name, host->name);
}

static void read_as_everything(const char *data, size_t size)
{
    CLEANUP(message_clear) struct message message = {0};
    CLEANUP(buffer_clear) struct buffer body = {0};
    struct socks_message socks;
    struct domain_host name;
    struct dns_query dns;

    CU_ASSERT(hello_read(data, size, &name) != HELLO_NAMED || is_canonical(&name));
    CU_ASSERT(socks_read_message(data, size, &socks) < 0 || !socks.has_valid_host ||
              is_canonical(&socks.host));
    CU_ASSERT(dns_read_query(data, size, &dns) < 0 || !dns.has_valid_host ||
              is_canonical(&dns.host));
    message_start(&message, MESSAGE_REQUEST);
    if (feed(&message, data, size, 7, &body) >= 0 && message.phase != MESSAGE_HEAD)
        for (struct field field = {0}; fields_next(&message.fields, &field);)
            CU_ASSERT(*field.name && !strpbrk(field.name, " :\r\n") &&
                      !strpbrk(field.value, "\r\n"));
}

/* Each input lies in an allocation of its own size, so the sanitizer build sees any overrun. */
static void test_damaged_input(void)
{
    CLEANUP(buffer_clear) struct buffer hello = make_hello(BYTES(NAME_EXTENSION), 30);
    const struct {
        const char *data;
        size_t size;
    } seeds[] = {{buffer_data(&hello), buffer_length(&hello)},
                 {BYTES(query)},
                 {BYTES(socks_request)},
                 {BYTES(http_request)}};
    unsigned short state[3] = {1, 2, 3};

    if (!seeds[0].data || seeds[0].size == 0)
        abort();

    for (size_t i = 0; i < MUTATIONS; i++) {
        size_t size = seeds[i % COUNT(seeds)].size;

        if (nrand48(state) % 4 == 0)
            size = 1 + (size_t)nrand48(state) % size;

        CLEANUP(freep) char *data = memcpy(malloc(size), seeds[i % COUNT(seeds)].data, size);
        for (long changes = 1 + nrand48(state) % 3; changes > 0; changes--)
            data[(size_t)nrand48(state) % size] = (char)nrand48(state);
        read_as_everything(data, size);
    }
}

CU_TestInfo unit_tests[] = {
    {"a hello in any pieces", test_hello_in_any_pieces},
    {"offered protocols", test_offered_protocols},
    {"other first bytes", test_other_first_bytes},
    {"SOCKS", test_socks},
    {"DNS", test_dns},
    {"HTTP in any pieces", test_http_in_any_pieces},
    {"ambiguous HTTP is refused", test_ambiguous_http_is_refused},
    {"a method is any token", test_a_method_is_any_token},
    {"responses without a body", test_responses_without_a_body},
    {"a head and its end take a read each", test_a_head_and_its_end_take_a_read_each},
    {"the end of input", test_the_end_of_input},
    {"damaged input", test_damaged_input},
    CU_TEST_INFO_NULL,
};
