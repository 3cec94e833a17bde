//! Joins the two directions, the operation table and the rings.

use toroid_spec::config::Config;
use toroid_spec::network::{CLASSES, REQUEST, RESPONSE};

use super::control::{Doorbells, RdmaControl, RdmaReport};
use super::drain::Drain;
use super::junction::Junction;
use super::operation_table::OperationTable;
use super::reception::{self, Reception};
use super::retirer::Retirer;
use super::ring_writer::RingWriter;
use super::timebase::Timebase;
use super::transmit::{self, Transmit};
use super::types::*;
use crate::dma::{ReadBeat, ReadRequest, WriteBeat};
use crate::network::Flit;
use crate::prim::*;
use crate::translate::{Asking, Help};

const TRANSMIT_READERS: usize = transmit::READ_BUFFER_BYTES.len();
pub const READERS: usize = TRANSMIT_READERS + reception::READ_BUFFER_BYTES.len();
/// The DMA write clients: payload, and ring entries.
pub const WRITERS: usize = 2;

/// The buffer that each DMA read client needs.
pub fn read_buffer_bytes() -> Vec<usize> {
    [&transmit::READ_BUFFER_BYTES[..], &reception::READ_BUFFER_BYTES].concat()
}

#[derive(LogicBlock, Default)]
pub struct Rdma {
    pub clock: Signal<In, Domain>,
    pub control: Signal<In, RdmaControl>,
    /// The owner of each queue.
    pub owners: Vec<Signal<In, Bits<8>>>,
    pub doorbells: Signal<In, Doorbells>,
    pub report: Signal<Out, RdmaReport>,
    pub read_request: [Source<ReadRequest>; READERS],
    pub read_data: [Sink<ReadBeat>; READERS],
    pub write: [Source<WriteBeat>; WRITERS],
    pub write_done: [Sink<Bit>; WRITERS],
    pub interrupt: Source<QueueId>,
    pub inject: [Source<Flit>; CLASSES],
    pub eject: [Sink<Flit>; CLASSES],
    /// Of the sending and the receiving translator.
    pub asking: [Signal<Out, Asking>; 2],
    pub help: [Signal<In, Help>; 2],
    /// A bit for each class that may not start a packet. Time-outs stand still meanwhile, and afterwards all
    /// unanswered operations are sent again.
    pub held: Signal<In, Bits<CLASSES>>,
    pub ticks: Signal<Out, Ticks>,
    /// The ports of each class's other engine. They pass through here so that a block holds all of RDMA's paths.
    pub from_guest: [Sink<Flit>; CLASSES],
    pub to_guest: [Source<Flit>; CLASSES],
    junctions: Vec<Junction>,
    transmit: Transmit,
    reception: Reception,
    operations: OperationTable,
    retirer: Retirer,
    ring_writer: RingWriter,
    ring_drain: Drain,
    timebase: Timebase,
    reported: Reg<RdmaReport>,
    transmit_owner: Flop<Bits<8>>,
    arrival_owner: Flop<Bits<8>>,
    /// The local queue that the arriving packet names.
    arrival_queue: Signal<Local, QueueId>,
    tag: Tag<Self>,
}

impl Rdma {
    pub fn new(config: &Config) -> Self {
        Self {
            owners: many(config.queues, Signal::default),
            junctions: (0..CLASSES)
                .map(|class| Junction::new(class == RESPONSE || config.kernel_channels > 0))
                .collect(),
            transmit: Transmit::new(config),
            reception: Reception::new(config),
            operations: OperationTable::new(config.queues, config.max_nodes),
            retirer: Retirer::new(config.queues),
            ring_writer: RingWriter::new(config.queues),
            timebase: Timebase::new(config.core_mhz),
            tag: Tag::with(named![TRANSMIT_READERS]),
            ..Self::default()
        }
    }
}

impl Logic for Rdma {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, transmit, reception, operations, retirer, ring_writer, ring_drain, timebase);
        clock!(self, clock, reported, transmit_owner, arrival_owner);
        self.timebase.timeout_us.next = self.control.val().timeout_us;
        self.timebase.paused.next = self.held.val().any();
        self.ticks.next = self.timebase.ticks.val();
        self.asking[0].next = self.transmit.asking.val();
        self.asking[1].next = self.reception.asking.val();
        self.transmit.help.next = self.help[0].val();
        self.reception.help.next = self.help[1].val();
        for i in 0..TRANSMIT_READERS {
            Source::<ReadRequest>::link(&mut self.read_request[i], &mut self.transmit.read_request[i]);
            Sink::<ReadBeat>::link(&mut self.read_data[i], &mut self.transmit.read_data[i]);
        }
        for i in TRANSMIT_READERS..READERS {
            Source::<ReadRequest>::link(
                &mut self.read_request[i],
                &mut self.reception.read_request[i - TRANSMIT_READERS],
            );
            Sink::<ReadBeat>::link(
                &mut self.read_data[i],
                &mut self.reception.read_data[i - TRANSMIT_READERS],
            );
        }
        for class in 0..CLASSES {
            self.junctions[class].clock.next = self.clock.val();
            self.junctions[class].held.next = self.held.val().get_bit(class);
            Source::<Flit>::link(&mut self.inject[class], &mut self.junctions[class].inject);
            Sink::<Flit>::link(&mut self.eject[class], &mut self.junctions[class].eject);
            Sink::<Flit>::link(&mut self.from_guest[class], &mut self.junctions[class].from_guest);
            Source::<Flit>::link(&mut self.to_guest[class], &mut self.junctions[class].to_guest);
            Source::<Flit>::join(&mut self.junctions[class].to_rdma, &mut self.reception.eject[class]);
        }
        Source::<Flit>::join(&mut self.transmit.inject, &mut self.junctions[REQUEST].from_rdma);
        Source::<Flit>::join(&mut self.reception.inject, &mut self.junctions[RESPONSE].from_rdma);

        self.arrival_queue.next = self.reception.arrival.val().head.queue;
        if self.reception.arrival.val().is_request {
            self.arrival_queue.next = self.reception.arrival.val().head.key.get_bits::<5>(0);
        }
        self.transmit_owner.d.next = 0.into();
        self.arrival_owner.d.next = 0.into();
        for i in 0..self.owners.len() {
            if self.transmit.issued.val().queue.index() == i {
                self.transmit_owner.d.next = self.owners[i].val();
            }
            if self.arrival_queue.val().index() == i {
                self.arrival_owner.d.next = self.owners[i].val();
            }
        }

        self.transmit.control.next = self.control.val();
        self.transmit.doorbells.next = self.doorbells.val();
        self.transmit.windows.next = self.retirer.windows.val();
        self.transmit.progress_due.next = self.timebase.ticks.val().life;
        self.transmit.owner.next = self.transmit_owner.q.val();

        self.reception.control.next = self.control.val();
        self.reception.doorbells.next = self.doorbells.val();
        self.reception.owner.next = self.arrival_owner.q.val();
        self.reception.response_verdict.next = self.operations.verdict.val();
        Source::<WriteBeat>::link(&mut self.write[0], &mut self.reception.write);
        Sink::<Bit>::link(&mut self.write_done[0], &mut self.reception.write_done);

        self.operations.corner.next = self.control.val().place.corner;
        self.operations.issued.next = self.transmit.issued.val();
        self.operations.head.next = self.reception.arrival.val().head;
        self.operations.is_expiry.next = self.reception.arrival.val().is_expiry;
        self.operations.inspect.next = self.retirer.inspect.val();
        self.operations.recall.next = self.transmit.recall.val();
        self.transmit.recalled.next = self.operations.recalled.val();
        Source::<Bit>::join(&mut self.reception.answered, &mut self.operations.answered);
        Source::<Finish>::join(&mut self.reception.finish, &mut self.operations.finish);

        self.retirer.flags.next = self.control.val().flags;
        self.retirer.ticks.next = self.timebase.ticks.val();
        self.retirer.rerouting.next = self.held.val().get_bit(REQUEST);
        self.retirer.completions_released.next = self.doorbells.val().completions_released;
        self.retirer.give_up.next = self.doorbells.val().give_up;
        self.retirer.serving.next = self.transmit.serving.val();
        self.retirer.issued.next = self.transmit.issued.val();
        self.retirer.asked_data.next = self.transmit.asked_data.val();
        self.retirer.departure.next = self.transmit.departure.val();
        self.retirer.answer.next = self.operations.answer.val();
        self.retirer.standing.next = self.operations.standing.val();
        self.transmit.retired.next = self.retirer.retired.val();
        Source::<OperationId>::join(&mut self.retirer.rewind, &mut self.transmit.rewind);
        Source::<Expiry>::join(&mut self.retirer.expired, &mut self.reception.expired);

        self.ring_writer.enabled.next = self.control.val().flags.enabled;
        self.ring_writer.interrupts_enabled.next = self.control.val().interrupts_enabled;
        self.ring_writer.completion_ring.next = self.control.val().completion_ring;
        self.ring_writer.event_ring.next = self.control.val().event_ring;
        Source::<Notice>::join(&mut self.retirer.completion, &mut self.ring_writer.completion);
        Source::<Notice>::join(&mut self.reception.event, &mut self.ring_writer.event);
        Source::<WriteBeat>::link(&mut self.write[1], &mut self.ring_writer.write);
        Sink::<Bit>::link(&mut self.write_done[1], &mut self.ring_writer.write_done);
        Source::<QueueId>::link(&mut self.interrupt, &mut self.ring_writer.interrupt);
        self.ring_drain.enters.next = self.ring_writer.enters.val();
        self.ring_drain.leaves.next = self.ring_writer.leaves.val();
        self.ring_drain.start.next = self.control.val().drain;

        self.reported.d.next.draining =
            self.transmit.draining.val() || self.reception.draining.val() || self.ring_drain.busy.val();
        self.reported.d.next.busy_queues = self.transmit.busy_queues.val()
            | self.reception.busy_queues.val()
            | !self.retirer.windows.val().empty;
        self.reported.d.next.requests = self.transmit.traffic.val();
        self.reported.d.next.responses = self.reception.responses.val();
        self.reported.d.next.arrivals = self.reception.arrivals.val();
        self.reported.d.next.refused = self.reception.refused.val();
        self.reported.d.next.timed_out = self.retirer.timed_out.val();
        self.reported.d.next.repeated = self.operations.repeats.val();
        self.report.next = self.reported.q.val();
    }
}
