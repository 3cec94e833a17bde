//! The source's rules: what it sends, and which answers it takes.

use crate::history::History;
use crate::packet::{Answer, Kind, Payload, Reply, Request, Status};
use crate::rules::{Planted, Rules, WINDOW};

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Slot {
    /// Its place in the program.
    pub operation: u8,
    kind: Kind,
    id: u8,
    number: u8,
    restart: bool,
    /// Its first packet has been sent at all, and more than once.
    sent: bool,
    repeated: bool,
    /// The sequence number of a GET's next data.
    awaited: Option<u8>,
    /// None while it is open.
    pub status: Option<Status>,
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Source {
    /// The operations that are not retired, oldest first.
    slots: Vec<Slot>,
    next_number: u8,
    /// The number whose answer is due, once the flow has had an answer.
    turn: Option<u8>,
    /// An operation has ended without the target's word, and no restart has been answered since.
    in_doubt: bool,
    /// The place in `slots` and the packet that is sent next.
    cursor: (usize, u8),
}

impl Source {
    pub fn new(rules: &Rules, next_number: u8, is_new: bool) -> Self {
        let turn = match is_new {
            true => rules.has(Planted::ArbitraryFirstTurn).then(|| rules.add(next_number, 1)),
            false => Some(next_number),
        };
        Self { next_number, turn, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn has_packet(&self) -> bool {
        self.cursor.0 < self.slots.len()
    }

    /// The ids that a new operation could get now. The queue's other flows take ids too, so any free one may come.
    pub fn free_ids(&self, rules: &Rules, kind: Kind) -> impl Iterator<Item = u8> {
        let has_atomic = self.slots.iter().any(|slot| slot.kind == Kind::FetchAdd);
        let waits =
            self.has_packet() || (kind == Kind::FetchAdd && has_atomic && !rules.has(Planted::TwoAtomics));
        (0..WINDOW).filter(move |&id| !waits && self.slots.iter().all(|slot| slot.id != id))
    }

    pub fn start(&mut self, rules: &Rules, operation: u8, kind: Kind, id: u8, restart: bool) {
        let (number, awaited, status) = (self.next_number, None, None);
        self.slots.push(Slot {
            operation,
            kind,
            id,
            number,
            restart,
            sent: false,
            repeated: false,
            awaited,
            status,
        });
        self.next_number = rules.add(number, 1);
    }

    pub fn send(&mut self, rules: &Rules) -> Request {
        let (place, packet) = self.cursor;
        let slot = &mut self.slots[place];
        if packet == 0 {
            (slot.repeated, slot.sent) = (slot.sent, true);
        }
        let is_failure = slot.status.is_some();
        let last = is_failure || packet + 1 == slot.kind.packets();
        self.cursor = if last { (place + 1, 0) } else { (place, packet + 1) };
        Request {
            kind: slot.kind,
            id: if packet == 0 { slot.id } else { rules.later_id(slot.id, slot.number) },
            sequence: rules.add(slot.number, packet),
            first: packet == 0,
            last,
            restart: slot.restart,
            repeat: slot.repeated,
            is_failure,
            payload: Payload { operation: slot.operation, packet },
        }
    }

    /// What has been sent stays sent: the card lets the packets in its pipeline go out first.
    pub fn rewind(&mut self) {
        self.cursor = (0, 0);
    }

    /// Ends the oldest operation without an answer, if it is open. That needs no turn.
    pub fn expire(&mut self, rules: &Rules) -> Option<()> {
        let slot = self.slots.first_mut().filter(|slot| slot.status.is_none())?;
        (slot.status, self.turn, self.in_doubt) =
            (Some(Status::Timeout), Some(rules.add(slot.number, 1)), true);
        Some(())
    }

    pub fn hear(&mut self, rules: &Rules, answer: Answer, history: &mut History) {
        let Some(slot) = self.slots.iter_mut().find(|slot| slot.id == answer.id && slot.status.is_none())
        else {
            return;
        };
        let is_its_turn =
            slot.restart || self.turn == Some(slot.number) || rules.has(Planted::AnswersOutOfTurn);
        let by_id_alone = rules.has(Planted::FailureByIdAlone) && matches!(answer.reply, Reply::Failure(_));
        if !by_id_alone && (slot.number != answer.number || !is_its_turn) {
            return;
        }
        let was_in_doubt = self.in_doubt && !slot.restart;
        let status = match answer.reply {
            Reply::Done(value) => {
                history.fetch(slot.operation, slot.kind, value);
                Status::Ok
            }
            Reply::Failure(Status::Flushed) if was_in_doubt => Status::Lost,
            Reply::Failure(status) => status,
            Reply::Data { sequence, first, last, payload } => {
                if slot.awaited.take() != Some(sequence) && !first && !rules.has(Planted::DataUntracked) {
                    return;
                }
                history.deliver(slot.operation, payload);
                if !last {
                    slot.awaited = Some(rules.add(sequence, 1));
                    return;
                }
                Status::Ok
            }
        };
        self.in_doubt =
            was_in_doubt || (status == Status::Unreachable && !rules.has(Planted::FlushedAfterBounce));
        // The target has found a gap ahead of the only copy, so it has done nothing.
        let did_nothing =
            status == Status::Lost && (!slot.repeated || rules.has(Planted::GapIsAlwaysFlushed));
        slot.status = Some(if did_nothing { Status::Flushed } else { status });
        self.turn = Some(rules.add(slot.number, 1));
    }

    /// Passes over closed operations that are not in mid-send, and takes out the oldest if it has ended.
    pub fn retire(&mut self) -> Option<Slot> {
        while self.cursor.1 == 0 && self.slots.get(self.cursor.0).is_some_and(|slot| slot.status.is_some()) {
            self.cursor.0 += 1;
        }
        self.slots.first()?.status?;
        self.cursor.0 = self.cursor.0.checked_sub(1)?;
        Some(self.slots.remove(0))
    }
}
