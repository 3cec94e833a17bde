//! The way from a doorbell to request packets. Wiring only.

use toroid_spec::config::Config;
use toroid_spec::rdma::status;

use super::control::{Doorbells, RdmaControl, Traffic};
use super::drain::Drain;
use super::operation_table::Recalled;
use super::packetiser::{Departure, Packetiser};
use super::sender::Sender;
use super::sequencer::{Sequencer, Windows};
use super::submissions::Submissions;
use super::types::*;
use crate::dma::{ReadBeat, ReadRequest};
use crate::network::{Flit, Word};
use crate::prim::*;
use crate::translate::{Access, Asking, Help, Translation, Translator};

/// The DMA read clients, in the order of `read_request`: descriptors, page table, payload.
pub const READ_BUFFER_BYTES: [usize; 3] = [4096, 256, 16384];

#[derive(LogicBlock, Default)]
pub struct Transmit {
    pub clock: Signal<In, Domain>,
    pub control: Signal<In, RdmaControl>,
    pub doorbells: Signal<In, Doorbells>,
    pub windows: Signal<In, Windows>,
    pub progress_due: Signal<In, Bit>,
    /// The owner of `issued`'s queue.
    pub owner: Signal<In, Bits<8>>,
    pub issued: Signal<Out, Issued>,
    pub asked_data: Signal<Out, QueueEvent>,
    pub departure: Signal<Out, Departure>,
    /// The queue whose packet is being made, and its operation.
    pub serving: Signal<Out, QueueSet>,
    pub recall: Signal<Out, OperationId>,
    pub recalled: Signal<In, Recalled>,
    pub rewind: Sink<OperationId>,
    pub retired: Signal<In, QueueEvent>,
    pub read_request: [Source<ReadRequest>; 3],
    pub read_data: [Sink<ReadBeat>; 3],
    pub inject: Source<Flit>,
    pub busy_queues: Signal<Out, QueueSet>,
    pub draining: Signal<Out, Bit>,
    pub asking: Signal<Out, Asking>,
    pub help: Signal<In, Help>,
    pub traffic: Signal<Out, Traffic>,
    submissions: Submissions,
    sequencer: Sequencer,
    sender: Sender,
    translator: Translator,
    packetiser: Packetiser,
    drain: Drain,
    tag: Tag<Self>,
}

impl Transmit {
    pub fn new(config: &Config) -> Self {
        Self {
            submissions: Submissions::new(config.queues),
            sequencer: Sequencer::new(config.queues, config.max_nodes),
            sender: Sender::new(),
            translator: Translator::new(config.regions),
            packetiser: Packetiser::new(status::LOCAL_PCIE),
            ..Self::default()
        }
    }
}

impl Logic for Transmit {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, submissions, sequencer, sender, translator, packetiser, drain);
        self.submissions.flags.next = self.control.val().flags;
        self.submissions.setting.next = self.control.val().submission_ring;
        self.submissions.doorbell.next = self.doorbells.val().submitted;
        self.submissions.direct.next = self.doorbells.val().direct;
        Source::<ReadRequest>::link(&mut self.read_request[0], &mut self.submissions.request);
        Sink::<ReadBeat>::link(&mut self.read_data[0], &mut self.submissions.data);

        self.submissions.read.next = self.sequencer.read.val();
        self.submissions.begins.next = self.sequencer.begins.val();
        self.submissions.ends.next = self.sequencer.ends.val();
        self.submissions.retired.next = self.retired.val();
        Sink::<OperationId>::link(&mut self.rewind, &mut self.submissions.rewind);
        self.recall.next = self.submissions.current.val();
        self.busy_queues.next = self.submissions.busy.val();

        self.sequencer.place.next = self.control.val().place;
        self.sequencer.flags.next = self.control.val().flags;
        self.sequencer.windows.next = self.windows.val();
        self.sequencer.progress_due.next = self.progress_due.val();
        self.sequencer.available.next = self.submissions.available.val();
        self.sequencer.repeating.next = self.submissions.repeating.val();
        self.sequencer.id.next = self.submissions.current.val().id;
        self.sequencer.recalled.next = self.recalled.val();
        self.serving.next = self.sequencer.serving.val();
        self.sequencer.descriptor.next = self.submissions.descriptor.val();
        self.sequencer.trailer.next = self.submissions.trailer.val();
        self.sequencer.owner.next = self.owner.val();
        self.issued.next = self.sequencer.issued.val();
        self.asked_data.next.valid = self.issued.val().valid && self.sequencer.asks_data.val();
        self.asked_data.next.queue = self.issued.val().queue;

        Source::<Job>::join(&mut self.sequencer.job, &mut self.sender.job);
        self.sender.trailer.next = self.submissions.trailer.val();
        Source::<Access>::join(&mut self.sender.access, &mut self.translator.access);
        Source::<Translation>::join(&mut self.translator.translation, &mut self.sender.translation);
        self.translator.control.next = self.control.val().translation;
        self.translator.help.next = self.help.val();
        self.asking.next = self.translator.asking.val();
        Source::<ReadRequest>::link(&mut self.read_request[1], &mut self.translator.read);
        Sink::<ReadBeat>::link(&mut self.read_data[1], &mut self.translator.read_data);

        Source::<ReadRequest>::link(&mut self.read_request[2], &mut self.sender.read);
        Sink::<ReadBeat>::link(&mut self.read_data[2], &mut self.packetiser.memory);
        Source::<Outgoing>::join(&mut self.sender.packet, &mut self.packetiser.packet);
        Source::<Word>::join(&mut self.sender.inline, &mut self.packetiser.inline);
        Source::<Flit>::link(&mut self.inject, &mut self.packetiser.inject);
        self.departure.next = self.packetiser.departure.val();

        self.drain.enters.next = self.issued.val().valid;
        self.drain.leaves.next = self.packetiser.departure.val().valid;
        self.drain.start.next = self.control.val().drain;
        self.draining.next = self.drain.busy.val();
        self.traffic.next.packet = self.packetiser.departure.val().sent;
        self.traffic.next.payload_bytes = self.packetiser.departure.val().payload_bytes;
        self.traffic.next.tlb_miss = self.translator.refills.val();
    }
}
