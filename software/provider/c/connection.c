#include "connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "toroid.h"

// Another thread may read the notice that this one waits for, so no sleep is longer.
#define LONGEST_SLEEP_MS 10

struct item {
    notice notice;
    struct item *next;
};

// Guards the socket and all mailboxes.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int service = -1;
static _Thread_local char reason[WIRE_REASON_BYTES];

const char *toroid_error(void) { return reason; }

static bool fail(const char *what, const char *why) {
    snprintf(reason, sizeof reason, "%s: %s", what, why);
    return false;
}

static bool move(void *record, size_t len_bytes, bool is_outgoing) {
    for (size_t done = 0; done < len_bytes;) {
        char *rest = (char *)record + done;
        ssize_t moved = is_outgoing ? send(service, rest, len_bytes - done, MSG_NOSIGNAL)
                                    : recv(service, rest, len_bytes - done, 0);
        if (moved > 0) {
            done += moved;
        } else if (moved == 0 || errno != EINTR) {
            return fail("the node is gone", "its simulation has ended");
        }
    }
    return true;
}

// Reads one notice, and files it unless it is a reply.
static bool receive(notice *received) {
    if (!move(received, sizeof *received, false)) return false;
    const struct recipient *recipient = (void *)(uintptr_t)received->recipient;
    if (!recipient) return true;
    bool is_incoming = received->kind == NOTICE_KIND_RECEIVED || received->kind == NOTICE_KIND_WRITTEN_BY_PEER ||
                       received->kind == NOTICE_KIND_MESSAGE || received->kind == NOTICE_KIND_NOTIFICATION;
    struct mailbox *mailbox = is_incoming ? recipient->incoming : recipient->outgoing;
    if (!mailbox) return true;
    struct item *item = malloc(sizeof *item);
    // Its taker would wait for ever.
    if (!item) abort();
    *item = (struct item){.notice = *received};
    *(mailbox->first ? &mailbox->last->next : &mailbox->first) = item;
    mailbox->last = item;
    return true;
}

static uint64_t number_from(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

// Asks for a node, and hands over the process's memory as a file.
static bool introduce(void) {
    int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    if (memory < 0) return fail("cannot open /proc/self/mem", strerror(errno));
    request call = {
        .kind = REQUEST_KIND_ATTACH,
        .context = (uintptr_t)reason,
        .peer = number_from("OMPI_COMM_WORLD_RANK", WIRE_ANY_PEER),
        .data = number_from("OMPI_COMM_WORLD_SIZE", 0),
    };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof memory)] = {0};
    struct iovec whole = {&call, sizeof call};
    struct msghdr message = {
        .msg_iov = &whole, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *head = CMSG_FIRSTHDR(&message);
    *head = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof memory), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(head), &memory, sizeof memory);
    bool is_sent = sendmsg(service, &message, MSG_NOSIGNAL) == sizeof call ||
                   fail("cannot ask for a node", strerror(errno));
    close(memory);
    notice reply;
    return is_sent && receive(&reply) && !reply.failure;
}

static void detach(void) {
    if (service >= 0) close(service);
    service = -1;
}

static bool attach(void) {
    if (service >= 0) return true;
    const char *path = getenv("TOROID_SOCKET");
    if (!path) return fail("there is no card", "start the program with `toroid run`");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    service = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (service < 0 || connect(service, (struct sockaddr *)&address, sizeof address)) {
        fail("cannot reach the simulation", strerror(errno));
    } else if (introduce()) {
        return true;
    }
    detach();
    return false;
}

static void enter(void) { pthread_mutex_lock(&lock); }

static void leave(void) { pthread_mutex_unlock(&lock); }

// A child must neither speak for its parent nor hide its death.
static void leave_in_child(void) {
    detach();
    leave();
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(enter, leave, leave_in_child); }

failure_kind toroid_wire_call(request call, notice *reply) {
    notice received = {.recipient = 1};
    call.context = (uintptr_t)reason;
    enter();
    bool is_connected = attach() && move(&call, sizeof call, true);
    while (is_connected && received.recipient) is_connected = receive(&received);
    leave();
    if (reply) *reply = received;
    return is_connected ? received.failure : FAILURE_KIND_OTHER;
}

bool toroid_wire_start(request task) {
    enter();
    bool is_sent = move(&task, sizeof task, true);
    leave();
    return is_sent;
}

static bool is_readable(int timeout_ms) {
    return poll(&(struct pollfd){.fd = service, .events = POLLIN}, 1, timeout_ms) > 0;
}

static enum taken take(struct mailbox *mailbox, enum wanted wanted, notice *taken) {
    while (!mailbox->first && (service < 0 || is_readable(0))) {
        if (!receive(taken)) return DISCONNECTED;
    }
    struct item *item = mailbox->first;
    if (!item) return NOTHING;
    if (wanted == (item->notice.failure ? SUCCESS : FAILURE)) return UNWANTED;
    *taken = item->notice;
    mailbox->first = item->next;
    free(item);
    return TAKEN;
}

static int64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

enum taken toroid_wire_take(struct mailbox *mailbox, enum wanted wanted, notice *taken, int timeout_ms) {
    for (int64_t end_us = now_us() + (int64_t)timeout_ms * 1000;;) {
        enter();
        enum taken outcome = take(mailbox, wanted, taken);
        leave();
        int64_t left_ms = timeout_ms < 0 ? LONGEST_SLEEP_MS : (end_us - now_us() + 999) / 1000;
        if (outcome != NOTHING || left_ms <= 0) return outcome;
        is_readable(left_ms < LONGEST_SLEEP_MS ? left_ms : LONGEST_SLEEP_MS);
    }
}

void toroid_wire_empty(struct mailbox *mailbox) {
    while (mailbox->first) {
        struct item *item = mailbox->first;
        mailbox->first = item->next;
        free(item);
    }
}
