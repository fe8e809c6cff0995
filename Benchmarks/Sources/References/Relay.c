// A TCP proxy to a local port, which delays each answer from the server to simulate a network's latency.
#define _GNU_SOURCE
#include "References.h"
#include "Shared.h"
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

typedef struct {
  int socket, server_port;
  long delay;
} Job;

typedef struct Answer {
  struct Answer *next;
  long due, size;
  char bytes[];
} Answer;

static long nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static struct sockaddr_in loopback(int port) {
  return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

static void start(void *(*run)(void *), Job job) {
  pthread_t thread;
  Job *copy = malloc(sizeof job);
  *copy = job;
  MUST(!pthread_create(&thread, NULL, run, copy) && !pthread_detach(thread));
}

static void *serve(void *argument) {
  Job job = *(Job *)argument;
  free(argument);
  int client = job.socket, server = socket(AF_INET, SOCK_STREAM, 0), is_on = 1;
  struct sockaddr_in address = loopback(job.server_port);
  MUST(!connect(server, (struct sockaddr *)&address, sizeof address));
  setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &is_on, sizeof is_on);
  setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &is_on, sizeof is_on);
  prctl(PR_SET_TIMERSLACK, 1);
  char buffer[1 << 16];
  Answer *first = NULL, **end = &first;
  for (;;) {
    long wait = first ? first->due - nanoseconds() : 0;
    if (first && wait <= 0) {
      Answer *answer = first;
      send(client, answer->bytes, answer->size, MSG_NOSIGNAL);
      if (!(first = answer->next)) end = &first;
      free(answer);
      continue;
    }
    struct pollfd sockets[] = {{client, POLLIN}, {server, POLLIN}};
    if (ppoll(sockets, 2, first ? &(struct timespec){0, wait} : NULL, NULL) <= 0) continue;
    long size = read(sockets[0].revents ? client : server, buffer, sizeof buffer);
    if (size <= 0) break;
    if (sockets[0].revents) {
      send(server, buffer, size, MSG_NOSIGNAL);
      continue;
    }
    Answer *answer = *end = malloc(sizeof(Answer) + size);
    *answer = (Answer){NULL, nanoseconds() + job.delay, size};
    memcpy(answer->bytes, buffer, size);
    end = &answer->next;
  }
  close(client);
  close(server);
  return NULL;
}

static void *accept_clients(void *argument) {
  Job job = *(Job *)argument;
  for (int client; (client = accept(job.socket, NULL, NULL)) >= 0;) start(serve, (Job){client, job.server_port, job.delay});
  return NULL;
}

int ref_relay_start(int server_port, long delay_in_microseconds) {
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  MUST(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 64));
  MUST(!getsockname(listener, (struct sockaddr *)&address, &size));
  start(accept_clients, (Job){listener, server_port, delay_in_microseconds * 1000});
  return ntohs(address.sin_port);
}
