/*
 * Both ends of the network benchmark. A client sends a byte count and reads that many bytes back.
 *
 *   relay_load serve PORT
 *   relay_load fetch ADDRESS PORT BYTES TIMES [TARGET]   prints the seconds taken; with TARGET it
 *                                                        first asks for a tunnel, with CONNECT
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char block[1 << 20];

static struct sockaddr_in address_of(const char *address, const char *port)
{
    return (struct sockaddr_in){AF_INET, htons(strtoul(port, NULL, 10)), {inet_addr(address)}};
}

static void serve(struct sockaddr_in address)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, 64) < 0)
        err(EXIT_FAILURE, "listen");
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
        size_t left = 0;
        ssize_t sent = recv(fd, &left, sizeof(left), MSG_WAITALL);

        for (; left > 0 && sent > 0; left -= (size_t)sent)
            sent = send(fd, block, left < sizeof(block) ? left : sizeof(block), MSG_NOSIGNAL);
    }
}

static void fetch(struct sockaddr_in address, size_t size, const char *target)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    size_t total = 0;

    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(EXIT_FAILURE, "connect");
    if (target && (dprintf(fd, "CONNECT %s HTTP/1.1\r\n\r\n", target) < 0 ||
                   read(fd, block, sizeof(block)) < 0 || strncmp(block, "HTTP/1.1 200", 12) != 0))
        errx(EXIT_FAILURE, "no tunnel: %.200s", block);
    send(fd, &size, sizeof(size), 0);
    for (ssize_t got; (got = read(fd, block, sizeof(block))) > 0;)
        total += (size_t)got;
    if (total != size)
        errx(EXIT_FAILURE, "got %zu bytes of %zu", total, size);
    close(fd);
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    double start = now();

    if (argc == 3)
        serve(address_of("127.0.0.1", argv[2]));
    if (argc < 6)
        return EXIT_FAILURE;
    for (unsigned long i = strtoul(argv[5], NULL, 10); i > 0; i--)
        fetch(address_of(argv[2], argv[3]), strtoul(argv[4], NULL, 10), argv[6]);
    printf("%f\n", now() - start);
    return EXIT_SUCCESS;
}
