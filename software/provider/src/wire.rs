//! What a process and its node's service send each other. cbindgen makes `c/wire.h` of it.
//!
//! Data never goes this way: a request names the process's memory, and the service or the card goes there.

use bytemuck::{CheckedBitPattern, NoUninit};

/// The longest message that is sent without waiting for its receiver.
pub const EAGER_BYTES: u64 = 8192;
/// The longest message, read or write.
pub const MOST_BYTES: u64 = 1_073_741_824;
const _: () = assert!(MOST_BYTES == toroid_spec::rdma::MAX_OPERATION_BYTES);
/// The room for the text of a call's failure.
pub const REASON_BYTES: u64 = 256;

/// A request's `peer` if any will do.
pub const ANY_PEER: u64 = 0xFFFF_FFFF_FFFF_FFFF;

// Flags. A task's notice repeats them.

/// A message has a `tag`, and matches only receives that have one.
pub const TAGGED: u64 = 1;
/// A message or a write brings the word `data` to its peer.
pub const HAS_DATA: u64 = 2;
/// A receive reports a waiting message, and does not take its bytes.
pub const PEEK: u64 = 4;
/// With [`PEEK`], keeps the message for a later receive. Alone, it is that receive.
pub const CLAIM: u64 = 8;
/// A receive drops the message.
pub const DISCARD: u64 = 16;
/// A send ends only when a receive has its data.
pub const UNTIL_DELIVERED: u64 = 32;
/// The process wants to hear only of a failure.
pub const SILENT: u64 = 64;
/// A region is for endpoints' reads and writes, and not for queues.
pub const FOR_ENDPOINTS: u64 = 128;

/// What a process asks for. A call gets one [`NoticeKind::Reply`], and an endpoint's task ends with a notice of its
/// own kind.
#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, CheckedBitPattern, NoUninit)]
pub enum RequestKind {
    /// The first call, sent with a file that is the process's memory. `peer` is the process's rank or
    /// [`ANY_PEER`], and `data` the size of its job or 0. Zero is no kind, so that a blank request is refused.
    Attach = 1,
    /// Writes a `toroid_place` to `address`.
    Locate,
    /// The reply's `data` is the time.
    Now,
    /// Makes a region of the process's memory. `data` has the rights. The reply has the node in `peer`, the key in
    /// `data`, and `address`.
    Register,
    /// The same for new GPU memory.
    AllocateGpu,
    /// Copies from a region to `address`. `peer`, `key` and `region_address` are the region's `toroid_address`.
    CopyFrom,
    /// The same the other way.
    CopyTo,
    /// Ends a region, which is named as for a copy.
    Release,
    /// `data` is the recipient of the queue's notices.
    OpenQueue,
    /// Closes queue `object`.
    CloseQueue,
    /// Posts the `toroid_operation` at `address`. The reply's `data` is its id.
    Post,
    /// Gives a queue a receive buffer in a region, which is named as for a copy. The reply's `data` is its number.
    PostReceive,
    /// `data` is the recipient of the endpoint's notices. The reply's `data` is its name.
    OpenEndpoint,
    /// Closes endpoint `object`, and tells its peers.
    CloseEndpoint,
    /// The task of sending a message to `peer`.
    Send,
    /// The task of receiving a message that matches `peer` and `tag`.
    Receive,
    /// The task of reading a peer's region.
    Read,
    /// The task of writing a peer's region.
    Write,
    /// Ends the unmatched receive that has this `context`. It has no notice of its own.
    Cancel,
}

/// What a service tells its process.
#[repr(u64)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
pub enum NoticeKind {
    /// The end of a call. It has no recipient.
    #[default]
    Reply,
    /// The end of a [`RequestKind::Send`].
    Sent,
    /// The end of a [`RequestKind::Receive`].
    Received,
    /// The end of a [`RequestKind::Read`].
    Read,
    /// The end of a [`RequestKind::Write`].
    Written,
    /// A peer's write with data has ended.
    WrittenByPeer,
    /// A queue's completion, with the id in `context` and the old value in `data`.
    Completion,
    /// A queue has received a message. `tag` is the source's queue, `context` the buffer, and `data` the length.
    Message,
    /// A queue has received a notification. `tag` is the source's queue, and `data` the value.
    Notification,
}

/// Why a call or a task has failed.
#[repr(u64)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit, serde::Serialize, serde::Deserialize)]
pub enum FailureKind {
    /// It has not. This is zero, so that C can use a failure as a condition.
    #[default]
    None = 0,
    /// An argument is wrong.
    Invalid,
    /// A resource has run out.
    Exhausted,
    /// A message was longer than the receive's buffer.
    Truncated,
    /// A [`RequestKind::Cancel`] has ended the receive.
    Cancelled,
    /// A [`PEEK`] has found nothing.
    NoMessage,
    /// The peer's endpoint is closed.
    PeerGone,
    /// The remote card has refused the key, the bounds or the rights.
    Refused,
    /// Any other status of the card.
    Other,
}

/// One record from a process to its service.
#[repr(C)]
#[derive(Clone, Copy, CheckedBitPattern)]
pub struct Request {
    /// It decides which of the other fields count.
    pub kind: RequestKind,
    /// A sum of flags such as [`TAGGED`].
    pub flags: u64,
    /// An endpoint's name, or a queue's number.
    pub object: u64,
    /// A task's own word. For a call, the address of the room for the text of its failure.
    pub context: u64,
    /// A place in the process's memory.
    pub address: u64,
    /// The length of what lies at `address`.
    pub len_bytes: u64,
    /// An endpoint's name.
    pub peer: u64,
    /// What a [`TAGGED`] message is matched by.
    pub tag: u64,
    /// The bits of `tag` that need not match.
    pub ignore: u64,
    /// The word of [`HAS_DATA`], or a call's argument.
    pub data: u64,
    /// A region's key.
    pub key: u64,
    /// A place in that region.
    pub region_address: u64,
}

/// One record from a service to its process.
#[repr(C)]
#[derive(Clone, Copy, Default, NoUninit)]
pub struct Notice {
    /// As given when its endpoint or queue was opened. It is 0 in a reply.
    pub recipient: u64,
    /// It decides which of the other fields count.
    pub kind: NoticeKind,
    /// The task's, and [`HAS_DATA`] if a word has come.
    pub flags: u64,
    /// Why the call or the task has failed, if it has.
    pub failure: FailureKind,
    /// The card's status.
    pub status: u64,
    /// The task's own word.
    pub context: u64,
    /// A new region's.
    pub address: u64,
    /// The bytes that were moved.
    pub len_bytes: u64,
    /// The bytes of a message that did not fit.
    pub overflow_bytes: u64,
    /// The endpoint or the node at the other end.
    pub peer: u64,
    /// The message's tag.
    pub tag: u64,
    /// The word of [`HAS_DATA`], or a call's result.
    pub data: u64,
}
