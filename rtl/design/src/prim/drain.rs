//! Tells when all that was in a pipeline at one moment has left it.

use super::*;

/// The pipeline keeps its order. `busy` is high from `start` until those items are out.
#[derive(LogicBlock, Default)]
pub struct Drain {
    pub clock: Signal<In, Domain>,
    pub enters: Signal<In, Bit>,
    pub leaves: Signal<In, Bit>,
    pub start: Signal<In, Bit>,
    pub busy: Signal<Out, Bit>,
    entered: Reg<Bit>,
    left: Reg<Bit>,
    started: Reg<Bit>,
    inside: Reg<Bits<10>>,
    awaited: Reg<Bits<10>>,
    count: Signal<Local, Bits<10>>,
    tag: Tag<Self>,
}

impl Logic for Drain {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, entered, left, started, inside, awaited);
        self.entered.d.next = self.enters.val();
        self.left.d.next = self.leaves.val();
        self.started.d.next = self.start.val();
        self.count.next = self.inside.q.val() + self.entered.q.val();
        if self.left.q.val() {
            self.count.next = self.count.val() - 1;
        }
        self.inside.d.next = self.count.val();
        if self.started.q.val() {
            self.awaited.d.next = self.count.val();
        } else if self.left.q.val() && self.awaited.q.val().any() {
            self.awaited.d.next = self.awaited.q.val() - 1;
        }
        self.busy.next = self.start.val() || self.started.q.val() || self.awaited.q.val().any();
    }
}
