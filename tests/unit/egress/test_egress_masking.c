#include "agent/proxy/parse/swap.h"
#include "agent/session/masking/secrets.h"
#include "tests/unit/unit.h"

#define ROUNDS 5000

static void test_a_stream_in_any_pieces_equals_the_whole(void)
{
    unsigned short state[3] = {4, 5, 6};
    size_t replacements = 0;

    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(buffer_clear) struct buffer out = {0};
        struct swap swap = {round % 2 ? "abab" : "aaba", "XYZa", 4};
        char text[40];
        size_t count = 0;

        for (size_t i = 0; i < sizeof(text); i++)
            text[i] = "ab"[nrand48(state) % 2];
        for (size_t done = 0, size; done < sizeof(text); done += size) {
            struct buffer piece = {0};

            size = (size_t)nrand48(state) % 7;
            size = size < sizeof(text) - done ? size : sizeof(text) - done;
            buffer_add(&piece, text + done, size);
            count += swap_piece(&swap, &piece, done + size == sizeof(text));
            buffer_move(&out, &piece);
        }
        CU_ASSERT_EQUAL(swap_whole(&swap, text, sizeof(text)), count);
        CU_ASSERT(buffer_length(&out) == sizeof(text) &&
                  !memcmp(buffer_data(&out), text, sizeof(text)));
        replacements += count;
    }
    CU_ASSERT(replacements > ROUNDS);
}

static void test_only_a_possible_start_is_held_back(void)
{
    struct swap swap = {"secret", "xxxxxx", 6};
    struct buffer piece = {0};

    buffer_printf(&piece, "data: 1\n\n");
    swap_piece(&swap, &piece, false);
    CU_ASSERT_EQUAL(buffer_length(&piece), strlen("data: 1\n\n"));
    buffer_printf(&piece, "sec");
    swap_piece(&swap, &piece, false);
    CU_ASSERT_EQUAL(buffer_length(&swap.held), strlen("sec"));
    buffer_clear(&piece);
    buffer_clear(&swap.held);
}

static int mask(json_t *secrets, const char *extract, bool supplied, char *text)
{
    const struct secrets_source source = {supplied ? "file" : "own", "TOKEN", extract, supplied};
    CLEANUP(freep) char *error = NULL;
    bool changed = false;
    int result = secrets_mask(secrets, &source, text, &changed, &error);

    CU_ASSERT(result == 0 || strstr(error, "TOKEN"));
    return result;
}

static const char *member(const json_t *secrets, size_t index, const char *name)
{
    const char *text = json_string_value(json_object_get(json_array_get(secrets, index), name));

    return text ? text : "";
}

static void test_a_whole_value(void)
{
    json_auto_t *secrets = json_array();
    char text[] = "\xef\xbb\xbfreal-value\r\n", again[] = "real-value";

    CU_ASSERT_EQUAL(mask(secrets, NULL, false, text), 0);
    CU_ASSERT_STRING_EQUAL(member(secrets, 0, "real"), "real-value");
    CU_ASSERT(!strstr(text, "real-value") && strstr(text, member(secrets, 0, "placeholder")));
    for (int i = 0; i < 2; i++) {
        CU_ASSERT_EQUAL(mask(secrets, NULL, false, again), 0);
        CU_ASSERT_STRING_EQUAL(again, member(secrets, 0, "placeholder"));
    }
    CU_ASSERT_EQUAL(json_array_size(secrets), 1);
}

static void test_extract(void)
{
    json_auto_t *secrets = json_array();
    char text[] = "user: me\r\ntoken: first-one\r\ntoken: first-one-longer\r\n# was first-one\r\n";
    char expected[sizeof(text)];

    CU_ASSERT_EQUAL(mask(secrets, "^token: (.*)$", false, text), 0);
    snprintf(expected, sizeof(expected), "user: me\r\ntoken: %s\r\ntoken: %s\r\n# was %s\r\n",
             member(secrets, 1, "placeholder"), member(secrets, 0, "placeholder"),
             member(secrets, 1, "placeholder"));
    CU_ASSERT_STRING_EQUAL(text, expected);
    CU_ASSERT_STRING_EQUAL(member(secrets, 0, "real"), "first-one-longer");
}

static void test_what_cannot_be_masked_is_hidden(void)
{
    json_auto_t *secrets = json_array();

    CU_ASSERT_EQUAL(mask(secrets, "token=(\\S+)", false, (char[]){"secret=abcdefgh"}), -ENODATA);
    CU_ASSERT_EQUAL(mask(secrets, "t=(\\S+)", false, (char[]){"t=abcdefgh t=abc"}), -ENODATA);
    CU_ASSERT_EQUAL(mask(secrets, "(x)?abc", false, (char[]){"abcdefgh"}), -ENODATA);
    CU_ASSERT_EQUAL(mask(secrets, "(abcdef)?", false, (char[]){"ghijklmn"}), -ENODATA);
    CU_ASSERT_EQUAL(
        mask(secrets, "^(a+)+$", false, (char[]){"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"}),
        -ENODATA);
    CU_ASSERT_EQUAL(mask(secrets, NULL, false, (char[]){"short"}), -ENODATA);
    CU_ASSERT_EQUAL(mask(secrets, NULL, false, (char[]){"not \xff UTF-8"}), -ENODATA);
    CU_ASSERT_EQUAL(mask(secrets, "(", false, (char[]){"abcdefgh"}), -EINVAL);
    CU_ASSERT_EQUAL(json_array_size(secrets), 0);
}

static void test_a_supplied_value_is_rotated_and_never_crowded_out(void)
{
    json_auto_t *secrets = json_array();
    char old[] = "old-value", new[] = "new-value", chosen[24];

    CU_ASSERT_EQUAL(mask(secrets, NULL, false, (char[]){"own-value"}), 0);
    CU_ASSERT_EQUAL(mask(secrets, NULL, true, old), 0);
    CU_ASSERT_EQUAL(mask(secrets, NULL, true, new), 0);
    CU_ASSERT_STRING_EQUAL(old, new);
    CU_ASSERT_EQUAL(json_array_size(secrets), 2);
    for (int i = 0; i < 2 * SECRETS_MAX; i++) {
        snprintf(chosen, sizeof(chosen), "chosen-%d", i);
        CU_ASSERT_EQUAL(mask(secrets, NULL, false, chosen), 0);
    }
    CU_ASSERT_EQUAL(json_array_size(secrets), SECRETS_MAX);
    CU_ASSERT_STRING_EQUAL(member(secrets, 0, "real"), "new-value");
}

static const char *former(const json_t *secrets, size_t index)
{
    const json_t *list = json_object_get(json_array_get(secrets, index), "former");

    return json_array_size(list) == 1 ? json_string_value(json_array_get(list, 0)) : "";
}

static void test_placeholders_follow_their_place_in_the_file(void)
{
    json_auto_t *secrets = json_array();
    char old[] = "a=first-1 b=second-one", new[] = "a=first-and-longest b=second2";

    CU_ASSERT_EQUAL(mask(secrets, "=(\\S+)", true, old), 0);
    CU_ASSERT(secrets_withdraw(secrets, "file") && !secrets_withdraw(secrets, "file"));
    CU_ASSERT_STRING_EQUAL(member(secrets, 0, "real"), "");
    CU_ASSERT_EQUAL(mask(secrets, "=(\\S+)", true, new), 0);
    CU_ASSERT_EQUAL(json_array_size(secrets), 2);
    CU_ASSERT_STRING_EQUAL(member(secrets, 0, "real"), "second2");
    CU_ASSERT_STRING_EQUAL(former(secrets, 0), strrchr(old, '=') + 1);
    CU_ASSERT_STRING_EQUAL(member(secrets, 1, "real"), "first-and-longest");
    CU_ASSERT_NSTRING_EQUAL(former(secrets, 1), old + 2, strlen("first-1"));
}

static void test_a_resized_text_is_bounded(void)
{
    CLEANUP(buffer_clear) struct buffer text = {0};

    buffer_add(&text, "<ab ab>", sizeof("<ab ab>"));
    CU_ASSERT_EQUAL(swap_resizing("ab", "abab", &text, 11), -EMSGSIZE);
    CU_ASSERT_EQUAL(swap_resizing("ab", "abab", &text, 12), 0);
    CU_ASSERT_STRING_EQUAL(buffer_data(&text), "<abab abab>");
    CU_ASSERT_EQUAL(swap_resizing("abab", "c", &text, 12), 0);
    CU_ASSERT_STRING_EQUAL(buffer_data(&text), "<c c>");
}

CU_TestInfo unit_tests[] = {
    {"placeholders follow their place in the file",
     test_placeholders_follow_their_place_in_the_file},
    {"a resized text is bounded", test_a_resized_text_is_bounded},
    {"a stream in any pieces equals the whole", test_a_stream_in_any_pieces_equals_the_whole},
    {"only a possible start is held back", test_only_a_possible_start_is_held_back},
    {"a whole value", test_a_whole_value},
    {"extract", test_extract},
    {"what cannot be masked is hidden", test_what_cannot_be_masked_is_hidden},
    {"a supplied value is rotated and never crowded out",
     test_a_supplied_value_is_rotated_and_never_crowded_out},
    CU_TEST_INFO_NULL,
};
