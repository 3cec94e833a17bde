//! The byte shifter that realigns a stream of beats.

use toroid_spec::network::{FLIT_BITS, OFFSET_BITS};

use super::*;

bundle! {
    struct BeatPair {
        older: Bits<FLIT_BITS>,
        newer: Bits<FLIT_BITS>,
    }
}

/// `joined` is the top `older_bytes` bytes of `older`, followed by the bottom of `newer`. It has no register.
#[derive(LogicBlock, Default)]
pub struct Funnel {
    pub older: Signal<In, Bits<FLIT_BITS>>,
    pub newer: Signal<In, Bits<FLIT_BITS>>,
    pub older_bytes: Signal<In, Bits<OFFSET_BITS>>,
    pub joined: Signal<Out, Bits<FLIT_BITS>>,
    pair: Signal<Local, BeatPair>,
    both: Signal<Local, Bits<{ 2 * FLIT_BITS }>>,
    skipped_bytes: Signal<Local, Bits<OFFSET_BITS>>,
    tag: Tag<Self>,
}

impl Logic for Funnel {
    #[hdl_gen]
    fn update(&mut self) {
        self.pair.next.older = self.older.val();
        self.pair.next.newer = self.newer.val();
        self.both.next = self.pair.val().into();
        // The lowest byte of `older` is never used.
        self.skipped_bytes.next = !self.older_bytes.val();
        self.joined.next = self
            .both
            .val()
            .get_bits::<{ 2 * FLIT_BITS - 8 }>(8)
            .get_bits::<FLIT_BITS>(self.skipped_bytes.val().index() * 8);
    }
}
