//! A small memory of whole beats that is written dword by dword.

use crate::formats::*;
use crate::prim::*;

/// Sixteen rows of distributed RAM, read without a clock.
#[derive(LogicBlock, Default)]
pub struct DwordRam {
    pub clock: Signal<In, Domain>,
    pub write: Signal<In, DwordMask>,
    pub write_address: Signal<In, Bits<4>>,
    pub write_data: Signal<In, Word>,
    pub read_address: Signal<In, Bits<4>>,
    pub read_data: Signal<Out, Word>,
    lane: Vec<LutRam<Bits<32>, 4>>,

    tag: Tag<Self>,
}

impl DwordRam {
    pub fn new() -> Self {
        Self { lane: many(FLIT_DWORDS, || LutRam::new(16)), ..Self::default() }
    }
}

impl Logic for DwordRam {
    #[hdl_gen]
    fn update(&mut self) {
        self.read_data.next = 0.into();
        for i in 0..FLIT_DWORDS {
            self.lane[i].clock.next = self.clock.val();
            self.lane[i].write.next = self.write.val().get_bit(i);
            self.lane[i].write_address.next = self.write_address.val();
            self.lane[i].write_data.next = self.write_data.val().get_bits::<32>(32 * i);
            self.lane[i].read_address.next = self.read_address.val();
            self.read_data.next = self.read_data.val()
                | (self.lane[i].read_data.val().get_bits::<FLIT_BITS>(0)
                    << (32 * i).to_bits::<{ OFFSET_BITS + 3 }>());
        }
    }
}
