//! Lets reads and writes take turns on the way to the adapter.

use crate::pcie::tlp::RequestHeader;
use crate::prim::*;

/// Passes a header on in the same cycle. A read that has waited goes first, and otherwise a write does, so that
/// `write.ready` does not depend on the search for a read's tag.
#[derive(LogicBlock, Default)]
pub struct HeaderMerge {
    pub clock: Signal<In, Domain>,
    pub read: RevocableSink<RequestHeader>,
    pub write: RevocableSink<RequestHeader>,
    pub merged: RevocableSource<RequestHeader>,
    reads_turn: Reg<Bit>,
    read_wins: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl Logic for HeaderMerge {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, reads_turn);
        self.read_wins.next = self.reads_turn.q.val() || !self.write.valid.val();
        self.read.ready.next = self.merged.ready.val() && self.read_wins.val();
        self.write.ready.next = self.merged.ready.val() && !self.reads_turn.q.val();
        self.merged.valid.next = self.read.valid.val() || !self.read_wins.val();
        self.merged.beat.next = self.write.beat.val();
        if self.read_wins.val() {
            self.merged.beat.next = self.read.beat.val();
        }
        if self.merged.ready.val() {
            self.reads_turn.d.next = self.read.valid.val() && !self.read_wins.val();
        }
    }
}
