//! Says what an `op` code means, so that no other block depends on the codes' values or their order.

use toroid_spec::rdma::op;

use crate::prim::*;

bundle! {
    /// What kind of operation or packet it is.
    pub struct OpKind {
        pub is_put: Bit,
        pub is_get: Bit,
        pub is_send: Bit,
        pub is_notify: Bit,
        /// FETCH_ADD, SWAP or COMPARE_SWAP.
        pub is_atomic: Bit,
        pub is_compare_swap: Bit,
        pub is_data: Bit,
        pub is_value: Bit,
        pub is_failure: Bit,
        /// Its packets bring bytes for memory: PUT, SEND or DATA.
        pub carries_data: Bit,
    }
}

/// It has no register.
#[derive(LogicBlock, Default)]
pub struct OpDecoder {
    pub op: Signal<In, Bits<4>>,
    pub kind: Signal<Out, OpKind>,
    tag: Tag<Self>,
}

impl Logic for OpDecoder {
    #[hdl_gen]
    fn update(&mut self) {
        self.kind.next.is_put = self.op.val() == op::PUT;
        self.kind.next.is_get = self.op.val() == op::GET;
        self.kind.next.is_send = self.op.val() == op::SEND;
        self.kind.next.is_notify = self.op.val() == op::NOTIFY;
        self.kind.next.is_compare_swap = self.op.val() == op::COMPARE_SWAP;
        self.kind.next.is_atomic =
            self.op.val() == op::FETCH_ADD || self.op.val() == op::SWAP || self.kind.val().is_compare_swap;
        self.kind.next.is_data = self.op.val() == op::DATA;
        self.kind.next.is_value = self.op.val() == op::VALUE;
        self.kind.next.is_failure = self.op.val() == op::FAILURE;
        self.kind.next.carries_data =
            self.kind.val().is_put || self.kind.val().is_send || self.kind.val().is_data;
    }
}
