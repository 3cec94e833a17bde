// libfabric's many forms of send, receive, read and write, each as one `struct transfer`.

#include "provider.h"

#define START(what, ...) start_transfer(ep, (struct transfer){.kind = REQUEST_KIND_##what, __VA_ARGS__})

// The parameters of the forms, and the fields that they give.
#define BUFFER .parts = &(struct iovec){(void *)buffer, len}, .count = 1, .peer = peer
#define PLAIN BUFFER, .context = context, .has_defaults = true
#define VECTOR .parts = parts, .count = count, .peer = peer, .context = context, .has_defaults = true
#define INJECTED(more) BUFFER, .flags = FI_INJECT | (more), .is_silent = true
#define DESCRIBED \
    .parts = msg->msg_iov, .count = msg->iov_count, .peer = msg->addr, .context = msg->context, .data = msg->data
#define REMOTE .remote_address = address, .key = key

static ssize_t receive_plain(struct fid_ep *ep, void *buffer, size_t len, void *desc, fi_addr_t peer, void *context) {
    return START(RECEIVE, PLAIN);
}

static ssize_t receive_vector(struct fid_ep *ep, const struct iovec *parts, void **desc, size_t count, fi_addr_t peer,
                              void *context) {
    return START(RECEIVE, VECTOR);
}

static ssize_t receive_described(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags) {
    return START(RECEIVE, DESCRIBED, .flags = flags & ~FI_TAGGED);
}

static ssize_t send_plain(struct fid_ep *ep, const void *buffer, size_t len, void *desc, fi_addr_t peer,
                          void *context) {
    return START(SEND, PLAIN);
}

static ssize_t send_vector(struct fid_ep *ep, const struct iovec *parts, void **desc, size_t count, fi_addr_t peer,
                           void *context) {
    return START(SEND, VECTOR);
}

static ssize_t send_described(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags) {
    return START(SEND, DESCRIBED, .flags = flags & ~FI_TAGGED);
}

static ssize_t inject(struct fid_ep *ep, const void *buffer, size_t len, fi_addr_t peer) {
    return START(SEND, INJECTED(0));
}

static ssize_t send_data(struct fid_ep *ep, const void *buffer, size_t len, void *desc, uint64_t data, fi_addr_t peer,
                         void *context) {
    return START(SEND, PLAIN, .flags = FI_REMOTE_CQ_DATA, .data = data);
}

static ssize_t inject_data(struct fid_ep *ep, const void *buffer, size_t len, uint64_t data, fi_addr_t peer) {
    return START(SEND, INJECTED(FI_REMOTE_CQ_DATA), .data = data);
}

struct fi_ops_msg message_calls = {
    sizeof message_calls, receive_plain, receive_vector, receive_described, send_plain, send_vector, send_described,
    inject, send_data, inject_data,
};

static ssize_t tagged_receive(struct fid_ep *ep, void *buffer, size_t len, void *desc, fi_addr_t peer, uint64_t tag,
                              uint64_t ignore, void *context) {
    return START(RECEIVE, PLAIN, .flags = FI_TAGGED, .tag = tag, .ignore = ignore);
}

static ssize_t tagged_receive_vector(struct fid_ep *ep, const struct iovec *parts, void **desc, size_t count,
                                     fi_addr_t peer, uint64_t tag, uint64_t ignore, void *context) {
    return START(RECEIVE, VECTOR, .flags = FI_TAGGED, .tag = tag, .ignore = ignore);
}

static ssize_t tagged_receive_described(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags) {
    return START(RECEIVE, DESCRIBED, .flags = flags | FI_TAGGED, .tag = msg->tag, .ignore = msg->ignore);
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buffer, size_t len, void *desc, fi_addr_t peer, uint64_t tag,
                           void *context) {
    return START(SEND, PLAIN, .flags = FI_TAGGED, .tag = tag);
}

static ssize_t tagged_send_vector(struct fid_ep *ep, const struct iovec *parts, void **desc, size_t count,
                                  fi_addr_t peer, uint64_t tag, void *context) {
    return START(SEND, VECTOR, .flags = FI_TAGGED, .tag = tag);
}

static ssize_t tagged_send_described(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags) {
    return START(SEND, DESCRIBED, .flags = flags | FI_TAGGED, .tag = msg->tag);
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buffer, size_t len, fi_addr_t peer, uint64_t tag) {
    return START(SEND, INJECTED(FI_TAGGED), .tag = tag);
}

static ssize_t tagged_send_data(struct fid_ep *ep, const void *buffer, size_t len, void *desc, uint64_t data,
                                fi_addr_t peer, uint64_t tag, void *context) {
    return START(SEND, PLAIN, .flags = FI_TAGGED | FI_REMOTE_CQ_DATA, .data = data, .tag = tag);
}

static ssize_t tagged_inject_data(struct fid_ep *ep, const void *buffer, size_t len, uint64_t data, fi_addr_t peer,
                                  uint64_t tag) {
    return START(SEND, INJECTED(FI_TAGGED | FI_REMOTE_CQ_DATA), .data = data, .tag = tag);
}

struct fi_ops_tagged tagged_calls = {
    sizeof tagged_calls, tagged_receive, tagged_receive_vector, tagged_receive_described, tagged_send,
    tagged_send_vector, tagged_send_described, tagged_inject, tagged_send_data, tagged_inject_data,
};

static bool has_one_target(const struct fi_msg_rma *msg) {
    return msg->rma_iov_count == 1 && msg->rma_iov->len == (msg->iov_count ? msg->msg_iov->iov_len : 0);
}

static ssize_t read_plain(struct fid_ep *ep, void *buffer, size_t len, void *desc, fi_addr_t peer, uint64_t address,
                          uint64_t key, void *context) {
    return START(READ, PLAIN, REMOTE);
}

static ssize_t read_vector(struct fid_ep *ep, const struct iovec *parts, void **desc, size_t count, fi_addr_t peer,
                           uint64_t address, uint64_t key, void *context) {
    return START(READ, VECTOR, REMOTE);
}

static ssize_t read_described(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags) {
    if (!has_one_target(msg)) return -FI_EINVAL;
    return START(READ, DESCRIBED, .flags = flags, .remote_address = msg->rma_iov->addr, .key = msg->rma_iov->key);
}

static ssize_t write_plain(struct fid_ep *ep, const void *buffer, size_t len, void *desc, fi_addr_t peer,
                           uint64_t address, uint64_t key, void *context) {
    return START(WRITE, PLAIN, REMOTE);
}

static ssize_t write_vector(struct fid_ep *ep, const struct iovec *parts, void **desc, size_t count, fi_addr_t peer,
                            uint64_t address, uint64_t key, void *context) {
    return START(WRITE, VECTOR, REMOTE);
}

static ssize_t write_described(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags) {
    if (!has_one_target(msg)) return -FI_EINVAL;
    return START(WRITE, DESCRIBED, .flags = flags, .remote_address = msg->rma_iov->addr, .key = msg->rma_iov->key);
}

static ssize_t inject_write(struct fid_ep *ep, const void *buffer, size_t len, fi_addr_t peer, uint64_t address,
                            uint64_t key) {
    return START(WRITE, INJECTED(0), REMOTE);
}

static ssize_t write_data(struct fid_ep *ep, const void *buffer, size_t len, void *desc, uint64_t data, fi_addr_t peer,
                          uint64_t address, uint64_t key, void *context) {
    return START(WRITE, PLAIN, REMOTE, .flags = FI_REMOTE_CQ_DATA, .data = data);
}

static ssize_t inject_write_data(struct fid_ep *ep, const void *buffer, size_t len, uint64_t data, fi_addr_t peer,
                                 uint64_t address, uint64_t key) {
    return START(WRITE, INJECTED(FI_REMOTE_CQ_DATA), REMOTE, .data = data);
}

struct fi_ops_rma rma_calls = {
    sizeof rma_calls, read_plain, read_vector, read_described, write_plain, write_vector, write_described,
    inject_write, write_data, inject_write_data,
};
