#include "agent/cli/incident/survey.h"
#include "agent/lib/text.h"
#include "managed/node.h"

#include <limits.h>

#define FILE_MAX ((size_t)4 << 20)

/* The file's parts between separators, or null. */
static json_t *read_parts(int directory, const char *name, int separator)
{
    CLEANUP(fclosep) FILE *file = fdopen(openat(directory, name, O_RDONLY | O_CLOEXEC), "r");
    json_t *parts = file ? json_array() : json_null();
    CLEANUP(freep) char *part = NULL;
    size_t capacity = 0, total = 0;
    ssize_t length;

    while (file && total < FILE_MAX && (length = getdelim(&part, &capacity, separator, file)) > 0) {
        total += (size_t)length;
        part[length - (part[length - 1] == separator)] = '\0';
        json_array_append_new(parts, node_text(part));
    }
    return parts;
}

static json_t *read_target(int directory, const char *name)
{
    char target[PATH_MAX] = "";

    return readlinkat(directory, name, target, sizeof(target) - 1) < 0 ? json_null()
                                                                       : node_text(target);
}

static json_t *list_open_files(int directory)
{
    CLEANUP(closedirp) DIR *listing = fdopendir(openat(directory, "fd", O_RDONLY | O_CLOEXEC));
    json_t *files = listing ? json_object() : json_null();
    const struct dirent *entry;

    while (listing && (entry = readdir(listing)))
        if (*entry->d_name != '.')
            json_object_set_new(files, entry->d_name, read_target(dirfd(listing), entry->d_name));
    return files;
}

/* One at a time, since an account can have many, with long arguments. */
static void print_process(int directory, pid_t pid, bool is_inside, void *count)
{
    json_auto_t *process = json_pack(
        "{si sb so so so so so so so so}", "pid", pid, "inside", is_inside, "exe",
        read_target(directory, "exe"), "cwd", read_target(directory, "cwd"), "argv",
        read_parts(directory, "cmdline", '\0'), "environment",
        read_parts(directory, "environ", '\0'), "files", list_open_files(directory), "status",
        read_parts(directory, "status", '\n'), "cgroup", read_parts(directory, "cgroup", '\n'),
        "maps", read_parts(directory, "maps", '\n'));

    fputs(++*(size_t *)count > 1 ? ",\n" : "\n", stdout);
    json_dumpf(process, stdout, JSON_INDENT(2));
}

int survey_processes(const struct processes *processes)
{
    size_t count = 0;
    int result;

    putchar('[');
    result = processes_visit(processes, print_process, &count);
    puts("\n]");
    return result < 0 ? CLI_EXIT_FINDING : CLI_EXIT_OK;
}

int survey_sockets(const struct processes *processes)
{
    static const char *const kinds[] = {"tcp", "tcp6", "udp", "udp6", "unix"};
    json_t *tables = json_object();

    for (size_t i = 0; processes->init > 0 && i < COUNT(kinds); i++) {
        CLEANUP(freep) char *path = text_format("/proc/%d/net/%s", processes->init, kinds[i]);

        json_object_set_new(tables, kinds[i], read_parts(AT_FDCWD, path, '\n'));
    }
    return cli_print_json(tables);
}
