/* Settings for tests: from texts in memory, or from files in a scratch folder. */
#pragma once

#include "agent/lib/text.h"
#include "managed/cache.h"
#include "managed/merge.h"
#include "tests/unit/unit.h"

/* Like CU_ASSERT, and says which row of a table failed. */
#define EXPECT(condition, ...) \
    fixture_expect((condition), #condition, __FILE__, __LINE__, __VA_ARGS__)
void fixture_expect(bool holds, const char *condition, const char *file, unsigned line,
                    const char *format, ...) PRINTF_LIKE(5);

/* Results live until the program ends. In JSON texts, ' stands for ". */
const char *fixture_format(const char *format, ...) PRINTF_LIKE(1);
const char *fixture_quotes(const char *text);
const char *fixture_dump(const json_t *value);

/* The values of a list, with a space between them. */
const char *fixture_values(const struct settings *settings, enum key key);

/* The entry of the report's "ignored" for that key and scope, or NULL. */
const json_t *fixture_ignored(const struct settings *settings, const char *key, enum scope scope);

/* The account "agent", in group "builders", at home in /home/agent and in the project /srv/app. */
struct fixture_texts {
    const char *json[SCOPE_DEFAULT];
    bool writable; /* the account can change the project's files */
    bool scrub;
    const char *project_root;
    const char *own_workspace;
};

/* NULL, with *error set, if a text is invalid. */
struct settings *fixture_try_merge(const struct fixture_texts *texts, const char **error);
struct settings *fixture_merge(const struct fixture_texts *texts);

/* Makes a fresh scratch folder with etc/ and home/, and enters it. It is removed at exit. */
void fixture_enter(void);
const char *fixture_path(const char *name);
/* Makes the folders too, or only those if the text is NULL. What is under home/ belongs to the
 * account. */
void fixture_write(const char *name, const char *text);
const char *fixture_read(const char *path);
/* "agent": the user nobody if the test runs as root, otherwise the caller. */
struct settings_account fixture_account(void);
struct settings_cache *fixture_cache(void);
