//! The target's rules: which packets it carries out, and what it answers.

use crate::history::History;
use crate::packet::{Answer, Kind, Reply, Request, Status};
use crate::rules::{Planted, Rules, WINDOW};

/// The operation whose later packets are expected.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
struct Tracker {
    id: u8,
    number: u8,
    sequence: u8,
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Target {
    /// The number of the last restart, once there has been one.
    origin: Option<u8>,
    next: u8,
    /// The operation before `next` is a PUT that has not reached its last packet.
    partial: bool,
    /// That operation was refused.
    shut: bool,
    saved: u8,
    tracker: Option<Tracker>,
}

enum Verdict {
    CarryOut,
    Duplicate,
    Fail(Status),
}

impl Target {
    /// A flow that has been in good order since long ago.
    pub fn in_use(origin: u8, next: u8) -> Self {
        Self { origin: Some(origin), next, ..Self::default() }
    }

    pub fn is_tracking(&self) -> bool {
        self.tracker.is_some()
    }

    /// With `refuses`, the packet fails if it gets as far as memory.
    pub fn receive(
        &mut self,
        rules: &Rules,
        request: Request,
        refuses: bool,
        history: &mut History,
    ) -> Option<Answer> {
        let Request { id, sequence, kind, .. } = request;
        let tracker = self.tracker.take().filter(|tracker| {
            !request.first && rules.later_id(tracker.id, tracker.number) == id && tracker.sequence == sequence
        });
        let id = tracker.map_or(id, |tracker| tracker.id);
        let answer = |number, reply| Some(Answer { id, number, reply });
        let (number, is_new) = if request.first {
            match (self.judge(rules, request), kind) {
                (Verdict::Fail(status), _) => return answer(sequence, Reply::Failure(status)),
                (Verdict::Duplicate, Kind::Put(_)) => return answer(sequence, Reply::Done(0)),
                (Verdict::Duplicate, Kind::FetchAdd) => return answer(sequence, Reply::Done(self.saved)),
                (Verdict::Duplicate, Kind::Get(_)) => (sequence, false),
                (Verdict::CarryOut, _) => {
                    self.next = rules.add(sequence, 1);
                    (sequence, true)
                }
            }
        } else {
            let tracker = tracker?;
            (tracker.number, matches!(kind, Kind::Put(_)))
        };

        if refuses || request.is_failure {
            self.shut |= is_new;
            return answer(number, Reply::Failure(Status::Refused));
        }
        self.tracker = (!request.last).then_some(Tracker { id, number, sequence: rules.add(sequence, 1) });
        let Request { first, last, payload, .. } = request;
        match kind {
            Kind::Put(_) => {
                history.write(payload, last);
                self.partial = !last && !rules.has(Planted::NoPartial);
                answer(number, Reply::Done(0)).filter(|_| last)
            }
            Kind::Get(_) => {
                if is_new {
                    history.read(payload);
                }
                answer(number, Reply::Data { sequence, first, last, payload })
            }
            Kind::FetchAdd => {
                self.saved = history.add(payload);
                answer(number, Reply::Done(self.saved))
            }
        }
    }

    /// Decides on an operation by its first packet.
    fn judge(&mut self, rules: &Rules, request: Request) -> Verdict {
        let number = request.sequence;
        let is_known =
            request.repeat && self.origin == Some(number) && !rules.has(Planted::EveryRestartBeginsAnew);
        if request.restart && !is_known {
            *self = Self { saved: self.saved, ..Self::in_use(number, number) };
        }
        let gap = Verdict::Fail(if self.shut { Status::Flushed } else { Status::Lost });
        match rules.behind(number, self.next) {
            _ if self.origin.is_none() => gap,
            0 if !self.shut && !self.partial => Verdict::CarryOut,
            1 if request.repeat && self.shut => Verdict::Fail(Status::Refused),
            1 if request.repeat && self.partial => Verdict::CarryOut,
            1..=WINDOW if request.repeat => Verdict::Duplicate,
            _ => gap,
        }
    }
}
