#include "agent/cli/task/patch.h"

#include "agent/cli/task/tool.h"
#include "agent/lib/sha.h"
#include "agent/lib/text.h"

#include <sys/param.h>
#include <zlib.h>

#define NO_NEWLINE "\n\\ No newline at end of file\n"
#define LINE_BYTES 52 /* of a binary patch */

static const char *relative(const struct changes *changes, const char *path)
{
    const char *rest = path + (changes->base[1] ? strlen(changes->base) : 0);

    return *rest ? rest + 1 : ".";
}

char *patch_name(const struct changes *changes, const char *path)
{
    return text_escape(relative(changes, path));
}

/* As git quotes a name. */
static void write_name(FILE *out, const char *before, const char *side, const char *name)
{
    CLEANUP(freep) char *safe = text_escape(name);

    if (streq(safe, name) && !strpbrk(name, " \"\\")) {
        fprintf(out, "%s%s%s", before, side, name);
        return;
    }
    fprintf(out, "%s\"%s", before, side);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        fprintf(out, *at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? "\\%03o" : "%c", *at);
    fputc('"', out);
}

static unsigned git_mode(mode_t mode)
{
    return mode == 0 ? 0 : S_ISLNK(mode) ? S_IFLNK : S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
}

static void write_heading(FILE *out, const char *from, const char *to, mode_t old, mode_t new)
{
    write_name(out, "diff --git ", "a/", from);
    write_name(out, " ", "b/", to);
    fputc('\n', out);
    if (old == 0 || new == 0)
        fprintf(out, "%s file mode %o\n", old ? "deleted" : "new", git_mode(old | new));
    else if (git_mode(old) != git_mode(new))
        fprintf(out, "old mode %o\nnew mode %o\n", git_mode(old), git_mode(new));
}

void patch_write_rename(FILE *out, const struct changes *changes, const struct change *from,
                        const struct change *to)
{
    write_heading(out, relative(changes, from->path), relative(changes, to->path),
                  from->old.st_mode, to->new.st_mode);
    write_name(out, "similarity index 100%\nrename from ", "", relative(changes, from->path));
    write_name(out, "\nrename to ", "", relative(changes, to->path));
    fputc('\n', out);
}

/* With one side empty, there is nothing for diff to find. */
static void write_whole(struct content *hunks, const struct content *side, bool is_new)
{
    FILE *out = must(open_memstream(&hunks->bytes, &hunks->size));
    const char *end = side->bytes + side->size;
    size_t count = 0;

    for (const char *line = side->bytes; line < end; line = strchrnul(line, '\n') + 1)
        count++;
    if (count > 0)
        fprintf(out, is_new ? "@@ -0,0 +1,%zu @@\n" : "@@ -1,%zu +0,0 @@\n", count);
    for (const char *line = side->bytes; line < end; line = strchrnul(line, '\n') + 1) {
        const char *stop = strchrnul(line, '\n');

        fprintf(out, "%c%.*s%s", is_new ? '+' : '-', (int)(stop - line), line,
                *stop ? "\n" : NO_NEWLINE);
    }
    fclose(out);
}

/* Leaves them empty for a binary file. */
static int find_hunks(const struct content *old, const struct content *new, struct content *hunks)
{
    CLEANUP(closep) int before = -1, after = -1;
    CLEANUP(content_done) struct content output = {0};
    const char *first;
    int status;

    if (strlen(old->bytes) < old->size || strlen(new->bytes) < new->size)
        return 0;
    if (old->size == 0 || new->size == 0) {
        write_whole(hunks, old->size == 0 ? new : old, old->size == 0);
        return 0;
    }
    before = tool_file(old->bytes, old->size);
    after = tool_file(new->bytes, new->size);
    status = tool_run((const char *[]){"diff", "-au", "/proc/self/fd/3", "/proc/self/fd/4", NULL},
                      NULL, before, after, &output);
    if (before < 0 || after < 0 || status < 0 || status > 1)
        return -EIO;
    first = strstr(output.bytes, "\n@@ ");
    hunks->bytes = copy_text(first ? first + 1 : "");
    hunks->size = strlen(hunks->bytes);
    return 0;
}

/* A carriage return at the end of a line hides nothing. */
static bool is_safe(const char *text)
{
    CLEANUP(freep) char *plain = copy_text(text), *safe = NULL;

    for (char *at = plain; (at = strstr(at, "\r\n")); at++)
        *at = ' ';
    safe = text_escape_lines(plain);
    return streq(safe, plain);
}

static void write_as_comment(FILE *out, const char *text)
{
    CLEANUP(freep) char *safe = text_escape_lines(text);

    for (char *rest = safe, *line; (line = strsep(&rest, "\n")) && rest;)
        fprintf(out, "# %s\n", line);
}

static void write_blob_id(FILE *out, const struct content *content, bool exists)
{
    CLEANUP(freep) char *heading = text_format("blob %zu", content->size);
    uint8_t id[SHA1_DIGEST_SIZE] = {0};
    struct sha1_ctx hash;

    if (exists) {
        sha1_init(&hash);
        sha1_update(&hash, strlen(heading) + 1, (const uint8_t *)heading);
        sha1_update(&hash, content->size, (const uint8_t *)content->bytes);
        sha1_finish(&hash, id);
    }
    for (size_t i = 0; i < sizeof(id); i++)
        fprintf(out, "%02x", id[i]);
}

/* Deflated, and then in git's base 85, after a letter for each line's length. */
static void write_literal(FILE *out, const struct content *content)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    uLongf size = compressBound(content->size);
    CLEANUP(freep) unsigned char *packed = allocate(size + 4, 1);

    if (compress(packed, &size, (const Bytef *)content->bytes, content->size) != Z_OK)
        abort();
    fprintf(out, "GIT binary patch\nliteral %zu\n", content->size);
    for (size_t at = 0; at < size; at += LINE_BYTES) {
        size_t length = MIN(size - at, LINE_BYTES);

        fputc(digits[9 + length], out);
        for (const unsigned char *group = packed + at; group < packed + at + length; group += 4) {
            uint32_t value = (uint32_t)group[0] << 24 | group[1] << 16 | group[2] << 8 | group[3];

            for (uint32_t unit = 85U * 85 * 85 * 85; unit > 0; unit /= 85)
                fputc(digits[value / unit % 85], out);
        }
        fputc('\n', out);
    }
    fputc('\n', out);
}

static int read_sides(const struct changes *changes, const struct change *change,
                      struct content *old, struct content *new, struct content *hunks)
{
    int result = changes_read(changes, change, false, old);

    return result < 0 || (result = changes_read(changes, change, true, new)) < 0
               ? result
               : find_hunks(old, new, hunks);
}

/* Text with control characters goes as binary, after the same lines escaped, so that it hides
 * nothing. */
int patch_write(FILE *out, const struct changes *changes, const struct change *change)
{
    CLEANUP(content_done) struct content old = {0}, new = {0}, hunks = {0};
    const char *name = relative(changes, change->path);
    mode_t was = change->old.st_mode, is = change->new.st_mode;
    int result;

    if (was && is && S_ISLNK(was) != S_ISLNK(is))
        return (result = patch_write(out, changes,
                                     &(struct change){change->path, .old = change->old})) < 0
                   ? result
                   : patch_write(
                         out, changes,
                         &(struct change){change->path, change->source, .new = change->new});
    if ((result = read_sides(changes, change, &old, &new, &hunks)) < 0)
        return result;
    if (old.size == new.size && memcmp(old.bytes, new.bytes, old.size) == 0) {
        if (git_mode(was) != git_mode(is))
            write_heading(out, name, name, was, is);
        return 0;
    }
    if (hunks.bytes && is_safe(hunks.bytes)) {
        write_heading(out, name, name, was, is);
        write_name(out, "--- ", was ? "a/" : "", was ? name : "/dev/null");
        write_name(out, "\n+++ ", is ? "b/" : "", is ? name : "/dev/null");
        fprintf(out, "\n%s", hunks.bytes);
        return 0;
    }
    if (hunks.bytes) {
        write_name(out, "# With its control characters escaped: ", "", name);
        fputc('\n', out);
        write_as_comment(out, hunks.bytes);
    }
    write_heading(out, name, name, was, is);
    fputs("index ", out);
    write_blob_id(out, &old, was);
    fputs("..", out);
    write_blob_id(out, &new, is);
    fputc('\n', out);
    write_literal(out, &new);
    return 0;
}

/* A shell runs a script with a zero byte in it, so that is no reason to leave one out. */
int patch_write_comment(FILE *out, const struct changes *changes, const struct change *change)
{
    CLEANUP(content_done) struct content old = {0}, new = {0}, hunks = {0};
    int result = read_sides(changes, change, &old, &new, &hunks);

    if (result == 0 && !hunks.bytes) {
        for (char *at = new.bytes; (at = memchr(at, '\0', new.bytes + new.size - at));)
            *at = '\1';
        write_whole(&hunks, &new, true);
    }
    if (result < 0)
        return result;
    fprintf(out, "# %s, with mode %o:",
            !change->new.st_mode  ? "Removed"
            : change->old.st_mode ? "Changed"
                                  : "Added",
            change->new.st_mode ? change->new.st_mode : change->old.st_mode);
    write_name(out, " ", "", relative(changes, change->path));
    fputc('\n', out);
    write_as_comment(out, hunks.bytes);
    return 0;
}
