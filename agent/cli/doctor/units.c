/* The services that run as a designated account, as systemd has them. */
#include "agent/cli/ask.h"
#include "agent/cli/doctor/doctor.h"
#include "agent/cli/units/bus.h"
#include "agent/cli/units/service.h"
#include "agent/lib/text.h"

/* `services` gets an object for each uid, which maps names to services. Aliases fall together. */
static int add_service(sd_bus *bus, const char *listed, json_t *services, char **error)
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(freep) char *user = NULL, *uid = NULL, *name = NULL;
    json_auto_t *service = NULL;
    int result = bus_service_user(bus, listed, &user, error);

    if (result < 0 || !(account = service_find_account(user)) || !account->designated ||
        (result = bus_describe_service(bus, listed, &service, error)) < 0 ||
        !streq(cli_text(service, "LoadState"), "loaded"))
        return result;
    uid = text_format("%u", account->entry.pw_uid);
    name = service_name(service);
    if (!json_object_get(services, uid))
        json_object_set_new(services, uid, json_object());
    json_object_set(json_object_get(services, uid), name, service);
    return 0;
}

json_t *doctor_find_units(json_t *report)
{
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    CLEANUP(list_clear) struct list names = {0};
    CLEANUP(freep) char *error = NULL;
    json_auto_t *services = json_object();
    int result = bus_connect(&bus, &error);

    if (result == -EHOSTDOWN) {
        doctor_ok(report, "units", "%s, so no unit does", error);
        return NULL;
    }
    if (result == 0)
        result = bus_list_services(bus, &names, &error);
    for (size_t i = 0; result == 0 && i < names.count; i++)
        result = add_service(bus, names.items[i], services, &error);
    if (result == 0)
        return json_incref(services);
    doctor_problem(report, "units", "install and start dbus", "%s", error);
    return NULL;
}

void doctor_check_units(json_t *report, const json_t *services, const struct account *account)
{
    CLEANUP(freep) char *uid = text_format("%u", account->entry.pw_uid);
    const char *name = account->identity.name, *unit;
    size_t before = json_array_size(report);
    json_t *service;

    json_object_foreach (json_object_get(services, uid), unit, service) {
        CLEANUP(freep) char *fix = text_format("paddock wrap %s", unit);
        const char *program = service_first_unconfined(service, NULL);

        if (program)
            doctor_problem(report, "units", fix, "%s runs %s as %s outside the sandbox", unit,
                           program, name);
        else if (json_is_true(json_object_get(service, "NeedDaemonReload")))
            doctor_warning(report, "units", "systemctl daemon-reload, and run doctor again",
                           "the files of %s have changed since systemd read them", unit);
    }
    if (services && json_array_size(report) == before)
        doctor_ok(report, "units", "no unit runs as %s without the shell", name);
}
