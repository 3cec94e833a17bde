// The C API. Each call is one request to the node's service, which checks its arguments.

#include <stdlib.h>

#include "connection.h"
#include "toroid.h"

struct toroid_queue {
    uint32_t number;
    struct mailbox completions, events;
    struct recipient recipient;
};

const char *toroid_status_name(uint32_t status) {
    static const char *const names[] = {
#include "statuses.h"
    };
    return status < sizeof names / sizeof *names && names[status] ? names[status] : "unknown";
}

// `data` may be null.
static int call(request asked, uint64_t *data) {
    notice reply;
    if (toroid_wire_call(asked, &reply)) return -1;
    if (data) *data = reply.data;
    return 0;
}

static request about(request_kind kind, toroid_address place, const void *own, uint64_t len_bytes) {
    return (request){
        .kind = kind,
        .address = (uintptr_t)own,
        .len_bytes = len_bytes,
        .peer = place.node,
        .key = place.key,
        .region_address = place.address,
    };
}

int toroid_locate(toroid_place *place) {
    return call((request){.kind = REQUEST_KIND_LOCATE, .address = (uintptr_t)place}, NULL);
}

int toroid_now_ps(uint64_t *now_ps) { return call((request){.kind = REQUEST_KIND_NOW}, now_ps); }

static int make_region(request_kind kind, void *start, uint64_t len_bytes, uint32_t access, toroid_address *region) {
    request asked = {.kind = kind, .address = (uintptr_t)start, .len_bytes = len_bytes, .data = access};
    notice reply;
    if (toroid_wire_call(asked, &reply)) return -1;
    *region = (toroid_address){.node = reply.peer, .key = reply.data, .address = reply.address};
    return 0;
}

int toroid_register(void *start, uint64_t len_bytes, uint32_t access, toroid_address *region) {
    return make_region(REQUEST_KIND_REGISTER, start, len_bytes, access, region);
}

int toroid_allocate_gpu(uint64_t len_bytes, uint32_t access, toroid_address *region) {
    return make_region(REQUEST_KIND_ALLOCATE_GPU, NULL, len_bytes, access, region);
}

int toroid_copy_from(void *to, toroid_address from, uint64_t len_bytes) {
    return call(about(REQUEST_KIND_COPY_FROM, from, to, len_bytes), NULL);
}

int toroid_copy_to(toroid_address to, const void *from, uint64_t len_bytes) {
    return call(about(REQUEST_KIND_COPY_TO, to, from, len_bytes), NULL);
}

int toroid_release(toroid_address region) { return call(about(REQUEST_KIND_RELEASE, region, NULL, 0), NULL); }

int toroid_open_queue(uint32_t number, toroid_queue **opened) {
    toroid_queue *queue = malloc(sizeof *queue);
    if (!queue) abort();
    *queue = (toroid_queue){.number = number, .recipient = {&queue->completions, &queue->events}};
    request asked = {.kind = REQUEST_KIND_OPEN_QUEUE, .object = number, .data = (uintptr_t)&queue->recipient};
    if (call(asked, NULL)) {
        free(queue);
        return -1;
    }
    *opened = queue;
    return 0;
}

int toroid_close_queue(toroid_queue *queue) {
    int outcome = call((request){.kind = REQUEST_KIND_CLOSE_QUEUE, .object = queue->number}, NULL);
    toroid_wire_empty(&queue->completions);
    toroid_wire_empty(&queue->events);
    free(queue);
    return outcome;
}

int toroid_post(toroid_queue *queue, const toroid_operation *operation, uint64_t *id) {
    return call((request){.kind = REQUEST_KIND_POST, .object = queue->number, .address = (uintptr_t)operation}, id);
}

int toroid_post_receive(toroid_queue *queue, toroid_address to, uint64_t len_bytes, uint64_t *buffer) {
    request asked = about(REQUEST_KIND_POST_RECEIVE, to, NULL, len_bytes);
    asked.object = queue->number;
    return call(asked, buffer);
}

int toroid_wait(toroid_queue *queue, toroid_completion *completion, int timeout_ms) {
    notice end;
    enum taken taken = toroid_wire_take(&queue->completions, ANY_NOTICE, &end, timeout_ms);
    if (taken == TAKEN) *completion = (toroid_completion){.id = end.context, .old = end.data, .status = end.status};
    return taken;
}

int toroid_wait_event(toroid_queue *queue, toroid_event *event, int timeout_ms) {
    notice news;
    enum taken taken = toroid_wire_take(&queue->events, ANY_NOTICE, &news, timeout_ms);
    if (taken == TAKEN) {
        *event = (toroid_event){
            .kind = news.kind == NOTICE_KIND_MESSAGE ? TOROID_SEND : TOROID_NOTIFY,
            .status = news.status,
            .source_node = news.peer,
            .source_queue = news.tag,
            .buffer = news.context,
            .value = news.data,
        };
    }
    return taken;
}
