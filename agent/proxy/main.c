/* paddock-egress: serves one account's network. Started by the daemon, with its orders on a socket.
 */
#include "agent/proxy/clients.h"
#include "agent/proxy/filter.h"
#include "agent/proxy/fronts.h"
#include "agent/proxy/names.h"
#include "agent/proxy/neighbours.h"
#include "agent/proxy/own.h"
#include "agent/proxy/resolver.h"
#include "agent/proxy/stub.h"
#include "agent/proxy/tls.h"
#include "agent/proxy/tls_context.h"
#include "agent/proxy/tunnel.h"
#include "agent/proxy/visitors.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define PIPE_SIZE (2 * TUNNEL_CHUNK)

struct listener {
    LIST_ENTRY(listener) link;
    sd_event_source *source;
    enum channel_role role;
};

static struct worker the_worker = {.http2_room = {WORKER_HTTP2_BYTES, WORKER_HTTP2_WINDOWS}};
static LIST_HEAD(, listener) listeners;

static void check(int result, const char *action)
{
    if (result < 0) {
        warnx("cannot %s: %s", action, strerror(-result));
        _exit(EXIT_FAILURE);
    }
}

static int on_idle(sd_event_source *source, uint64_t now, void *userdata)
{
    if (the_worker.n_connections == 0)
        _exit(EXIT_SUCCESS);
    return 0;
}

static bool serve(const struct listener *listener)
{
    int fd = sd_event_source_get_io_fd(listener->source);

    if (listener->role == ROLE_RESOLVER) {
        worker_note_activity(&the_worker);
        return stub_serve(&the_worker, fd);
    }
    fd = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        fronts_accept(&the_worker, listener->role, fd);
    return fd >= 0;
}

static int on_listener(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    serve(userdata);
    return 0;
}

static void add_listener(int fd, enum channel_role role)
{
    struct listener *listener = calloc(1, sizeof(*listener));

    check(listener ? sd_event_add_io(the_worker.event, &listener->source, fd, EPOLLIN, on_listener,
                                     listener)
                   : -ENOMEM,
          "listen");
    sd_event_source_set_io_fd_own(listener->source, true);
    listener->role = role;
    LIST_INSERT_HEAD(&listeners, listener, link);
}

static void drop_listeners(bool serve_waiting)
{
    for (struct listener *listener = LIST_FIRST(&listeners), *next; listener; listener = next) {
        next = LIST_NEXT(listener, link);
        for (int i = 0; serve_waiting && i < SOMAXCONN && serve(listener); i++)
            continue;
        sd_event_source_disable_unref(listener->source);
        free(listener);
    }
    LIST_INIT(&listeners);
}

static int load_rules(int fd)
{
    struct rules *rules;
    struct stat file;

    if (fstat(fd, &file) < 0)
        return -errno;

    char *text = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (text == MAP_FAILED)
        return -errno;

    json_auto_t *document = json_loadb(text, (size_t)file.st_size, 0, NULL);
    munmap(text, (size_t)file.st_size);

    int result = document ? rules_new(document, &rules) : -EBADMSG;
    if (result < 0)
        return result;
    rules_free(the_worker.rules);
    the_worker.rules = rules;
    tls_context_free(the_worker.tls_context);
    the_worker.tls_context = tls_context_new(rules);
    return the_worker.tls_context ? 0 : -ENOMEM;
}

static int on_order(sd_event_source *source, int channel, uint32_t events, void *userdata)
{
    CLEANUP(closep) int fd = -1;
    struct channel_storage storage;
    struct channel_packet packet;
    int result = channel_receive(channel, &storage, &packet, &fd);

    if (result == -EAGAIN)
        return 0;
    if (result < 0) /* With the daemon gone nothing can be recorded, so nothing goes on. */
        _exit(EXIT_FAILURE);
    switch (packet.header.type) {
    case CHANNEL_RULES:
        drop_listeners(false);
        check(load_rules(fd), "read the rules");
        neighbours_follow(the_worker.neighbours, the_worker.rules);
        connections_recheck(&the_worker);
        break;
    case CHANNEL_LISTEN:
        add_listener(take_fd(&fd), packet.header.number);
        break;
    case CHANNEL_FINDER:
    case CHANNEL_DIAGNOSTICS:
        clients_take(packet.header.type, take_fd(&fd));
        break;
    case CHANNEL_OWN_SOCKET:
        own_take_socket(&the_worker, &packet.header, take_fd(&fd));
        break;
    case CHANNEL_RETIRE:
        the_worker.retired = true;
        drop_listeners(true);
        worker_note_activity(&the_worker);
        break;
    case CHANNEL_RECORDED:
    case CHANNEL_UNRECORDED:
        connections_release(&the_worker, packet.header.number,
                            packet.header.type == CHANNEL_RECORDED);
        break;
    case CHANNEL_CATCH_UP:
        tls_catch_up(&the_worker);
        break;
    case CHANNEL_VISITOR:
    case CHANNEL_VISITED:
    case CHANNEL_UNPUBLISHED:
        visitors_hear(&the_worker, &packet.header, take_fd(&fd));
        break;
    default:
        connections_hear(&the_worker, &packet);
    }
    return 0;
}

static void on_neighbours(void *worker)
{
    connections_recheck(worker);
}

static int prepare_process(struct worker *worker)
{
    struct rlimit files;

    /* The workers of all accounts have one user, and must not read one another's memory. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        getrlimit(RLIMIT_NOFILE, &files) < 0)
        return -errno;
    files.rlim_cur = files.rlim_max;
    /* Each takes two descriptors, and some must be left with which to refuse the next. */
    worker->connections_max = MIN(files.rlim_max / 9 * 4, WORKER_CONNECTIONS_MAX);
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || pipe2(worker->pipe, O_CLOEXEC | O_NONBLOCK) < 0 ||
        !(worker->names = names_map(CHANNEL_NAMES_FD)))
        return -errno;
    close(CHANNEL_NAMES_FD);
    fcntl(worker->pipe[0], F_SETPIPE_SZ, PIPE_SIZE); /* A smaller one is only slower. */
    return 0;
}

int main(void)
{
    struct worker *worker = &the_worker;
    sd_event_source *orders;

    if (getsockopt(CHANNEL_FD, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}) < 0)
        errx(2, "this program is started by paddockd");
    check(prepare_process(worker), "start");
    check(sd_event_new(&worker->event), "start");
    check(resolver_new(worker->event, &worker->resolver), "start the resolver");
    worker->neighbours = neighbours_new(worker->event, worker->resolver, on_neighbours, worker);
    check(worker->neighbours ? 0 : -ENOMEM, "start");
    check(sd_event_add_time(worker->event, &worker->idle, CLOCK_MONOTONIC, UINT64_MAX, 0, on_idle,
                            NULL),
          "start");
    check(sd_event_add_io(worker->event, &orders, CHANNEL_FD, EPOLLIN, on_order, NULL), "start");
    /* New rules come before any connection that was made after they were sent. */
    check(sd_event_source_set_priority(orders, SD_EVENT_PRIORITY_IMPORTANT), "start");
    worker_note_activity(worker);
    /* Its configuration may load a provider, which the filter would not let it do. */
    check(OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL) ? 0 : -EINVAL, "start OpenSSL");
    check(filter_install(), "install its seccomp filter");
    check(sd_event_loop(worker->event), "go on");
    return EXIT_FAILURE;
}
