// A process's one connection to its node's service. libtoroid-fi.so uses it too, but it is no part of the C API.

#pragma once

#include <stdbool.h>

#include "wire.h"

// Notices that wait to be taken, oldest first. All zero is empty.
struct mailbox {
    struct item *first, *last;
};

// Where the notices of an endpoint or a queue go. Its address is their `recipient`.
struct recipient {
    struct mailbox *outgoing, *incoming;
};

// The notices that a taker wants.
enum wanted { ANY_NOTICE, SUCCESS, FAILURE };

enum taken { DISCONNECTED = -1, NOTHING, TAKEN, UNWANTED };

// Waits for the reply, and returns its `failure`. `toroid_error` then has the reason. `reply` may be null.
failure_kind toroid_wire_call(request call, notice *reply);

// Returns false if the connection is lost.
bool toroid_wire_start(request task);

// Takes the oldest notice if it is wanted. A negative time-out never ends.
enum taken toroid_wire_take(struct mailbox *mailbox, enum wanted wanted, notice *taken, int timeout_ms);

// Frees what is left in a mailbox that no recipient has.
void toroid_wire_empty(struct mailbox *mailbox);
