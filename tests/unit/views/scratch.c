#include "tests/unit/views/scratch.h"

#include "agent/lib/text.h"
#include "managed/cache.h"

#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

static char *top;
static int top_fd = -1;

const struct settings_account *scratch_account(void)
{
    static const char *const no_groups[] = {NULL};
    static struct settings_account account = {"agent", .home = "/home", .groups = no_groups};

    account.uid = geteuid();
    account.gid = getegid();
    return &account;
}

int scratch_open(void)
{
    umask(022);
    top = strdup("/tmp/paddock-views-XXXXXX");
    if (!top || !mkdtemp(top) || chdir(top) < 0 || (top_fd = open(".", O_PATH | O_CLOEXEC)) < 0)
        err(EXIT_FAILURE, "cannot make a temporary folder");
    return top_fd;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

void scratch_remove(const char *path)
{
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_close(void)
{
    closep(&top_fd);
    scratch_remove(top);
    free(take_ptr(&top));
}

static void write_file(const char *path, const char *text)
{
    CLEANUP(fclosep) FILE *file = fopen(path, "we");

    if (!file || fputs(text, file) < 0)
        err(EXIT_FAILURE, "cannot write %s", path);
}

void scratch_make(const char *entry)
{
    CLEANUP(freep) char *path = strndup(entry, strcspn(entry, " "));
    const char *rest = entry + strlen(path);

    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
    if (starts_with(rest, " -> ")) {
        if (symlink(rest + 4, path) < 0)
            err(EXIT_FAILURE, "cannot make %s", path);
    } else if (path[strlen(path) - 1] != '/') {
        write_file(path, *rest ? rest + 3 : "");
    }
}

struct settings *scratch_settings(const char *policy_text)
{
    CLEANUP(freep) char *folder = text_format("%s/policy", top), *error = NULL;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    struct settings *settings;

    scratch_make("policy/");
    write_file("policy/policy.conf", policy_text);
    if (policy_load(folder, &policy, &error) < 0 ||
        settings_from_policy(policy, scratch_account(), &settings, &error) < 0)
        errx(EXIT_FAILURE, "%s", error);
    return settings;
}
