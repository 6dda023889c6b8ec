#include "agent/root/network/control.h"

#include "agent/lib/rate.h"
#include "agent/lib/text.h"
#include "agent/root/loop.h"
#include "agent/root/network/egress.h"
#include "agent/root/network/inside.h"
#include "agent/root/network/redirect.h"
#include "agent/root/network/state.h"
#include "agent/root/network/store.h"

#include <fcntl.h>
#include <linux/netlink.h>

#define RESTART_DELAY (SECOND / 2)
#define SUCCESSOR_INTERVAL (SECOND / 4)
#define PACKETS_PER_TURN 64
#define PACKETS_QUEUED_MAX 16384

static int on_pause_over(sd_event_source *source, uint64_t time, void *userdata);
static int on_expiry(sd_event_source *source, uint64_t time, void *userdata);

static void await_demand(struct egress *egress)
{
    if (!egress->retired && egress->worker.channel < 0)
        sd_event_source_set_enabled(egress->demand, SD_EVENT_ONESHOT);
}

/* A worker that does not take its orders might go on under old rules, so it is ended. */
static void tell(struct egress *egress, const struct channel_packet *packet, int fd)
{
    if (egress->worker.channel >= 0 && channel_send(egress->worker.channel, packet, fd) < 0)
        kill(egress->worker.pid, SIGKILL);
}

static void tell_request(struct egress *egress, enum channel_type type, const char *host,
                         const char *id, const char *reason)
{
    const struct channel_packet packet = {
        {type}, {[TEXT_HOST] = host, [TEXT_RULE] = id, [TEXT_REASON] = reason}};

    tell(egress, &packet, -1);
}

static void tell_rules(struct egress *egress)
{
    struct listener *listener;

    tell(egress, &(struct channel_packet){{CHANNEL_RULES}}, egress->rules_fd);
    LIST_FOREACH (listener, &egress->listeners.all, link)
        tell(egress, &(struct channel_packet){{CHANNEL_LISTEN, listener->port, listener->role}},
             listener->fd);
}

static void tell_of_finder(struct egress *egress)
{
    CLEANUP(closep)
    int finder = egress->hooks.open_finder ? egress->hooks.open_finder(egress->hooks.data) : -1;
    CLEANUP(closep)
    int diagnostics =
        finder < 0 || egress->retired
            ? -1
            : inside_socket(egress->listeners.netns_fd, AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG);

    if (diagnostics < 0)
        return;
    tell(egress, &(struct channel_packet){{CHANNEL_DIAGNOSTICS}}, diagnostics);
    tell(egress, &(struct channel_packet){{CHANNEL_FINDER}}, finder);
}

static void ask_about(struct egress *egress, const struct channel_packet *packet)
{
    const char *name = packet->texts[TEXT_HOST];
    const struct flow_client client = {(char *)packet->texts[CLIENT_SESSION], NULL,
                                       (char *)packet->texts[CLIENT_PROGRAM]};
    const char *id = hosts_waiting(&egress->approvals, name);

    if (!text_is_host(name))
        return;
    if (!id && egress->hooks.ask && !egress->retired && hosts_have_room(&egress->approvals)) {
        id = egress->hooks.ask(name, packet->header.port, &client, egress->hooks.data);
        hosts_wait(&egress->approvals, name, id);
    }
    if (id)
        tell_request(egress, CHANNEL_PENDING, name, id, NULL);
    else
        tell_request(egress, CHANNEL_REFUSE, name, NULL,
                     "the host is not on the allow list, and approval cannot be asked for now");
}

static void ask_about_request(struct egress *egress, const struct channel_packet *packet)
{
    struct channel_packet answer = {{CHANNEL_VERDICT, .number = packet->header.number}};

    if (!egress->hooks.ask_request || egress->retired || !packet->texts[ASK_SHOWN] ||
        egress->hooks.ask_request(packet, &answer.texts[TEXT_RULE], egress->hooks.data) < 0)
        answer.texts[TEXT_REASON] = "it needs approval, which cannot be asked for now";
    tell(egress, &answer, -1);
}

/* It can reach nothing that the account's own sockets cannot. */
static void give_own_socket(struct egress *egress, const struct channel_packet *packet)
{
    CLEANUP(closep)
    int fd = egress->retired ? -1
                             : inside_socket(egress->listeners.netns_fd,
                                             packet->header.port == AF_INET6 ? AF_INET6 : AF_INET,
                                             SOCK_STREAM | SOCK_NONBLOCK, 0);

    tell(egress, &(struct channel_packet){packet->header}, fd);
}

static void end_connections(void *data)
{
    const struct egress *egress = data;

    if (egress->worker.channel >= 0)
        kill(egress->worker.pid, SIGKILL);
}

/* One answer speaks for all reports since the last. A worker that has left needs none. */
static void answer_reports(struct egress *egress, enum channel_type type)
{
    const struct channel_packet packet = {{type, .number = egress->n_allowed}};
    int result = 0;

    if (egress->n_answered != egress->n_allowed && egress->worker.channel >= 0)
        result = channel_send(egress->worker.channel, &packet, -1);
    if (result < 0 && result != -EPIPE && result != -ECONNRESET)
        end_connections(egress);
    egress->n_answered = egress->n_allowed;
}

static void take_report(struct egress *egress, const struct channel_packet *packet)
{
    bool is_awaited =
        packet->header.type == CHANNEL_ALLOWED ||
        (packet->header.type == CHANNEL_DENIED && records_flows(egress->records)->reported);
    bool recorded = records_add(egress->records, packet) == 0;

    if (!recorded)
        answer_reports(egress, CHANNEL_RECORDED);
    egress->n_allowed += is_awaited;
    if (!recorded)
        answer_reports(egress, CHANNEL_UNRECORDED);
    if (!recorded && packet->header.type == CHANNEL_INJECTED)
        end_connections(egress);
}

static bool take_about_host(struct egress *egress, const struct channel_packet *packet)
{
    switch (packet->header.type) {
    case CHANNEL_ASK:
        ask_about(egress, packet);
        return true;
    case CHANNEL_ASK_REQUEST:
    case CHANNEL_ASK_PUSH:
        ask_about_request(egress, packet);
        return true;
    case CHANNEL_REQUEST:
    case CHANNEL_PUSH:
        if (records_add_request(egress->records, packet) < 0 && !tally_is_denial(packet))
            end_connections(egress);
        return true;
    case CHANNEL_ALLOWED:
    case CHANNEL_DENIED:
    case CHANNEL_INJECTED:
        take_report(egress, packet);
        return true;
    default:
        return false;
    }
}

/* Gives 0 while the worker is there and behaves. */
static int take_packets(struct egress *egress, size_t limit)
{
    struct channel_storage storage;
    struct channel_packet packet;

    for (; egress->worker.channel >= 0 && limit > 0; limit--) {
        int result = channel_receive(egress->worker.channel, &storage, &packet, NULL);

        /* This comes once, ahead of what is queued, if the worker left orders unread. */
        if (result == -ECONNRESET)
            result = channel_receive(egress->worker.channel, &storage, &packet, NULL);
        if (result < 0)
            return result == -EAGAIN ? 0 : result;
        if (packet.header.type == CHANNEL_CLIENT || packet.header.type == CHANNEL_CLOSED)
            flows_follow(records_flows(egress->records), &packet);
        else if (packet.header.type == CHANNEL_FINDER)
            tell_of_finder(egress);
        else if (packet.header.type == CHANNEL_OWN_SOCKET)
            give_own_socket(egress, &packet);
        else if (!packet.texts[TEXT_HOST] || !take_about_host(egress, &packet))
            return -EBADMSG;
    }
    return 0;
}

static int read_packets(struct egress *egress, size_t limit)
{
    int result = take_packets(egress, limit);

    answer_reports(egress, CHANNEL_RECORDED);
    return result;
}

/* Gives true if it did not leave in good order. */
static bool end_worker(struct egress *egress)
{
    if (egress->worker.channel < 0)
        return false;
    kill(egress->worker.pid, SIGKILL);
    read_packets(egress, PACKETS_QUEUED_MAX);
    flows_close_all(records_flows(egress->records));
    egress->packets = sd_event_source_disable_unref(egress->packets);
    return worker_end(&egress->worker);
}

static int on_packets(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    struct egress *egress = userdata;

    if (read_packets(egress, PACKETS_PER_TURN) == 0)
        return 0;

    bool failed = end_worker(egress);
    if (failed)
        fprintf(stderr, "paddock: the egress worker of %s died; its connections are closed\n",
                egress->account);
    if (failed || egress->retired)
        loop_set_timer(egress->event, &egress->pause, egress->retired ? 0 : RESTART_DELAY,
                       on_pause_over, egress);
    else
        await_demand(egress);
    return 0;
}

static int start_worker(struct egress *egress)
{
    CLEANUP(freep) char *error = NULL;
    int result = worker_start(egress->account, egress->names_fd, &egress->worker, &error);

    if (result == 0)
        result = sd_event_add_io(egress->event, &egress->packets, egress->worker.channel, EPOLLIN,
                                 on_packets, egress);
    if (result < 0) {
        fprintf(stderr, "paddock: %s\n", error ? error : strerror(-result));
        end_worker(egress);
        return result;
    }
    egress->n_allowed = egress->n_answered = 0;
    tell_of_finder(egress);
    tell_rules(egress);
    return 0;
}

static void order(struct egress *egress, const struct channel_packet *packet, int fd)
{
    if (egress->worker.channel < 0 && fd >= 0 && egress->rules_fd >= 0 && start_worker(egress) == 0)
        sd_event_source_set_enabled(egress->demand, SD_EVENT_OFF);
    tell(egress, packet, fd);
}

static int on_demand(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    struct egress *egress = userdata;

    if (egress->rules_fd < 0 || start_worker(egress) < 0) {
        listeners_turn_away(&egress->listeners);
        loop_set_timer(egress->event, &egress->pause, RESTART_DELAY, on_pause_over, egress);
    }
    return 0;
}

static void follow_successor(struct egress *egress)
{
    int fd = state_open_newer(egress->state_fd, STATE_RULES, egress->rules_fd);

    if (fd >= 0) {
        closep(&egress->rules_fd);
        egress->rules_fd = fd;
        tell_rules(egress);
    } else if (fd != -EALREADY) {
        kill(egress->worker.pid, SIGKILL);
    }
    loop_set_timer(egress->event, &egress->pause, SUCCESSOR_INTERVAL, on_pause_over, egress);
}

static int on_pause_over(sd_event_source *source, uint64_t time, void *userdata)
{
    struct egress *egress = userdata;

    if (!egress->retired)
        await_demand(egress);
    else if (egress->worker.channel >= 0)
        follow_successor(egress);
    else
        egress->done(egress->done_userdata);
    return 0;
}

/*
 * Root does not parse the planner's object. It adds its own members at the end, where they replace
 * any of the same name. A text that would swallow them leaves a quote or a bracket open, and is no
 * JSON.
 */
static char *complete_document(struct egress *egress, uint64_t *next_expiry)
{
    json_auto_t *approved =
        hosts_describe(&egress->approvals, clock_now(CLOCK_MONOTONIC), next_expiry);
    CLEANUP(freep) char *text = must(json_dumps(approved, JSON_COMPACT));

    return text_format("%s,\"approved\":%s,\"transparent\":%s,\"ceiling\":%s}", egress->document,
                       text, egress->transparent ? "true" : "false",
                       egress->ceiling ? egress->ceiling : "null");
}

/* Hands the rules as they are now to the worker; or else closes the network. */
static int egress_publish(struct egress *egress)
{
    uint64_t next;
    CLEANUP(wipep) char *text = complete_document(egress, &next);
    int fd = state_write(egress->state_fd, STATE_RULES, text);

    closep(&egress->rules_fd);
    if (fd < 0) {
        end_worker(egress);
    } else {
        egress->rules_fd = fd;
        tell_rules(egress);
    }
    if (next != UINT64_MAX &&
        loop_set_timer(egress->event, &egress->expiry, next, on_expiry, egress) < 0)
        abort();
    await_demand(egress);
    return fd < 0 ? fd : 0;
}

static int on_expiry(sd_event_source *source, uint64_t time, void *userdata)
{
    struct egress *egress = userdata;

    if (!egress->retired && egress->rules_fd >= 0)
        egress_publish(egress);
    return 0;
}

static int prepare(struct egress *egress, sd_event *event, const struct egress_options *options)
{
    int result;

    if ((options->state >= 0 &&
         (egress->state_fd = fcntl(options->state, F_DUPFD_CLOEXEC, 0)) < 0) ||
        (egress->files_fd = fcntl(options->files, F_DUPFD_CLOEXEC, 0)) < 0)
        return -errno;
    egress->names_fd = state_open(options->state, STATE_NAMES, CHANNEL_NAMES_SIZE);
    if (egress->names_fd < 0)
        return egress->names_fd;
    egress->account = copy_text(options->account);
    egress->uid = options->uid;
    egress->records = records_new(event, options->account, end_connections, egress);
    egress->approvals = (struct hosts){json_object(), json_object()};
    result = sd_event_add_io(event, &egress->demand, egress->listeners.epoll_fd, EPOLLIN, on_demand,
                             egress);
    return result < 0 ? result : sd_event_source_set_enabled(egress->demand, SD_EVENT_OFF);
}

int egress_open(sd_event *event, const struct egress_options *options, struct egress **egress,
                char **error)
{
    struct egress *made = allocate(1, sizeof(*made));
    int result;

    *made = (struct egress){.state_fd = -1,
                            .names_fd = -1,
                            .rules_fd = -1,
                            .worker.channel = -1,
                            .files_fd = -1,
                            .order = order,
                            .event = event,
                            .hooks = options->hooks};
    if ((result = listeners_open(&made->listeners, options->network, error)) == 0 &&
        (result = prepare(made, event, options)) < 0)
        text_fail(error, result, "cannot open the sandbox's network: %m");
    if (result < 0) {
        egress_close(made);
        return result;
    }
    made->transparent = redirect_install(options->network) == 0;
    *egress = made;
    return 0;
}

int egress_reopen(struct egress *egress, char **error)
{
    int result = egress->document && egress->rules_fd < 0 ? egress_publish(egress) : 0;

    return result < 0 ? text_fail(error, result, "cannot apply the network rules: %m") : 0;
}

static int set_rules(struct egress *egress, const struct wire_message *request, char **error)
{
    const char *text = wire_get(request, WIRE_TEXT), *digest = wire_get(request, FIELD_DIGEST);
    int result;

    if (!text || !*text || !digest)
        return -EBADMSG;
    read_packets(egress, PACKETS_QUEUED_MAX);
    snprintf(egress->digest, sizeof(egress->digest), "%s", digest);
    records_set_policy(egress->records, digest);
    wipep(&egress->document);
    egress->document = must(strndup(text, strlen(text) - 1));
    listeners_set_host_ports(&egress->listeners, request);
    closep(&egress->rules_fd);
    if ((result = egress_reopen(egress, error)) < 0)
        return result;
    if (egress->transparent && (result = redirect_route(egress->listeners.netns_fd, request)) < 0)
        fprintf(stderr, "paddock: some allowed addresses of %s work only through the proxy: %s\n",
                egress->account, strerror(-result));
    return 0;
}

/* With no worker, the pipe is closed at once. */
static int catch_up(struct egress *egress, struct wire_message *answer)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    tell(egress, &(struct channel_packet){{CHANNEL_CATCH_UP}}, ends[1]);
    close(ends[1]);
    return wire_give_fd(answer, ends[0]);
}

static int add_denials(struct egress *egress, uint64_t since, struct wire_message *answer)
{
    json_auto_t *denials = records_recent_denials(egress_records(egress), since);
    CLEANUP(freep) char *text = must(json_dumps(denials, JSON_COMPACT));

    wire_add(answer, WIRE_TEXT, text);
    return 0;
}

int egress_serve(struct egress *egress, const struct wire_message *request,
                 struct wire_message *answer, char **error)
{
    if (request->header.type == ASK_CATCH_UP)
        return catch_up(egress, answer);
    if (request->header.type == ASK_DENIALS)
        return add_denials(egress, wire_get_bits(request, WIRE_NUMBER), answer);
    return request->header.type == ASK_NETWORK ? set_rules(egress, request, error)
                                               : store_serve(egress, request, answer);
}

void egress_set_ceiling(struct egress *egress, const char *ceiling)
{
    if (egress->ceiling && streq(egress->ceiling, ceiling))
        return;
    wipep(&egress->ceiling);
    egress->ceiling = copy_text(ceiling);
    closep(&egress->rules_fd);
}

const char *egress_digest(const struct egress *egress)
{
    return egress->digest;
}

void egress_answer(struct egress *egress, const char *host, uint64_t seconds)
{
    const char *id = hosts_waiting(&egress->approvals, host);

    if (!id)
        return;
    if (egress->retired || egress->rules_fd < 0)
        seconds = 0;
    if (seconds == 0) {
        CLEANUP(freep)
        char *reason =
            text_format("the host is not on the allow list, and request %s was not approved", id);

        tell_request(egress, CHANNEL_REFUSE, host, id, reason);
    }
    egress_grant(egress, host, id, seconds);
}

void egress_answer_request(struct egress *egress, const char *id, const char *refusal)
{
    tell_request(egress, CHANNEL_VERDICT, NULL, id, refusal);
}

void egress_grant(struct egress *egress, const char *host, const char *id, uint64_t seconds)
{
    hosts_settle(&egress->approvals, host, id,
                 seconds > 0 ? clock_now(CLOCK_MONOTONIC) + seconds * SECOND : 0);
    if (!egress->retired && egress->rules_fd >= 0)
        egress_publish(egress);
}

void egress_retire(struct egress *egress, void (*done)(void *userdata), void *userdata)
{
    if (egress->worker.channel < 0 && egress->rules_fd >= 0 &&
        listeners_are_wanted(&egress->listeners))
        start_worker(egress);
    tell(egress, &(struct channel_packet){{CHANNEL_RETIRE}}, -1);
    egress->demand = sd_event_source_disable_unref(egress->demand);
    listeners_close(&egress->listeners);
    publish_close(egress);
    egress->retired = true;
    egress->done = done;
    egress->done_userdata = userdata;
    loop_set_timer(egress->event, &egress->pause, 0, on_pause_over, egress);
}

void egress_close(struct egress *egress)
{
    if (!egress)
        return;
    egress->hooks = (struct egress_hooks){0};
    end_worker(egress);
    records_free(egress->records);
    sd_event_source_disable_unref(egress->demand);
    sd_event_source_disable_unref(egress->pause);
    sd_event_source_disable_unref(egress->expiry);
    listeners_close(&egress->listeners);
    publish_close(egress);
    hosts_done(&egress->approvals);
    wipep(&egress->document);
    wipep(&egress->ceiling);
    list_clear(&egress->stand_ins);
    closep(&egress->files_fd);
    closep(&egress->rules_fd);
    closep(&egress->names_fd);
    closep(&egress->state_fd);
    free(egress->account);
    free(egress);
}

struct records *egress_records(struct egress *egress)
{
    read_packets(egress, PACKETS_QUEUED_MAX);
    return egress->records;
}
