#include "agent/log/journal.h"

#include "agent/lib/rate.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-journal.h>

static int send_datagram(struct iovec bytes, int flags)
{
    static struct sockaddr_un address = {AF_UNIX, QUEUE_JOURNAL};
    static const struct timeval patience = {.tv_usec = SECOND / 5};
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), file = -1;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(file))] = {0};
    struct msghdr message = {&address, sizeof(address), &bytes, 1};

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
        return -errno;
    if (sendmsg(fd, &message, flags) >= 0)
        return 0;
    if (errno != EMSGSIZE && errno != ENOBUFS)
        return -errno;

    /* What is too large for a datagram goes as a sealed file. */
    if ((file = memfd_create("record", MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0 ||
        write(file, bytes.iov_base, bytes.iov_len) != (ssize_t)bytes.iov_len ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL) < 0)
        return -ENOMEM;
    message = (struct msghdr){&address, sizeof(address), NULL, 0, control, sizeof(control)};
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(file)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &file, sizeof(file));
    return sendmsg(fd, &message, flags) < 0 ? -errno : 0;
}

int journal_send(const struct record *record)
{
    static uint64_t impatient_until;
    size_t size;
    CLEANUP(freep) char *bytes = record_as_datagram(record, &size);
    bool patient = clock_now(CLOCK_MONOTONIC) >= impatient_until;
    int result = send_datagram((struct iovec){bytes, size}, patient ? 0 : MSG_DONTWAIT);

    if (result == -EAGAIN && patient)
        impatient_until = clock_now(CLOCK_MONOTONIC) + SECOND;
    return result;
}

static uint64_t read_number(sd_journal *journal)
{
    const void *field;
    char text[40];
    size_t size;

    if (sd_journal_get_data(journal, "PADDOCK_SEQ", &field, &size) < 0 || size >= sizeof(text))
        return 0;
    *(char *)mempcpy(text, field, size) = '\0';
    return strtoull(text + strlen("PADDOCK_SEQ="), NULL, 10);
}

/* The journal has a boot's records in the order of their numbers, as the list does. */
void journal_confirm(struct entries *numbered)
{
    struct log_entry *entry = TAILQ_FIRST(numbered), *found;
    CLEANUP(freep) char *boot = text_format("_BOOT_ID=%s", entry->head.boot);
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;

    if (sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM) < 0 ||
        sd_journal_add_match(journal, boot, 0) < 0 ||
        sd_journal_add_match(journal, "_UID=0", 0) < 0 ||
        sd_journal_add_match(journal, "SYSLOG_IDENTIFIER=paddock", 0) < 0 ||
        sd_journal_seek_realtime_usec(journal, entry->head.link.time) < 0)
        return;
    while (entry && sd_journal_next(journal) > 0) {
        uint64_t number = read_number(journal);

        while (entry && entry->head.link.number < number)
            entry = TAILQ_NEXT(entry, links);
        if ((found = entry) && found->head.link.number == number &&
            streq(found->head.boot, strchr(boot, '=') + 1)) {
            entry = TAILQ_NEXT(entry, links);
            entry_drop(numbered, found);
        }
    }
}
