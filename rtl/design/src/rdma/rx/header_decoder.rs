//! Decodes a packet's header, once for all the blocks that look at the packet.

use super::arrival::Arrival;
use crate::formats::*;
use crate::prim::*;
use crate::rdma::op_decoder::OpDecoder;

/// It has no register.
#[derive(LogicBlock, Default)]
pub struct HeaderDecoder {
    /// The packet's first flit.
    pub flit: Signal<In, Word>,
    pub is_request: Signal<In, Bit>,
    pub is_expiry: Signal<In, Bit>,
    pub arrival: Signal<Out, Arrival>,
    /// It is a request with a key and an address of its own, so its translation need not wait for a verdict.
    pub names_memory: Signal<Out, Bit>,
    decoder: OpDecoder,
    header: Signal<Local, Head>,
    /// The header's `data` is an `Extent`, and no payload.
    has_extent: Signal<Local, Bit>,
    extent: Signal<Local, Extent>,
    tag: Tag<Self>,
}

impl Logic for HeaderDecoder {
    #[hdl_gen]
    fn update(&mut self) {
        self.header.next = self.flit.val().get_bits::<{ Head::BITS }>(0).into();
        self.decoder.op.next = self.header.val().op;
        self.arrival.next.header = self.header.val();
        self.arrival.next.kind = self.decoder.kind.val();
        self.arrival.next.is_request = self.is_request.val();
        self.arrival.next.is_expiry = self.is_expiry.val();
        self.names_memory.next = self.is_request.val()
            && (self.decoder.kind.val().is_put
                || self.decoder.kind.val().is_get
                || self.decoder.kind.val().is_atomic);

        // A first packet is checked against its whole operation, so a refused operation writes nothing.
        self.has_extent.next = self.decoder.kind.val().is_get
            || ((self.decoder.kind.val().is_put || self.decoder.kind.val().is_send)
                && self.header.val().route.payload_flits.any());
        self.extent.next = self.header.val().data.into();
        self.arrival.next.extent = self.header.val().len_bytes.get_bits::<32>(0);
        if self.has_extent.val() {
            self.arrival.next.extent = self.extent.val().bytes;
        }
    }
}
