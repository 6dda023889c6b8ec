/* Questions to systemd, over the system bus. *error is one line that the caller frees. */
#pragma once

#include "agent/lib/list.h"

#include <jansson.h>
#include <systemd/sd-bus.h>

/*
 * systemd loads no template, so one is asked about under this instance. Where its file has %i and
 * %I, the answer has these texts.
 */
#define BUS_ANY_INSTANCE "paddock_any-instance"
#define BUS_ANY_INSTANCE_UNESCAPED "paddock_any/instance"

/* Gives -EHOSTDOWN if systemd does not run this host. */
int bus_connect(sd_bus **bus, char **error);

/* As systemctl daemon-reload. */
int bus_reload(sd_bus *bus, char **error);

/* The services that are loaded or have a file, templates and aliases too. Sorted. */
int bus_list_services(sd_bus *bus, struct list *names, char **error);

/* A service's User=, which may be empty. The caller frees it. */
int bus_service_user(sd_bus *bus, const char *name, char **user, char **error);

/*
 * A new object with all of a service's properties, by their names on the bus. A structure is an
 * array. A service that does not exist has the defaults, and says so in LoadState.
 */
int bus_describe_service(sd_bus *bus, const char *name, json_t **service, char **error);
