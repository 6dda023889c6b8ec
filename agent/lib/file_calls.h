/* The calls that are held under `learn`, so that the recorder sees which of them a rule refuses. */
#pragma once

enum file_call_kind {
    FILE_CALL_OPEN,    /* its flags follow the path */
    FILE_CALL_OPEN_AS, /* a struct open_how follows it */
    FILE_CALL_CREAT,
    FILE_CALL_TRUNCATE,
    FILE_CALL_MKDIR,
    FILE_CALL_NEW_NAME,
    FILE_CALL_REMOVE,
    FILE_CALL_RENAME, /* the new name follows the old one, in the same form */
};

static const struct file_call {
    const char *name;
    enum file_call_kind kind;
    unsigned char path;   /* which argument that is */
    unsigned char has_at; /* 1 if a folder's descriptor comes before it */
} file_calls[] = {
    {"openat", FILE_CALL_OPEN, 1, 1},
    {"open", FILE_CALL_OPEN},
    {"openat2", FILE_CALL_OPEN_AS, 1, 1},
    {"creat", FILE_CALL_CREAT},
    {"truncate", FILE_CALL_TRUNCATE},
    {"mkdir", FILE_CALL_MKDIR},
    {"mkdirat", FILE_CALL_MKDIR, 1, 1},
    {"mknod", FILE_CALL_NEW_NAME},
    {"mknodat", FILE_CALL_NEW_NAME, 1, 1},
    {"link", FILE_CALL_NEW_NAME, 1},
    {"linkat", FILE_CALL_NEW_NAME, 3, 1},
    {"symlink", FILE_CALL_NEW_NAME, 1},
    {"symlinkat", FILE_CALL_NEW_NAME, 2, 1},
    {"unlink", FILE_CALL_REMOVE},
    {"unlinkat", FILE_CALL_REMOVE, 1, 1},
    {"rmdir", FILE_CALL_REMOVE},
    {"rename", FILE_CALL_RENAME},
    {"renameat", FILE_CALL_RENAME, 1, 1},
    {"renameat2", FILE_CALL_RENAME, 1, 1},
};
