//! What has really happened to memory at both ends, and the promises that this breaks.

use crate::packet::{Kind, Payload, Status};

pub const MOST_OPERATIONS: usize = 4;

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Broken {
    /// An operation was carried out twice.
    AtMostOnce,
    /// An operation took effect after a later one.
    Order,
    /// A status says more, or less, than has happened.
    TrueStatus,
    /// An atomic returned another value than the word had.
    AtomicValue,
    /// The data of a GET was written after that of a later one, or into another's buffer.
    GetData,
    /// An operation does not end, or is posted again without end.
    Ending,
    /// An operation failed, or needed the timer, although the only faults were reroutes.
    ReroutesCostNothing,
}

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
struct Effects {
    /// A bit for each packet that has reached its memory: a PUT's at the target, a GET's at the source.
    packets: u8,
    is_complete: bool,
    old_value: u8,
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct History {
    effects: [Effects; MOST_OPERATIONS],
    /// The latest operation that has touched the target's memory, and the source's.
    at_target: u8,
    at_source: u8,
    word: u8,
    pub broken: Vec<Broken>,
}

impl History {
    pub fn require(&mut self, promise: Broken, holds: bool) {
        self.broken.extend((!holds).then_some(promise));
    }

    fn touch(&mut self, operation: u8) -> &mut Effects {
        self.require(Broken::AtMostOnce, !self.effects[usize::from(operation)].is_complete);
        self.require(Broken::Order, operation >= self.at_target);
        self.at_target = operation;
        &mut self.effects[usize::from(operation)]
    }

    /// The last packet is the one that delivers a SEND, so all others must be there.
    pub fn write(&mut self, payload: Payload, last: bool) {
        let effects = self.touch(payload.operation);
        effects.packets |= 1 << payload.packet;
        effects.is_complete = last;
        let has_no_hole = effects.packets.trailing_ones() > u32::from(payload.packet);
        self.require(Broken::Order, has_no_hole);
    }

    /// A GET has its turn. It may read again later, as the manual allows.
    pub fn read(&mut self, payload: Payload) {
        self.touch(payload.operation);
    }

    pub fn add(&mut self, payload: Payload) -> u8 {
        let old_value = self.word;
        *self.touch(payload.operation) = Effects { packets: 1, is_complete: true, old_value };
        self.word += 1;
        old_value
    }

    pub fn fetch(&mut self, operation: u8, kind: Kind, value: u8) {
        let is_right = kind != Kind::FetchAdd || value == self.effects[usize::from(operation)].old_value;
        self.require(Broken::AtomicValue, is_right);
    }

    pub fn deliver(&mut self, operation: u8, payload: Payload) {
        self.require(Broken::GetData, payload.operation == operation && operation >= self.at_source);
        self.at_source = operation;
        self.effects[usize::from(operation)].packets |= 1 << payload.packet;
    }

    /// The program is told this status.
    pub fn report(&mut self, operation: u8, kind: Kind, status: Status) {
        let effects = self.effects[usize::from(operation)];
        let is_true = match status {
            Status::Ok => effects.packets.trailing_ones() == u32::from(kind.packets()),
            Status::Refused => !effects.is_complete,
            Status::Flushed | Status::Lost | Status::Timeout | Status::Unreachable => true,
        };
        self.require(Broken::TrueStatus, is_true);
    }
}
