//! Picks the next packet for the receiver: an expiry, or a request and a response in turn.

use toroid_spec::network::{CLASSES, REQUEST, RESPONSE};
use toroid_spec::rdma::op;

use crate::formats::*;
use crate::prim::*;
use crate::rdma::types::*;

/// `flit` shows a header while `between_packets` is high, and that packet's payload afterwards. The choice
/// can change until a header is taken. It adds no cycle.
#[derive(LogicBlock, Default)]
pub struct Ingress {
    pub clock: Signal<In, Domain>,
    pub eject: [Sink<Flit>; CLASSES],
    pub expired: Sink<Expiry>,
    pub admits_requests: Signal<In, Bit>,
    pub between_packets: Signal<In, Bit>,
    pub flit: RevocableSource<Flit>,
    pub is_request: Signal<Out, Bit>,
    pub is_expiry: Signal<Out, Bit>,
    was_request: Reg<Bit>,
    /// The expiry, as the answer that never came.
    failure: Signal<Local, Head>,
    tag: Tag<Self>,
}

impl Logic for Ingress {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, was_request);
        // An expiry goes first. A request yields to a waiting response if the last packet was a request too.
        self.is_expiry.next = self.between_packets.val() && self.expired.valid.val();
        self.is_request.next = self.was_request.q.val();
        if self.between_packets.val() {
            self.is_request.next = !self.expired.valid.val()
                && self.eject[REQUEST].valid.val()
                && self.admits_requests.val()
                && !(self.was_request.q.val() && self.eject[RESPONSE].valid.val());
        }

        self.failure.next = 0.into();
        self.failure.next.op = op::FAILURE.into();
        self.failure.next.code = self.expired.beat.val().status;
        self.failure.next.queue = self.expired.beat.val().operation.queue;
        self.failure.next.id = self.expired.beat.val().operation.id;
        self.failure.next.route.source = self.expired.beat.val().node;
        self.failure.next.sequence = self.expired.beat.val().number;

        self.expired.ready.next = self.flit.ready.val() && self.is_expiry.val();
        self.eject[REQUEST].ready.next = self.flit.ready.val() && self.is_request.val();
        self.eject[RESPONSE].ready.next =
            self.flit.ready.val() && !self.is_request.val() && !self.is_expiry.val();
        self.flit.valid.next = self.eject[RESPONSE].valid.val();
        self.flit.beat.next = self.eject[RESPONSE].beat.val();
        if self.is_request.val() {
            self.flit.valid.next = self.eject[REQUEST].valid.val();
            self.flit.beat.next = self.eject[REQUEST].beat.val();
        } else if self.is_expiry.val() {
            self.flit.valid.next = true;
            self.flit.beat.next.data =
                Bits::<{ Head::BITS }>::from(self.failure.val()).get_bits::<FLIT_BITS>(0);
        }
        if self.flit.valid.val() && self.flit.ready.val() && !self.is_expiry.val() {
            self.was_request.d.next = self.is_request.val();
        }
    }
}
