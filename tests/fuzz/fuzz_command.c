/* A pattern, a newline, and a command's text. */
#include "managed/command.h"
#include "tests/fuzz/fuzz.h"

static char *quote_words(char *const *argv)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (; *argv; argv++) {
        fputs(" '", out);
        for (const char *p = *argv; *p; p++)
            fprintf(out, *p == '\'' ? "'\\%c'" : "%c", *p);
        fputc('\'', out);
    }
    fclose(out);
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *pattern = fuzz_text(data, size);
    CLEANUP(freep) char **argv = NULL, **again = NULL;
    const char *text = fuzz_cut(pattern);

    REQUIRE(command_matches_part(pattern, text) || !command_matches(pattern, text));
    if (command_split(text, &argv) < 0)
        return 0;
    REQUIRE(strpbrk(text, "'\"\\") || !strpbrk(text, "|&;<>()$`\n"));
    REQUIRE(!command_is_excluded(pattern, argv) || !streq(basename(argv[0]), "unshare"));

    CLEANUP(freep) char *quoted = quote_words(argv);
    REQUIRE(command_split(quoted, &again) == 0);
    for (size_t i = 0; argv[i] || again[i]; i++)
        REQUIRE(argv[i] && again[i] && streq(argv[i], again[i]));
    return 0;
}
