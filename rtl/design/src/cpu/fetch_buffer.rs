//! Reads lines of 64 bytes from host memory for firmware, into slots that it reads word by word.

use toroid_spec::cpu::FETCH_SLOTS;

use super::*;

const SLOTS: usize = FETCH_SLOTS as usize;
type Slot = Bits<{ clog2(SLOTS) }>;

#[derive(LogicBlock, Default)]
pub struct FetchBuffer {
    pub clock: Signal<In, Domain>,
    /// For one cycle: read the line at `address` into `slot`.
    pub start: Signal<In, Bit>,
    pub address: Signal<In, Bits<64>>,
    pub slot: Signal<In, Slot>,
    pub busy: Signal<Out, Bits<SLOTS>>,
    /// A slot's number above that of a word in it. `word` follows in the same cycle.
    pub select: Signal<In, Bits<8>>,
    pub word: Signal<Out, Word32>,
    pub read: Source<ReadRequest>,
    pub read_data: Sink<ReadBeat>,
    requests: Fifo<ReadRequest>,
    /// The slot of each read under way.
    slots: Fifo<Slot>,
    lines: LutRam<Word32, 8>,
    filling: Reg<Bits<4>>,
    awaited: Reg<Bits<SLOTS>>,
    still_awaited: Signal<Local, Bits<SLOTS>>,
    tag: Tag<Self>,
}

impl FetchBuffer {
    pub fn new() -> Self {
        Self {
            requests: Fifo::new(SLOTS),
            slots: Fifo::new(SLOTS),
            lines: LutRam::new(16 * SLOTS),
            ..Self::default()
        }
    }
}

impl Logic for FetchBuffer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, filling, awaited);
        clock!(self, clock, requests, slots, lines);
        self.busy.next = self.awaited.q.val();
        self.requests.push.valid.next =
            self.start.val() && !self.awaited.q.val().get_bit(self.slot.val().index());
        self.requests.push.beat.next.address = self.address.val();
        self.requests.push.beat.next.len_bytes = 64.into();
        self.slots.push.valid.next = self.requests.push.valid.val();
        self.slots.push.beat.next = self.slot.val();
        Source::<ReadRequest>::link(&mut self.read, &mut self.requests.pop);

        self.lines.read_address.next = self.select.val();
        self.word.next = self.lines.read_data.val();
        self.lines.write.next = self.read_data.valid.val();
        self.lines.write_address.next =
            (self.slots.pop.beat.val().get_bits::<8>(0) << 4) | self.filling.q.val().get_bits::<8>(0);
        self.lines.write_data.next = self
            .read_data
            .beat
            .val()
            .data
            .get_bits::<32>(self.filling.q.val().get_bits::<{ clog2(FLIT_DWORDS) }>(0).index() * 32);
        self.read_data.ready.next = self.filling.q.val().get_bits::<{ clog2(FLIT_DWORDS) }>(0).all();
        self.slots.pop.ready.next = self.read_data.valid.val() && self.filling.q.val().all();
        if self.read_data.valid.val() {
            self.filling.d.next = self.filling.q.val() + 1;
        }

        self.still_awaited.next = self.awaited.q.val();
        if self.slots.pop.ready.val() {
            self.still_awaited.next =
                self.awaited.q.val().replace_bit(self.slots.pop.beat.val().index(), false);
        }
        self.awaited.d.next = self.still_awaited.val();
        if self.requests.push.valid.val() {
            self.awaited.d.next = self.still_awaited.val().replace_bit(self.slot.val().index(), true);
        }
    }
}
