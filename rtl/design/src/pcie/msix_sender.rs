//! Turns raised vectors into MSI-X messages.

use super::host_monitor::HostState;
use crate::formats::*;
use crate::prim::*;

states! { enum Step { Scanning, Offering, Sending } }

/// Visits one vector in each cycle, and has one message under way at most. A vector stays pending while it
/// is masked, while its moderation gap runs, and if its message is lost. Latency: 1 to 32 cycles.
#[derive(LogicBlock, Default)]
pub struct MsixSender {
    pub clock: Signal<In, Domain>,
    pub host: Signal<In, HostState>,
    /// Never stalls.
    pub interrupt: Sink<QueueId>,
    pub moderation_cycles: Signal<In, Bits<16>>,
    pub masked: Signal<In, QueueSet>,
    pub pending: Signal<Out, QueueSet>,
    /// The host wants to read the table, and may while `busy` is low. So once it has masked a vector and
    /// read that back, no message of the vector follows.
    pub loading: Signal<In, Bit>,
    pub busy: Signal<Out, Bit>,
    /// From the cycle before `offered` rises until the result.
    pub vector: Signal<Out, QueueId>,
    pub offered: Signal<Out, Bit>,
    pub taken: Signal<In, Bit>,
    pub result: Signal<In, WriteResult>,
    step: Reg<Step>,
    visited: Reg<QueueId>,
    raised: Reg<QueueSet>,
    cooling: Reg<QueueSet>,
    now: Reg<Bits<17>>,
    sent_at: LutRam<Bits<17>, QUEUE_BITS>,
    this_one: Signal<Local, QueueSet>,
    /// What stays pending, apart from a new interrupt.
    left: Signal<Local, QueueSet>,
    tag: Tag<Self>,
}

impl MsixSender {
    pub fn new() -> Self {
        Self { sent_at: LutRam::new(MAX_QUEUES), ..Self::default() }
    }
}

impl Logic for MsixSender {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, step, visited, raised, cooling, now);
        clock!(self, clock, sent_at);
        self.interrupt.ready.next = true;
        self.pending.next = self.raised.q.val();
        self.busy.next = self.step.q.val() != Step::Scanning;
        self.vector.next = self.visited.q.val();
        self.offered.next = self.step.q.val() == Step::Offering;

        self.now.d.next = self.now.q.val() + 1;
        self.sent_at.write.next = self.result.val().valid;
        self.sent_at.write_address.next = self.visited.q.val();
        self.sent_at.write_data.next = self.now.q.val();
        self.sent_at.read_address.next = self.visited.q.val();
        self.this_one.next = bits::<MAX_QUEUES>(1) << self.visited.q.val();

        self.left.next = self.raised.q.val();
        match self.step.q.val() {
            Step::Scanning => {
                if self.now.q.val() - self.sent_at.read_data.val()
                    >= self.moderation_cycles.val().get_bits::<17>(0)
                {
                    self.cooling.d.next = self.cooling.q.val() & !self.this_one.val();
                }
                if !(self.raised.q.val() & !self.masked.val() & !self.cooling.q.val() & self.this_one.val())
                    .any()
                    || !self.host.val().active
                    || !self.host.val().interrupts_on
                {
                    self.visited.d.next = self.visited.q.val() + 1;
                } else if !self.loading.val() {
                    self.left.next = self.raised.q.val() & !self.this_one.val();
                    self.step.d.next = Step::Offering;
                }
            }
            Step::Offering => {
                if self.taken.val() {
                    self.step.d.next = Step::Sending;
                }
            }
            _ => {
                if self.result.val().valid {
                    if self.result.val().failed {
                        self.left.next = self.raised.q.val() | self.this_one.val();
                    }
                    self.cooling.d.next = self.cooling.q.val() | self.this_one.val();
                    self.visited.d.next = self.visited.q.val() + 1;
                    self.step.d.next = Step::Scanning;
                }
            }
        }
        self.raised.d.next = self.left.val();
        if self.interrupt.valid.val() {
            self.raised.d.next = self.left.val() | (bits::<MAX_QUEUES>(1) << self.interrupt.beat.val());
        }
        if self.host.val().function_reset {
            self.raised.d.next = 0.into();
        }
    }
}
