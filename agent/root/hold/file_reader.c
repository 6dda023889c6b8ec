#include "agent/root/hold/file_reader.h"

#include "agent/lib/paths.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/spawn.h"
#include "agent/root/hold/file_group.h"
#include "agent/root/hold/reach.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>

#define PROGRAM PADDOCK_LIBEXEC_DIR "/paddock-handles"
#define SOCKET PADDOCK_STATE_DIR "/files"
/* Has the holder's id. Its lock keeps two brokers from starting one each. */
#define NOTE PADDOCK_STATE_DIR "/files.holder"
#define NOTE_FD (RECORDER_GROUP_FD + 1)

/* Leaves an orphan to run the program. */
static int detach(void *unused)
{
    pid_t orphan = fork();

    if (orphan != 0)
        _exit(orphan < 0 || pwrite(NOTE_FD, &orphan, sizeof(orphan), 0) < 0);
    return close(NOTE_FD);
}

static int start(int old_group, int note)
{
    CLEANUP(closep) int group = old_group < 0 ? file_group_open() : dup(old_group);
    CLEANUP(closep) int listening = group < 0 ? group : reach_listen(SOCKET);

    if (listening < 0 || access(PROGRAM, X_OK) < 0)
        return listening < 0 ? listening : -errno;
    spawn_wait(spawn(&(struct spawn){
        .program = PROGRAM,
        SPAWN_ARGV(basename(PROGRAM), old_group < 0 ? NULL : RECORDER_RESUMES),
        .environment = (const char *const *)environ,
        SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, SPAWN_NULL, listening, group, note),
        .call = detach,
    }));
    return 0;
}

/* The group is taken out of the holder, so that root waits for no answer. */
int file_reader_reach(int old_group, struct file_reader *reader)
{
    CLEANUP(closep) int note = open(NOTE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    CLEANUP(closep) int fd = -1, holder = -1;
    pid_t id = 0;
    int group;

    if (note < 0 || flock(note, LOCK_EX) < 0)
        return -errno;
    if (reach_is_absent(fd = reach_connect(SOCKET)) && (fd = start(old_group, note)) == 0)
        fd = reach_connect(SOCKET);
    if (fd < 0)
        return fd;
    if (pread(note, &id, sizeof(id), 0) < 0 || (holder = (int)syscall(SYS_pidfd_open, id, 0)) < 0 ||
        (group = (int)syscall(SYS_pidfd_getfd, holder, RECORDER_GROUP_FD, 0)) < 0)
        return -errno;
    *reader = (struct file_reader){take_fd(&fd), take_fd(&holder), group};
    return 0;
}

void file_reader_done(struct file_reader *reader)
{
    closep(&reader->connection);
    closep(&reader->holder);
    closep(&reader->group);
}

int file_reader_stand_by(void)
{
    CLEANUP(file_reader_done) struct file_reader reader = {-1, -1, -1};
    int result = file_reader_reach(-1, &reader);

    if (result == 0)
        result = reach_send(reader.connection, &WIRE_MESSAGE(RECORDER_WATCH));
    return result < 0 ? result : take_fd(&reader.connection);
}
