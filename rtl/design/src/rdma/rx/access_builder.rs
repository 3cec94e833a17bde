//! Says which memory an arriving packet touches, for whom, and with which rights.

use toroid_spec::rdma::right;

use super::arrival::Arrival;
use crate::prim::*;
use crate::rdma::types::*;
use crate::translate::Access;

/// It has no register.
#[derive(LogicBlock, Default)]
pub struct AccessBuilder {
    pub arrival: Signal<In, Arrival>,
    /// The packet is a request that has no verdict yet, so its header gives the key and the address.
    pub from_header: Signal<In, Bit>,
    pub verdict: Signal<In, Verdict>,
    /// The owner of a response's queue.
    pub owner: Signal<In, Bits<8>>,
    pub access: Signal<Out, Access>,
    tag: Tag<Self>,
}

impl Logic for AccessBuilder {
    #[hdl_gen]
    fn update(&mut self) {
        self.access.next.key = self.verdict.val().key;
        self.access.next.address = self.verdict.val().address;
        if self.from_header.val() {
            self.access.next.key = self.arrival.val().header.key;
            self.access.next.address = self.arrival.val().header.address;
        }
        self.access.next.extent = self.arrival.val().extent;

        // A request acts for the owner that it names, and a response for the owner of its own queue.
        self.access.next.remote = self.from_header.val() || self.arrival.val().is_request;
        self.access.next.owner = self.owner.val();
        if self.access.val().remote {
            self.access.next.owner = self.arrival.val().header.code;
        }

        if self.arrival.val().kind.is_put {
            self.access.next.needs = right::REMOTE_WRITE.into();
        } else if self.arrival.val().kind.is_get {
            self.access.next.needs = right::REMOTE_READ.into();
        } else if self.arrival.val().kind.is_send || self.arrival.val().kind.is_data {
            self.access.next.needs = right::LOCAL_WRITE.into();
        } else {
            self.access.next.needs = (right::REMOTE_READ | right::REMOTE_WRITE).into();
        }
        self.access.next.check_only = !self.arrival.val().header.len_bytes.any();
        self.access.next.look_ahead = !self.arrival.val().header.last;
    }
}
