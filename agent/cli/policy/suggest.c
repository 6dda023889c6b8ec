/* paddock suggest: prints the drop-in that would allow what was denied or learnt. */
#include "agent/cli/ask.h"
#include "agent/cli/policy/attempts.h"
#include "agent/cli/policy/wishes.h"
#include "agent/lib/member.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/text.h"

#define DECLINED_SHOWN 50

/* For a comment, which ends at a newline and nowhere else. */
static void write_text(FILE *out, const char *text)
{
    CLEANUP(freep) char *short_text = must(strndup(text, 300)), *safe = text_escape(short_text);

    fputs(safe, out);
}

static void write_string(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++)
        fprintf(out,
                (unsigned char)*text < ' ' ? "\\x%02x"
                : strchr("\"\\", *text)    ? "\\%c"
                                           : "%c",
                *text);
    fputc('"', out);
}

static void write_evidence(FILE *out, const json_t *entry)
{
    json_int_t count = json_integer_value(json_object_get(entry, "count"));
    char time[TIMESTAMP_TEXT_SIZE];

    fprintf(out, "%lld time%s, as at %s: ", count, count == 1 ? "" : "s",
            timestamp_format((uint64_t)json_integer_value(json_object_get(entry, "time")) * SECOND,
                             time));
    write_text(out, cli_text(entry, "example"));
    if (member_text(entry, "note"))
        fprintf(out, "; %s", member_text(entry, "note"));
    fputc('\n', out);
}

static void write_member(FILE *out, const char *name, const char *text)
{
    if (!text)
        return;
    fprintf(out, "%s = ", name);
    write_string(out, text);
    fputs("; ", out);
}

static void write_value(FILE *out, const json_t *entry)
{
    write_string(out, cli_text(entry, "value"));
}

static void write_repository(FILE *out, const json_t *entry)
{
    fputs("{ ", out);
    write_member(out, "repository", cli_text(entry, "value"));
    fputc('}', out);
}

static void write_request(FILE *out, const json_t *entry)
{
    const json_t *unless = json_object_get(entry, "unless");

    fputs("{ ", out);
    write_member(out, "domain", member_text(entry, "domain"));
    write_member(out, "path", member_text(entry, "path"));
    write_member(out, "access", member_text(entry, "access"));
    write_member(out, "methods", member_text(entry, "method"));
    for (size_t i = 0; i < json_array_size(unless); i++) {
        fputs(i == 0 ? "unless = ( { path = [" : ", ", out);
        write_string(out, json_string_value(json_array_get(unless, i)));
    }
    fputs(unless ? "]; } ); }" : "}", out);
}

static const struct key_list {
    const char *group, *key, *brackets;
    void (*write)(FILE *out, const json_t *entry);
} lists[] = {
    {"network", "allowedDomains", "[]", write_value},
    {"network", "allow", "()", write_request},
    {"network", "git", "()", write_repository},
    {"filesystem", "allowWrite", "[]", write_value},
};

static void write_group(FILE *out, const char *group, const json_t *wishes)
{
    bool is_open = false;

    for (const struct key_list *list = lists; list < lists + COUNT(lists); list++) {
        const json_t *entries = json_object_get(wishes, list->key), *entry;
        size_t i;

        if (!streq(list->group, group) || json_array_size(entries) == 0)
            continue;
        if (!is_open)
            fprintf(out, "    %s = {", group);
        is_open = true;
        fprintf(out, " %s = %c\n", list->key, list->brackets[0]);
        json_array_foreach (entries, i, entry) {
            fputs("      ", out);
            list->write(out, entry);
            fputs(i + 1 < json_array_size(entries) ? ",  # " : "   # ", out);
            write_evidence(out, entry);
        }
        fprintf(out, "    %c;", list->brackets[1]);
    }
    if (is_open)
        fputs(" };\n", out);
}

static void write_declined(FILE *out, const json_t *declined)
{
    size_t count = json_array_size(declined);

    if (count > 0)
        fputs("\n# Not suggested:\n", out);
    for (size_t i = 0; i < count && i < DECLINED_SHOWN; i++) {
        fprintf(out, "#   %s. ", cli_text(json_array_get(declined, i), "reason"));
        write_evidence(out, json_array_get(declined, i));
    }
    if (count > DECLINED_SHOWN)
        fprintf(out, "#   and %zu more, which --json lists\n", count - DECLINED_SHOWN);
}

static char *write_drop_in(const char *account, const json_t *wishes)
{
    CLEANUP(freep) char *name = text_format("suggested for %s", account);
    char *text = NULL;
    size_t size, count = 0;
    FILE *out = must(open_memstream(&text, &size));

    for (size_t i = 0; i < COUNT(lists); i++)
        count += json_array_size(json_object_get(wishes, lists[i].key));
    if (count > 0) {
        fputs("# The account chose these names. Read each line before you apply it.\n"
              "profiles = ( {\n  name = ",
              out);
        write_string(out, name);
        fputs(";\n  accounts = [", out);
        write_string(out, account);
        fputs("];\n  sandbox = {\n", out);
        write_group(out, "network", wishes);
        write_group(out, "filesystem", wishes);
        fputs("  };\n} );\n", out);
    } else {
        fputs("# There is nothing to suggest.\n", out);
    }
    write_declined(out, json_object_get(wishes, "declined"));
    return must(fclose(out) == 0 ? text : NULL);
}

int cli_suggest(const struct cli_call *call)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(trial_freep) struct trial *trial = NULL;
    json_auto_t *attempts = NULL, *wishes = NULL;
    CLEANUP(freep) char *error = NULL, *text = NULL;
    int status;

    if (!call->account)
        return cli_misuse(call, "suggest needs --account");
    if ((status = attempts_read(call, call->account, &attempts)) != CLI_EXIT_OK)
        return status;
    if (!(policy = trial_load_policy(call)))
        return CLI_EXIT_FINDING;
    if (trial_for_call(policy, call, call->account, &trial, &error) < 0)
        return cli_fail_escaped("%s", error ? error : "out of memory");
    if (json_array_size(attempts) == 0)
        cli_fail_escaped("warning: the record has nothing of \"%s\" in that time", call->account);
    wishes = wishes_from_attempts(trial, attempts);
    text = write_drop_in(call->account, wishes);
    if (!call->json) {
        fputs(text, stdout);
        return CLI_EXIT_OK;
    }
    json_object_update_new(wishes, json_pack("{ss ss}", "account", call->account, "dropIn", text));
    return cli_print_json(json_incref(wishes));
}
