//! Splits a packet's payload at the end of a 4 KiB page, since the next page may lie anywhere on the bus.

use crate::formats::*;
use crate::prim::*;

/// `part_bytes` and `crosses_page` follow `page_offset` by one cycle, and `start` or `advance` by two.
#[derive(LogicBlock, Default)]
pub struct PageSplitter {
    pub clock: Signal<In, Domain>,
    /// A packet of `len_bytes` begins.
    pub start: Signal<In, Bit>,
    pub len_bytes: Signal<In, PacketLength>,
    /// Where in its page the next byte goes.
    pub page_offset: Signal<In, Bits<12>>,
    /// The bytes that go to this page, and those that are left for the next.
    pub part_bytes: Signal<Out, PacketLength>,
    pub rest_bytes: Signal<Out, PacketLength>,
    pub crosses_page: Signal<Out, Bit>,
    /// This page's part has been written.
    pub advance: Signal<In, Bit>,
    left: Flop<PacketLength>,
    part: Flop<PacketLength>,
    crosses: Flop<Bit>,
    to_page_end: Signal<Local, Bits<13>>,
    tag: Tag<Self>,
}

impl Logic for PageSplitter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, left, part, crosses);
        self.part_bytes.next = self.part.q.val();
        self.rest_bytes.next = self.left.q.val() - self.part.q.val();
        self.crosses_page.next = self.crosses.q.val();

        self.to_page_end.next = 4096 - self.page_offset.val().get_bits::<13>(0);
        self.crosses.d.next = self.left.q.val().get_bits::<13>(0) > self.to_page_end.val();
        self.part.d.next = self.left.q.val();
        if self.crosses.d.val() {
            self.part.d.next = self.to_page_end.val().get_bits::<LENGTH_BITS>(0);
        }
        if self.start.val() {
            self.left.d.next = self.len_bytes.val();
        } else if self.advance.val() {
            self.left.d.next = self.rest_bytes.val();
        }
    }
}
