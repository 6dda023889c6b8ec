#include "agent/cli/units/bus.h"

#include "agent/lib/text.h"

#include <systemd/sd-daemon.h>

#define SYSTEMD "org.freedesktop.systemd1"
#define MANAGER "/org/freedesktop/systemd1", SYSTEMD ".Manager"
#define SERVICE SYSTEMD ".Service"

static int fail(char **error, int result, const sd_bus_error *said)
{
    return text_fail(error, result, "cannot ask systemd, over the system bus: %s",
                     said && said->message ? said->message : strerror(-result));
}

int bus_connect(sd_bus **bus, char **error)
{
    int result;

    if (sd_booted() <= 0)
        return text_fail(error, -EHOSTDOWN, "systemd does not run this host");
    return (result = sd_bus_open_system(bus)) < 0 ? fail(error, result, NULL) : 0;
}

int bus_reload(sd_bus *bus, char **error)
{
    CLEANUP(sd_bus_error_free) sd_bus_error said = SD_BUS_ERROR_NULL;
    int result = sd_bus_call_method(bus, SYSTEMD, MANAGER, "Reload", &said, NULL, NULL);

    return result < 0 ? fail(error, result, &said) : 0;
}

static int read_values(sd_bus_message *message, json_t *values);

static int read_container(sd_bus_message *message, char type, const char *contents, json_t *values)
{
    json_t *inner = type == SD_BUS_TYPE_VARIANT ? values : json_array();
    int result = sd_bus_message_enter_container(message, type, contents);

    if (inner != values)
        json_array_append_new(values, inner);
    if (result < 0 || (result = read_values(message, inner)) < 0)
        return result;
    return sd_bus_message_exit_container(message);
}

/* A number is good only for comparing with another of its type. */
static int read_basic(sd_bus_message *message, char type, json_t *values)
{
    union {
        json_int_t number;
        const char *text;
        int flag;
    } value = {0};
    int result = sd_bus_message_read_basic(message, type, &value);

    if (result < 0)
        return result;
    return json_array_append_new(values, strchr("sog", type) ? json_string(value.text)
                                         : type == SD_BUS_TYPE_BOOLEAN
                                             ? json_boolean(value.flag)
                                             : json_integer(value.number));
}

/* Appends what is left of the message, or of the container that it is in. */
static int read_values(sd_bus_message *message, json_t *values)
{
    const char *contents;
    int result;
    char type;

    while ((result = sd_bus_message_peek_type(message, &type, &contents)) > 0 &&
           (result = contents ? read_container(message, type, contents, values)
                              : read_basic(message, type, values)) >= 0)
        continue;
    return result;
}

/* Calls a method that answers with one array, and gives that. `argument` may be NULL. */
static int call(sd_bus *bus, const char *object, const char *interface, const char *method,
                const char *argument, json_t **rows, char **error)
{
    CLEANUP(sd_bus_error_free) sd_bus_error said = SD_BUS_ERROR_NULL;
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    json_auto_t *values = json_array();
    int result = sd_bus_call_method(bus, SYSTEMD, object, interface, method, &said, &reply,
                                    argument ? "s" : NULL, argument);

    if (result < 0 || (result = read_values(reply, values)) < 0)
        return fail(error, result, &said);
    *rows = json_incref(json_array_get(values, 0));
    return 0;
}

int bus_list_services(sd_bus *bus, struct list *names, char **error)
{
    static const char *const methods[] = {"ListUnits", "ListUnitFiles"};

    for (size_t i = 0; i < COUNT(methods); i++) {
        json_auto_t *rows = NULL;
        int result = call(bus, MANAGER, methods[i], NULL, &rows, error);

        if (result < 0)
            return result;
        for (size_t row = 0; row < json_array_size(rows); row++) {
            const char *name = json_string_value(json_array_get(json_array_get(rows, row), 0));
            const char *suffix = name ? strrchr(name, '.') : NULL;

            if (suffix && streq(suffix, ".service") && !strstr(name, BUS_ANY_INSTANCE))
                list_add(names, basename(name));
        }
    }
    list_sort(names);
    return 0;
}

/* systemd loads a unit when its object is first asked about. */
static char *object_of(const char *name)
{
    const char *gap = strstr(name, "@.service");
    CLEANUP(freep)
    char *whole = gap ? text_format("%.*s@" BUS_ANY_INSTANCE ".service", (int)(gap - name), name)
                      : copy_text(name);
    char *object = NULL;

    sd_bus_path_encode("/org/freedesktop/systemd1/unit", whole, &object);
    return must(object);
}

int bus_service_user(sd_bus *bus, const char *name, char **user, char **error)
{
    CLEANUP(sd_bus_error_free) sd_bus_error said = SD_BUS_ERROR_NULL;
    CLEANUP(freep) char *object = object_of(name);
    int result = sd_bus_get_property_string(bus, SYSTEMD, object, SERVICE, "User", &said, user);

    return result < 0 ? fail(error, result, &said) : 0;
}

int bus_describe_service(sd_bus *bus, const char *name, json_t **service, char **error)
{
    CLEANUP(freep) char *object = object_of(name);
    json_auto_t *rows = NULL;
    int result = call(bus, object, "org.freedesktop.DBus.Properties", "GetAll", "", &rows, error);
    int start_only = false;
    const json_t *row;
    size_t i;

    if (result < 0)
        return result;
    /* GetAll leaves out what is deprecated. A systemd that has dropped this no longer obeys it. */
    sd_bus_get_property_trivial(bus, SYSTEMD, object, SERVICE, "PermissionsStartOnly", NULL, 'b',
                                &start_only);
    *service = must(json_pack("{sb}", "PermissionsStartOnly", start_only));
    json_array_foreach (rows, i, row)
        json_object_set(*service, json_string_value(json_array_get(row, 0)),
                        json_array_get(row, 1));
    return 0;
}
