#include "agent/root/mounts/job.h"

#include "agent/lib/text.h"
#include "agent/root/mounts/mount.h"

bool job_is_on(int fd, dev_t device)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_dev == device;
}

bool job_is_original(const struct job *job, int fd, const char *path, bool own)
{
    int root = own ? job->stage->base_root : job->stage->host_root;
    CLEANUP(closep) int original = identity_open_past_modes(root, path, O_PATH);
    struct stat wanted, present;

    return fstat(original, &wanted) == 0 && fstat(fd, &present) == 0 &&
           is_same_file(&wanted, &present);
}

static int open_store(struct job *job)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    struct stat status;

    job->root = open("/", O_PATH | O_CLOEXEC);
    job->store = job->root < 0 ? -errno : identity_open(job->root, STAGE_STORE, O_PATH);
    if (job->store >= 0 && job->fresh) {
        CLEANUP(closep) int target = job->store;
        int result;

        job->store = mount_create("tmpfs", (const char *[]){"mode", "700", NULL});
        result = job->store < 0 ? job->store : mount_attach(job->store, target);
        if (result < 0)
            return result;
    }
    if (job->store < 0)
        return job->store;
    if (fstat(job->store, &status) < 0)
        return -errno;
    job->store_device = status.st_dev;
    return 0;
}

int job_begin(struct job *job, char **error)
{
    int result = stage_enter(job->namespace);

    if (result < 0 || (result = open_store(job)) < 0)
        return text_fail(error, result, "cannot enter a view of the sandbox: %m");
    return 0;
}

void job_end(struct job *job)
{
    closep(&job->root);
    closep(&job->store);
    stage_return(&job->stage);
}
