#include "agent/lib/stamp.h"

bool file_stamp_holds(const struct file_stamp *then, const struct file_stamp *now)
{
    const struct stat *a = &then->status, *b = &now->status;

    return !then->recent && then->error == now->error && a->st_dev == b->st_dev &&
           a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}
