#include "agent/lib/cleanup.h"
#include "agent/root/mounts/mount_table.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/stat.h>

#define ROOT_LINE "21 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"

/* From a folder that stands for /proc. */
static int read_text(const char *text, struct mount_table *table)
{
    char folder[] = "/tmp/paddock-test-XXXXXX";
    CLEANUP(closep) int proc = open(must(mkdtemp(folder)), O_PATH | O_CLOEXEC), file = -1;
    int result;

    mkdirat(proc, "self", 0700);
    file = openat(proc, "self/mountinfo", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    dprintf(file, "%s", text);
    result = mount_table_read(proc, table);
    unlinkat(proc, "self/mountinfo", 0);
    unlinkat(proc, "self", AT_REMOVEDIR);
    rmdir(folder);
    return result;
}

static void reads_each_field(void)
{
    CLEANUP(mount_table_clear) struct mount_table table = {0};
    const struct mount_entry *entry;

    CU_ASSERT_FATAL(
        read_text(ROOT_LINE "40 21 259:300 /sub /net rw master:2 - autofs auto.net fd=6,indirect\n",
                  &table) == 0 &&
        table.count == 2);
    entry = &table.entries[1];
    CU_ASSERT(entry->id == 40 && streq(entry->device, "259:300") && streq(entry->root, "/sub"));
    CU_ASSERT(streq(entry->point, "/net") && streq(entry->type, "autofs"));
    CU_ASSERT(streq(entry->source, "auto.net") && streq(entry->options, "fd=6,indirect"));
    CU_ASSERT(mount_table_has(&table, &(struct mount_entry){7, "259:300", "/sub", "/net"}));
    CU_ASSERT(!mount_table_has(&table, &(struct mount_entry){40, "259:300", "/", "/net"}));
    CU_ASSERT(read_text(ROOT_LINE, &table) == 0 && table.count == 1);
}

/* Any user with FUSE chooses these, and must not be able to hide a mount or spoil the table. */
static void keeps_odd_names(void)
{
    CLEANUP(mount_table_clear) struct mount_table table = {0};

    CU_ASSERT_FATAL(
        read_text("1 1 0:1 / /a\\040-\\040b\\012\\134 rw - fuse.x\\040y \\040-\\040 rw\n"
                  "2 1 0:2 / /c\\040(deleted) rw - fuse  rw,x=\"\n"
                  "3 1 0:3 / /d\r rw - fuse UUID=\" rw\n",
                  &table) == 0 &&
        table.count == 3);
    CU_ASSERT_STRING_EQUAL(table.entries[0].point, "/a - b\n\\");
    CU_ASSERT_STRING_EQUAL(table.entries[1].point, "/c (deleted)");
    CU_ASSERT_STRING_EQUAL(table.entries[2].point, "/d\r");
    MOUNT_TABLE_EACH (entry, &table)
        CU_ASSERT(entry->root && entry->type && entry->source && entry->options);
}

static void passes_over_no_line(void)
{
    CLEANUP(mount_table_clear) struct mount_table table = {0};

    CU_ASSERT_EQUAL(read_text(ROOT_LINE "22 21 8:2 / /home rw\n" ROOT_LINE, &table), -EBADMSG);
    CU_ASSERT_EQUAL(table.count, 0);
}

CU_TestInfo unit_tests[] = {
    {"reads each field", reads_each_field},
    {"keeps odd names", keeps_odd_names},
    {"passes over no line", passes_over_no_line},
    CU_TEST_INFO_NULL,
};
