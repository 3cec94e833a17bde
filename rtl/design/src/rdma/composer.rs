//! Writes the head of a request from its descriptor and its slice. It has no clock.

use toroid_spec::rdma::{HEAD_DATA_BYTES, op};

use super::slicer::Slice;
use super::types::*;
use crate::network::Word;
use crate::prim::*;

bundle! {
    /// Ends an operation with this packet.
    pub struct Refusal {
        pub refused: Bit,
        /// Not even a FAILURE is sent.
        pub silent: Bit,
        pub status: Status,
    }
}

/// The sequencer fills in the queue, the id, the sequence number, and the repeat and progress bits.
#[derive(LogicBlock, Default)]
pub struct Composer {
    pub place: Signal<In, Place>,
    pub descriptor: Signal<In, Descriptor>,
    pub trailer: Signal<In, Word>,
    pub slice: Signal<In, Slice>,
    pub first: Signal<In, Bit>,
    pub refusal: Signal<In, Refusal>,
    pub owner: Signal<In, Bits<8>>,
    pub job: Signal<Out, Job>,
    /// The answer will bring data.
    pub asks_data: Signal<Out, Bit>,
    head: Signal<Local, Head>,
    extent: Signal<Local, Extent>,
    carries_data: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl Logic for Composer {
    #[hdl_gen]
    fn update(&mut self) {
        self.head.next = 0.into();
        self.head.next.route.destination = self.descriptor.val().node;
        self.head.next.route.source = self.place.val().node;
        self.head.next.route.tie = self.descriptor.val().tie;
        self.head.next.op = self.descriptor.val().op;
        self.head.next.code = self.owner.val();
        self.head.next.first = self.first.val();
        self.head.next.last = self.slice.val().last;
        self.head.next.restart = self.first.val() && self.descriptor.val().restart;
        self.head.next.len_bytes = self.slice.val().len_bytes;
        self.head.next.key = self.descriptor.val().remote_key;
        self.head.next.address = self.slice.val().remote_address;

        self.carries_data.next = self.descriptor.val().op == op::PUT || self.descriptor.val().op == op::SEND;
        self.extent.next.bytes = self.slice.val().remote_extent;
        self.extent.next.offset = self.slice.val().local_offset;
        self.head.next.data = self.extent.val().into();
        if self.descriptor.val().inline || (!self.carries_data.val() && self.descriptor.val().op != op::GET) {
            self.head.next.data = self.trailer.val().get_bits::<64>(0);
        }
        // A first packet that is not the last needs `data` for the extent, however short it is.
        if self.carries_data.val()
            && (self.slice.val().len_bytes > HEAD_DATA_BYTES.to_bits()
                || (self.first.val() && !self.slice.val().last))
        {
            self.head.next.route.payload_flits = (self.slice.val().len_bytes + 31).get_bits::<6>(5);
            self.head.next.data = self.extent.val().into();
        }
        if self.descriptor.val().op == op::COMPARE_SWAP {
            self.head.next.route.payload_flits = 1.into();
        }

        self.job.next.uses_region =
            (self.carries_data.val() && !self.descriptor.val().inline) || self.descriptor.val().op == op::GET;
        self.job.next.key = self.descriptor.val().local_key;
        self.job.next.address = self.slice.val().local_address;
        self.job.next.extent = self.slice.val().local_extent;
        self.job.next.packet.from_memory =
            self.carries_data.val() && !self.descriptor.val().inline && self.slice.val().len_bytes.any();
        self.job.next.packet.silent = self.refusal.val().silent;
        self.asks_data.next = !self.carries_data.val() && self.descriptor.val().op != op::NOTIFY;

        if self.refusal.val().refused {
            self.head.next.op = op::FAILURE.into();
            self.head.next.code = self.refusal.val().status;
            self.head.next.last = true;
            self.head.next.route.payload_flits = 0.into();
            self.job.next.uses_region = false;
            self.job.next.packet.from_memory = false;

            self.asks_data.next = false;
        }
        self.job.next.packet.head = self.head.val();
    }
}
