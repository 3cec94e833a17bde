//! BAR0: the host's stores and loads, and MSI-X.

use super::host_monitor::HostState;
use super::load_unit::LoadUnit;
use super::msix_sender::MsixSender;
pub use super::msix_table::MsixEntry;
use super::msix_table::MsixTable;
use super::store_aligner::StoreAligner;
use super::tlp::*;
use crate::formats::*;
use crate::prim::*;

/// Serves the host's requests in the core domain. Those for the MSI-X structures end here.
#[derive(LogicBlock, Default)]
pub struct Completer {
    pub clock: Signal<In, Domain>,
    pub host: Signal<In, HostState>,
    pub request: RevocableSink<HostBeat>,
    pub answer: RevocableSource<AnswerDword>,
    pub takes_reads: Signal<Out, Bit>,
    pub bad_request: Signal<Out, Bit>,
    pub store: Source<Store>,
    pub load: Source<Bits<20>>,
    pub load_data: Sink<Bits<64>>,
    pub interrupt: Sink<QueueId>,
    pub moderation_cycles: Signal<In, Bits<16>>,
    /// The beat holds until the message's result.
    pub message: RevocableSource<MsixEntry>,
    pub message_result: Signal<In, WriteResult>,
    pub idle: Signal<Out, Bit>,
    aligner: StoreAligner,
    loads: LoadUnit,
    vectors: MsixTable,
    sender: MsixSender,
    tag: Tag<Self>,
}

impl Completer {
    pub fn new() -> Self {
        Self {
            aligner: StoreAligner::new(),
            loads: LoadUnit::new(),
            vectors: MsixTable::new(),
            sender: MsixSender::new(),
            ..Self::default()
        }
    }
}

impl Logic for Completer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, aligner, loads, vectors, sender);
        RevocableSink::<HostBeat>::link(&mut self.request, &mut self.aligner.request);
        Source::<Store>::link(&mut self.store, &mut self.aligner.store);
        self.aligner.link_reset.next = self.host.val().link_reset;
        self.bad_request.next = self.aligner.bad_request.val();

        RevocableSource::<HostRead>::join(&mut self.aligner.read, &mut self.loads.read);
        Source::<Bits<20>>::link(&mut self.load, &mut self.loads.load);
        Sink::<Bits<64>>::link(&mut self.load_data, &mut self.loads.load_data);
        RevocableSource::<AnswerDword>::link(&mut self.answer, &mut self.loads.answer);
        self.loads.link_reset.next = self.host.val().link_reset;
        self.loads.msix_load.ready.next = !self.sender.busy.val();
        self.loads.msix_data.next = self.vectors.load_data.val();
        self.takes_reads.next = self.loads.takes_reads.val();

        self.vectors.function_reset.next = self.host.val().function_reset;
        self.vectors.store.next = self.aligner.store.beat.val();
        self.vectors.store_valid.next = self.aligner.msix_store.val();
        self.vectors.loading.next = self.loads.msix_load.valid.val() && !self.sender.busy.val();
        self.vectors.load_address.next = self.loads.msix_load.beat.val();
        self.vectors.vector.next = self.sender.vector.val();
        self.vectors.pending.next = self.sender.pending.val();

        self.sender.host.next = self.host.val();
        Sink::<QueueId>::link(&mut self.interrupt, &mut self.sender.interrupt);
        self.sender.moderation_cycles.next = self.moderation_cycles.val();
        self.sender.masked.next = self.vectors.masked.val();
        self.sender.loading.next = self.loads.msix_load.valid.val();
        self.sender.taken.next = self.message.ready.val();
        self.sender.result.next = self.message_result.val();
        self.message.valid.next = self.sender.offered.val();
        self.message.beat.next = self.vectors.entry.val();
        self.idle.next = !self.sender.busy.val();
    }
}
