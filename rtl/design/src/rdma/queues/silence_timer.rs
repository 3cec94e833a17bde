//! The last resort, for losses that no card has heard of: times how long each queue has had no answer.
//!
//! An operation's own age does not count, so no backlog ahead of it can end it while its queue is being answered.

use toroid_spec::rdma::TIMEOUT_REPEATS;

use crate::formats::*;
use crate::prim::*;

/// The first may come at once, so a whole time-out takes one more than eight.
const EIGHTHS: u64 = 9;

/// Latency: 2 cycles from `eighth` to the outputs.
#[derive(LogicBlock, Default)]
pub struct SilenceTimer {
    pub clock: Signal<In, Domain>,
    /// For one cycle, eight times in a time-out.
    pub eighth: Signal<In, Bit>,
    pub enabled: Signal<In, QueueSet>,
    pub empty: Signal<In, QueueSet>,
    /// These queues have moved in this cycle.
    pub moving: Signal<In, QueueSet>,
    /// The oldest operation of these has ended.
    pub ended: Signal<In, QueueSet>,
    /// For one cycle: these have been silent for a time-out.
    pub timed_out: Signal<Out, QueueSet>,
    /// These have been so too often. It holds until they are empty.
    pub exhausted: Signal<Out, QueueSet>,
    silence: Vec<Reg<Bits<4>>>,
    repeats: Vec<Reg<Bits<2>>>,
    heard: Reg<QueueSet>,
    forgiven: Reg<QueueSet>,
    expired: Reg<QueueSet>,
    hopeless: Reg<QueueSet>,
    expires: Signal<Local, QueueSet>,
    out_of_tries: Signal<Local, QueueSet>,
    tag: Tag<Self>,
}

impl SilenceTimer {
    pub fn new(queues: usize) -> Self {
        Self {
            silence: many(queues, Reg::default),
            repeats: many(queues, Reg::default),
            tag: Tag::with(named![EIGHTHS, TIMEOUT_REPEATS]),
            ..Self::default()
        }
    }
}

impl Logic for SilenceTimer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, heard, forgiven, expired, hopeless);
        self.timed_out.next = self.expired.q.val();
        self.exhausted.next = self.hopeless.q.val();
        self.forgiven.d.next = self.ended.val() | self.empty.val();
        self.heard.d.next = self.moving.val() | self.forgiven.d.val();

        self.expires.next = 0.into();
        // Nobody waits for the operations of a closed queue, so they are not sent again.
        self.out_of_tries.next = !self.enabled.val();
        for i in 0..self.silence.len() {
            self.silence[i].clock.next = self.clock.val();
            self.repeats[i].clock.next = self.clock.val();
            self.silence[i].d.next = self.silence[i].q.val() + self.eighth.val();
            self.repeats[i].d.next = self.repeats[i].q.val();
            if self.heard.q.val().get_bit(i) {
                self.silence[i].d.next = 0.into();
            } else if self.silence[i].q.val() == EIGHTHS {
                self.silence[i].d.next = 0.into();
                self.repeats[i].d.next = self.repeats[i].q.val() + 1;
                self.expires.next = self.expires.val().replace_bit(i, true);
            }
            if self.forgiven.q.val().get_bit(i) {
                self.repeats[i].d.next = 0.into();
            }
            if self.repeats[i].q.val() == TIMEOUT_REPEATS {
                self.out_of_tries.next = self.out_of_tries.val().replace_bit(i, true);
            }
        }
        self.expired.d.next = self.expires.val();
        self.hopeless.d.next =
            (self.hopeless.q.val() | (self.expires.val() & self.out_of_tries.val())) & !self.empty.val();
    }
}
