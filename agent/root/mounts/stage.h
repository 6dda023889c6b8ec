/*
 * The namespaces that views are made from, and moving between them.
 *
 * The base gets a staging folder: a folder that no command can enter or change. Each view keeps its
 * empty folders and its pins in there, and the base keeps the private home.
 */
#pragma once
#include "agent/lib/identity.h"
#include "agent/lib/paths.h"

#define STAGE_FOLDER "/run/sandbox/views/vault"
#define STAGE_STORE SANDBOX_STORE_DIR
#define STAGE_HOME STAGE_FOLDER "/home"

/* Owns its descriptors. */
struct stage {
    int host, base, mirror; /* mount namespaces; mirror.h makes the third */
    int host_root, base_root, mirror_root;
    int map;  /* the mirror's ID map, or negative */
    int proc; /* the host's, which has this process in it */
};

int stage_open(struct stage *stage, int base, char **error);
void stage_close(struct stage *stage);

/* Moves this process. Root and working directory become those of the namespace. */
int stage_enter(int namespace);

/* Moves it back to the host's. STAGE_RETURN() does so when the scope ends. */
void stage_return(const struct stage *const *stage);
#define STAGE_RETURN(to) \
    __attribute__((cleanup(stage_return), unused)) const struct stage *back = (to)

/* A descriptor of a new copy of the mirror. */
int stage_new_namespace(const struct stage *stage);

/* Mounts the private home in the base's staging folder unless it is there. See layer.h for
 * `task_files`, which is -1 outside a task. */
int stage_prepare_home(const struct stage *stage, const struct settings_account *account,
                       int real_home, int task_files, char **error);

/* Lets the private home, if there is one, show what has changed in the real one. */
void stage_refresh_home(const struct stage *stage);
