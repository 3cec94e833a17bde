//! What travels between source and target.

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Kind {
    /// With this many packets. It also stands for a SEND, and with one packet for a notification.
    Put(u8),
    Get(u8),
    /// Adds one to the target's only word.
    FetchAdd,
}

impl Kind {
    pub fn packets(self) -> u8 {
        match self {
            Self::Put(packets) | Self::Get(packets) => packets,
            Self::FetchAdd => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Status {
    Ok,
    Refused,
    /// Not carried out, so the library posts it again.
    Flushed,
    /// The outcome of these three is unknown.
    Lost,
    Timeout,
    Unreachable,
}

/// Which packet of which of the program's operations. Only the history looks at it, never a card.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Payload {
    pub operation: u8,
    pub packet: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub kind: Kind,
    /// In a later packet, the low bits of its operation's number.
    pub id: u8,
    pub sequence: u8,
    pub first: bool,
    pub last: bool,
    pub restart: bool,
    pub repeat: bool,
    /// It cuts its operation short.
    pub is_failure: bool,
    pub payload: Payload,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Reply {
    /// With an atomic's old value.
    Done(u8),
    Failure(Status),
    Data {
        sequence: u8,
        first: bool,
        last: bool,
        payload: Payload,
    },
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Answer {
    pub id: u8,
    pub number: u8,
    pub reply: Reply,
}
