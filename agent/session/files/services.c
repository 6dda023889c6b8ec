#include "agent/session/files/services.h"

#include "agent/lib/cleanup.h"
#include "agent/session/files/below.h"
#include "agent/session/files/service_paths.h"

#include <fcntl.h>

/* Mail would be a way out, and a mail system's setgid helper waits for ever on a read-only queue.
 */
static const char *const mail_programs[] = {"/usr/sbin/sendmail", "/usr/lib/sendmail"};

static const struct rule for_services = {RULE_IMPLIED, true, "the services around a login need it"};

static struct node *find(struct layout *layout, const char *path, bool keep_last)
{
    return tree_resolve(&layout->tree, layout->tree.root, path,
                        &(struct route){.host_side = true, .keep_last = keep_last});
}

static void claim(struct layout *layout, const char *path, bool keep_last)
{
    struct node *node = find(layout, path, keep_last);

    for (node = node_exists(node) ? node : NULL; node; node = node->parent)
        node->for_services = true;
}

void services_claim(struct layout *layout)
{
    for (size_t i = 0; i < COUNT(records); i++)
        claim(layout, records[i], false);
    for (size_t i = 0; i < COUNT(databases); i++)
        claim(layout, databases[i], false);
    claim(layout, SSSD_LOOKUPS, false);
    for (size_t i = 0; i < COUNT(mail_programs); i++)
        claim(layout, mail_programs[i], true);
}

/* Nothing below a folder can be reached without the right to enter it. */
static bool keeps_account_out(const struct layout *layout, const struct node *node)
{
    return node_exists(node) && node->status.st_uid != layout->tree.uid &&
           faccessat(layout->tree.host_root, node->path + 1, node_is_folder(node) ? X_OK : W_OK,
                     AT_EACCESS) < 0 &&
           errno == EACCES;
}

void services_open(struct layout *layout)
{
    struct node *node;

    for (size_t i = 0; i < COUNT(mail_programs); i++)
        find(layout, mail_programs[i], true)->substitute = PADDOCK_LIBEXEC_DIR "/sendmail";
    if (layout->tree.unprivileged || below_is_task())
        return;
    for (size_t i = 0; i < COUNT(records); i++) {
        node = find(layout, records[i], false);
        if (keeps_account_out(layout, node)) {
            node->marks[MARK_WRITE] = &for_services;
            node->record = true;
        }
    }
    if (keeps_account_out(layout, node = find(layout, SSSD_PRIVATE, false)))
        node->marks[MARK_PASS] = &for_services;
    for (size_t i = 0; i < COUNT(databases); i++) {
        node = find(layout, databases[i], false);
        node->database = S_ISREG(node->status.st_mode);
    }
}

bool services_is_directory_socket(const char *path)
{
    for (size_t i = 0; i < COUNT(directory_sockets); i++)
        if (streq(path, directory_sockets[i]))
            return true;
    return false;
}
