//! Takes each incoming packet through its verdict and its translation to memory.
//!
//! It waits only for PCIe, never for the network. A PUT without payload flits takes 4 cycles, and its
//! write is offered in the fourth. Each packet leaves one outcome for every page that it touches.

use toroid_spec::rdma::{op, right, status};

use super::atomic_unit::AtomicUnit;
use super::committer::Flushing;
use super::mover::Mover;
use super::types::*;
use crate::dma::{ReadBeat, WriteBeat};
use crate::network::Flit;
use crate::prim::*;
use crate::translate::{Access, Translation};

states! { enum Phase { Idle, LookUp, Judge, Abandon, Translate, Act, Confirm, Discard } }

bundle! {
    /// What the receiver tells the stream gate.
    pub struct GateControl {
        /// A request's verdict is being read. The last such cycle has `accept`.
        pub judges: Bit,
        pub accept: Bit,
        /// The `unfinished` SEND has been reported.
        pub abandon: Bit,
        /// The request has been dealt with. The fields below say how.
        pub close: Bit,
        pub refused: Bit,
        pub status: Status,
        /// A dead link has cut its payload short, so it counts as not having come.
        pub cut: Bit,
        pub has_old_value: Bit,
        pub old_value: Bits<64>,
    }

    /// What the stream gate says of a request.
    pub struct GateReport {
        pub verdict: Verdict,
        /// No verdict yet: the receive buffer is being fetched, or the request needs a closer look.
        pub waits: Bit,
        /// No verdict yet: the stream's last SEND never ended, and its buffer must be reported first.
        pub unfinished: Claim,
        /// After `accept`: the event that the packet's operation has room for.
        pub claim: Claim,
        pub place: StreamPlace,
        /// After `accept`: an earlier write of the stream has failed.
        pub spoilt: Bit,
        /// For the duplicate of an atomic operation.
        pub old_value: Bits<64>,
    }

    /// The packet in the receiver's hands.
    pub struct Arrival {
        pub head: Head,
        pub is_request: Bit,
        pub is_expiry: Bit,
        /// The bytes from its address that must lie in the region.
        pub extent: Bits<32>,
    }
}

#[derive(LogicBlock, Default)]
pub struct Receiver {
    pub clock: Signal<In, Domain>,
    pub flit: Sink<Flit>,
    pub is_request: Signal<In, Bit>,
    pub is_expiry: Signal<In, Bit>,
    pub between_packets: Signal<Out, Bit>,
    pub arrival: Signal<Out, Arrival>,
    pub gate: Signal<In, GateReport>,
    pub gate_control: Signal<Out, GateControl>,
    pub response_verdict: Signal<In, Verdict>,
    /// The owner of a response's queue.
    pub owner: Signal<In, Bits<8>>,
    /// A response has been dealt with. The beat says that it was cut short. `ready` is never low for two cycles.
    pub answered: Source<Bit>,
    /// The translator is idle whenever this is valid.
    pub access: Source<Access>,
    pub translation: Sink<Translation>,
    pub write: Source<WriteBeat>,
    pub flushing: Signal<In, Flushing>,
    /// Reads the word of an atomic operation.
    pub peek: Source<Bits<64>>,
    pub peeked: Sink<ReadBeat>,
    /// `ready` does not fall unless an outcome is taken.
    pub outcome: Source<Outcome>,
    mover: Mover,
    atomic: AtomicUnit,
    phase: Reg<Phase>,
    packet: Flop<Arrival>,
    verdict: Flop<Verdict>,
    left_bytes: Flop<Bits<11>>,
    /// The bytes that go to the current page.
    part_bytes: Flop<Bits<11>>,
    crosses_page: Flop<Bit>,
    translating: Flop<Bit>,
    writes_payload: Flop<Bit>,
    is_atomic: Flop<Bit>,
    was_cut: Flop<Bit>,
    head: Signal<Local, Head>,
    to_page_end: Signal<Local, Bits<13>>,
    judged: Signal<Local, Verdict>,
    status: Signal<Local, Status>,
    ok: Signal<Local, Bit>,
    /// The translation has a say in that.
    checked: Signal<Local, Bit>,
    cut: Signal<Local, Bit>,
    /// Nothing stands against the packet so far.
    allowed: Signal<Local, Bit>,
    acts: Signal<Local, Bit>,
    writes: Signal<Local, Bit>,
    ends_packet: Signal<Local, Bit>,
    closes: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl Receiver {
    pub fn new() -> Self {
        Self { mover: Mover::new(), ..Self::default() }
    }
}

impl Logic for Receiver {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(
            self,
            clock,
            phase,
            packet,
            verdict,
            left_bytes,
            part_bytes,
            translating,
            writes_payload,
            is_atomic,
            was_cut
        );
        clock!(self, clock, crosses_page, mover, atomic);
        self.between_packets.next = self.phase.q.val() == Phase::Idle;
        self.arrival.next = self.packet.q.val();

        // A request that names its memory is translated at once, while its stream is looked up.
        self.head.next = self.packet.q.val().head;
        self.access.valid.next = self.phase.q.val() == Phase::Translate;
        self.access.beat.next.key = self.verdict.q.val().key;
        self.access.beat.next.address = self.verdict.q.val().address;
        self.access.beat.next.extent = self.packet.q.val().extent;
        self.access.beat.next.remote = self.packet.q.val().is_request;
        if self.between_packets.val() {
            self.head.next = self.flit.beat.val().data.into();
            self.access.valid.next = self.flit.valid.val()
                && self.is_request.val()
                && self.head.val().op != op::SEND
                && self.head.val().op != op::NOTIFY
                && self.head.val().op != op::FAILURE;
            self.access.beat.next.key = self.head.val().key;
            self.access.beat.next.address = self.head.val().address;
            self.access.beat.next.extent = self.head.val().len_bytes.get_bits::<32>(0);
            if self.head.val().op == op::GET
                || (self.head.val().op <= op::SEND && self.head.val().route.payload_flits.any())
            {
                self.access.beat.next.extent = self.head.val().data.get_bits::<32>(0);
            }
            self.access.beat.next.remote = true;
        }
        self.access.beat.next.owner = self.head.val().code;
        if !self.access.beat.val().remote {
            self.access.beat.next.owner = self.owner.val();
        }
        self.access.beat.next.needs = (right::REMOTE_READ | right::REMOTE_WRITE).into();
        if self.head.val().op == op::PUT {
            self.access.beat.next.needs = right::REMOTE_WRITE.into();
        } else if self.head.val().op == op::GET {
            self.access.beat.next.needs = right::REMOTE_READ.into();
        } else if self.head.val().op == op::SEND || self.head.val().op == op::DATA {
            self.access.beat.next.needs = right::LOCAL_WRITE.into();
        }
        self.access.beat.next.check_only = !self.head.val().len_bytes.any();
        self.access.beat.next.look_ahead = !self.head.val().last;

        self.to_page_end.next = 4096 - self.verdict.q.val().address.get_bits::<12>(0).get_bits::<13>(0);
        self.part_bytes.d.next = self.left_bytes.q.val();
        self.crosses_page.d.next = false;
        if self.left_bytes.q.val().get_bits::<13>(0) > self.to_page_end.val() {
            self.crosses_page.d.next = true;
            self.part_bytes.d.next = self.to_page_end.val().get_bits::<11>(0);
        }

        self.checked.next = self.translating.q.val() && !self.verdict.q.val().duplicate;
        self.status.next = self.verdict.q.val().status;
        if self.verdict.q.val().ok && self.checked.val() {
            self.status.next = self.translation.beat.val().status;
        }
        if self.atomic.failed.val() {
            self.status.next = status::REMOTE_PCIE.into();
        }
        self.ok.next = self.verdict.q.val().ok
            && (self.translation.beat.val().ok || !self.checked.val())
            && !self.atomic.failed.val();
        self.allowed.next = self.ok.val() && !self.verdict.q.val().ignored && !self.verdict.q.val().duplicate;
        self.acts.next = self.phase.q.val() == Phase::Act
            && (self.translation.valid.val() || !self.translating.q.val())
            && self.outcome.ready.val();
        self.writes.next = self.allowed.val()
            && (self.writes_payload.q.val() || (self.atomic.done.val() && self.atomic.writes.val()));

        Sink::<Flit>::link(&mut self.flit, &mut self.mover.flit);
        self.flit.ready.next = self.mover.flit.ready.val() || self.between_packets.val();
        Source::<WriteBeat>::link(&mut self.write, &mut self.mover.write);
        // A flag must not be seen before the data that an earlier operation wrote to another device.
        self.mover.go.next = self.acts.val()
            && self.writes.val()
            && !(self.flushing.val().active
                && self.flushing.val().target != self.translation.beat.val().target
                && (self.packet.q.val().head.first || self.packet.q.val().head.last)
                && self.packet.q.val().is_request);
        self.mover.address.next = self.translation.beat.val().address;
        self.mover.len_bytes.next = self.part_bytes.q.val();
        self.mover.discard.next = self.phase.q.val() == Phase::Discard;
        self.mover.start.next.valid =
            (self.between_packets.val() && self.flit.valid.val()) || self.atomic.load.val();
        self.mover.start.next.flits = self.head.val().route.payload_flits;
        self.mover.start.next.in_head = !self.head.val().route.payload_flits.any();
        self.mover.start.next.data = self.head.val().data;
        if self.atomic.load.val() {
            self.mover.start.next.in_head = true;
            self.mover.start.next.data = self.atomic.modified.val();
        }

        self.atomic.start.next = self.acts.val()
            && self.allowed.val()
            && self.is_atomic.q.val()
            && !self.mover.cut.val()
            && (self.flit.valid.val() || self.packet.q.val().head.op != op::COMPARE_SWAP);
        self.atomic.vetoed.next = self.gate.val().spoilt;
        self.atomic.op.next = self.packet.q.val().head.op;
        self.atomic.operands.next = self.flit.beat.val().data.get_bits::<{ Operands::BITS }>(0).into();
        self.atomic.operands.next.value = self.packet.q.val().head.data;
        self.peek.valid.next = self.atomic.ask.val();
        self.peek.beat.next = self.translation.beat.val().address;
        self.atomic.asked.next = self.peek.ready.val();
        Sink::<ReadBeat>::link(&mut self.peeked, &mut self.atomic.word);

        self.cut.next = self.allowed.val() && self.mover.cut.val();
        self.ends_packet.next = !self.writes.val() || self.mover.cut.val() || !self.crosses_page.q.val();
        self.outcome.valid.next = self.acts.val()
            && (!self.is_atomic.q.val()
                || !self.allowed.val()
                || self.mover.cut.val()
                || self.atomic.done.val());
        if self.writes.val() {
            self.outcome.valid.next = self.mover.written.val();
        }
        self.translation.ready.next = self.outcome.valid.val();
        self.atomic.dismiss.next = self.outcome.valid.val();
        self.gate_control.next = 0.into();
        self.closes.next = self.outcome.valid.val() && self.ends_packet.val();
        self.gate_control.next.close = self.closes.val() && self.packet.q.val().is_request;
        self.gate_control.next.judges = self.phase.q.val() == Phase::Judge && self.packet.q.val().is_request;
        self.gate_control.next.refused = !self.ok.val();
        self.gate_control.next.status = self.status.val();
        self.gate_control.next.cut = self.cut.val();
        self.gate_control.next.has_old_value = self.atomic.done.val();
        self.gate_control.next.old_value = self.atomic.old.val();
        self.answered.valid.next = self.closes.val() && !self.packet.q.val().is_request;
        self.answered.beat.next = self.cut.val();

        self.outcome.beat.next.is_request = self.packet.q.val().is_request;
        self.outcome.beat.next.ignored = self.verdict.q.val().ignored || self.cut.val();
        self.outcome.beat.next.ends_packet = self.ends_packet.val();
        self.outcome.beat.next.status = self.status.val();
        self.outcome.beat.next.op = self.packet.q.val().head.op;
        self.outcome.beat.next.first = self.packet.q.val().head.first;
        self.outcome.beat.next.last =
            self.packet.q.val().head.last || !self.verdict.q.val().ok || self.verdict.q.val().duplicate;
        self.outcome.beat.next.place = self.gate.val().place;
        self.outcome.beat.next.progress = self.packet.q.val().head.progress;
        self.outcome.beat.next.tie = self.packet.q.val().head.route.tie;
        self.outcome.beat.next.source = self.packet.q.val().head.route.source;
        self.outcome.beat.next.destination = self.packet.q.val().head.route.destination;
        self.outcome.beat.next.queue = self.packet.q.val().head.queue;
        self.outcome.beat.next.id = self.packet.q.val().head.id;
        self.outcome.beat.next.sequence = self.packet.q.val().head.sequence;
        self.outcome.beat.next.len_bytes = self.part_bytes.q.val();
        self.outcome.beat.next.address = self.translation.beat.val().address;
        self.outcome.beat.next.target = self.translation.beat.val().target;
        self.outcome.beat.next.wrote = self.writes.val();
        self.outcome.beat.next.event = self.gate.val().claim;
        self.outcome.beat.next.event.valid = self.gate.val().claim.valid
            && self.packet.q.val().is_request
            && self.ends_packet.val()
            && !self.cut.val()
            && (self.packet.q.val().head.last || !self.ok.val());
        self.outcome.beat.next.value = 0.into();
        if self.packet.q.val().head.op == op::NOTIFY || self.packet.q.val().head.op == op::VALUE {
            self.outcome.beat.next.value = self.packet.q.val().head.data;
        } else if self.packet.q.val().head.op == op::GET {
            self.outcome.beat.next.value = self.packet.q.val().head.data >> 32;
        } else if self.packet.q.val().head.op == op::SEND {
            self.outcome.beat.next.value = (self.packet.q.val().head.address.get_bits::<32>(0)
                + self.packet.q.val().head.len_bytes.get_bits::<32>(0))
            .get_bits::<64>(0);
        } else if self.is_atomic.q.val() && self.verdict.q.val().duplicate {
            self.outcome.beat.next.value = self.gate.val().old_value;
        } else if self.is_atomic.q.val() {
            self.outcome.beat.next.value = self.atomic.old.val();
        }

        self.judged.next = self.response_verdict.val();
        if self.packet.q.val().is_request {
            self.judged.next = self.gate.val().verdict;
        }
        match self.phase.q.val() {
            Phase::Idle => {
                self.packet.d.next.head = self.head.val();
                self.packet.d.next.is_request = self.is_request.val();
                self.packet.d.next.is_expiry = self.is_expiry.val();
                self.packet.d.next.extent = self.access.beat.val().extent;
                self.verdict.d.next.key = self.head.val().key;
                self.verdict.d.next.address = self.head.val().address;
                self.left_bytes.d.next = self.head.val().len_bytes;
                self.translating.d.next = self.access.valid.val();
                if self.flit.valid.val() {
                    self.phase.d.next = Phase::LookUp;
                }
            }
            Phase::LookUp => {
                self.phase.d.next = Phase::Judge;
                self.is_atomic.d.next = self.packet.q.val().head.op >= op::FETCH_ADD
                    && self.packet.q.val().head.op <= op::COMPARE_SWAP;
                self.writes_payload.d.next = self.packet.q.val().head.len_bytes.any()
                    && (self.packet.q.val().head.op == op::PUT
                        || self.packet.q.val().head.op == op::SEND
                        || self.packet.q.val().head.op == op::DATA);
            }
            Phase::Judge => {
                if self.packet.q.val().is_request && self.gate.val().unfinished.valid {
                    self.phase.d.next = Phase::Abandon;
                } else if !self.packet.q.val().is_request || !self.gate.val().waits {
                    self.gate_control.next.accept = self.packet.q.val().is_request;
                    self.phase.d.next = Phase::Act;
                    if (self.packet.q.val().head.op == op::SEND || self.packet.q.val().head.op == op::DATA)
                        && self.judged.val().ok
                        && !self.judged.val().ignored
                        && !self.judged.val().duplicate
                    {
                        self.phase.d.next = Phase::Translate;
                    }
                }
                self.verdict.d.next.ok = self.judged.val().ok;
                self.verdict.d.next.status = self.judged.val().status;
                self.verdict.d.next.ignored = self.judged.val().ignored;
                self.verdict.d.next.duplicate = self.judged.val().duplicate;
                if !self.translating.q.val() {
                    self.verdict.d.next.key = self.judged.val().key;
                    self.verdict.d.next.address =
                        self.judged.val().address + self.packet.q.val().head.address;
                }
            }
            Phase::Abandon => {
                self.outcome.valid.next = true;
                self.outcome.beat.next.ignored = true;
                self.outcome.beat.next.ends_packet = false;
                self.outcome.beat.next.wrote = false;
                self.outcome.beat.next.place.valid = false;
                self.outcome.beat.next.status = status::LOST.into();
                self.outcome.beat.next.op = op::SEND.into();
                self.outcome.beat.next.event = self.gate.val().unfinished;
                self.outcome.beat.next.event.valid = true;
                self.gate_control.next.abandon = self.outcome.ready.val();
                if self.outcome.ready.val() {
                    self.phase.d.next = Phase::LookUp;
                }
            }
            Phase::Translate => {
                self.translating.d.next = true;
                self.phase.d.next = Phase::Act;
            }
            Phase::Act => {
                self.was_cut.d.next = self.cut.val();
                // A flag that has waited for a GPU must not announce data that the GPU has failed to confirm.
                if self.gate.val().spoilt
                    && self.writes_payload.q.val()
                    && self.verdict.q.val().ok
                    && !self.mover.go.val()
                {
                    self.verdict.d.next.ok = false;
                    self.verdict.d.next.status = status::REMOTE_PCIE.into();
                }
                if self.outcome.valid.val() && !self.ends_packet.val() {
                    self.verdict.d.next.address =
                        self.verdict.q.val().address + self.part_bytes.q.val().get_bits::<48>(0);
                    self.left_bytes.d.next = self.left_bytes.q.val() - self.part_bytes.q.val();
                    self.packet.d.next.extent =
                        (self.left_bytes.q.val() - self.part_bytes.q.val()).get_bits::<32>(0);
                    self.phase.d.next = Phase::Translate;
                } else if self.answered.valid.val() && !self.answered.ready.val() {
                    self.phase.d.next = Phase::Confirm;
                } else if self.outcome.valid.val() && self.mover.drained.val() {
                    self.phase.d.next = Phase::Idle;
                } else if self.outcome.valid.val() {
                    self.phase.d.next = Phase::Discard;
                }
            }
            Phase::Confirm => {
                self.answered.valid.next = true;
                self.answered.beat.next = self.was_cut.q.val();
                self.phase.d.next = Phase::Discard;
                if self.mover.drained.val() {
                    self.phase.d.next = Phase::Idle;
                }
            }
            Phase::Discard => {
                if self.mover.drained.val() {
                    self.phase.d.next = Phase::Idle;
                }
            }
        }
    }
}
