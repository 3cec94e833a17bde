//! Which queues are open, and their owners.

use crate::formats::*;
use crate::prim::*;

/// Latency: 1 cycle.
#[derive(LogicBlock, Default)]
pub struct QueueSettings {
    pub clock: Signal<In, Domain>,
    /// While it is low, all queues are closed.
    pub host_enabled: Signal<In, Bit>,
    pub write: Signal<In, Bit>,
    pub setting: Signal<In, QueueSetting>,
    pub flags: Signal<Out, QueueFlags>,
    pub interrupts_enabled: Signal<Out, QueueSet>,
    pub owners: Vec<Signal<Out, Bits<8>>>,
    state: Reg<QueueFlags>,
    interrupts: Reg<QueueSet>,
    owner: Vec<Reg<Bits<8>>>,
    chosen: Signal<Local, QueueSet>,
    enabled: Signal<Local, QueueSet>,
    tag: Tag<Self>,
}

impl QueueSettings {
    pub fn new(queues: usize) -> Self {
        Self { owners: many(queues, Signal::default), owner: many(queues, Reg::default), ..Self::default() }
    }
}

impl Logic for QueueSettings {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, state, interrupts);
        self.chosen.next = 0.into();
        for i in 0..self.owner.len() {
            self.chosen.next =
                self.chosen.val().replace_bit(i, self.write.val() && self.setting.val().queue.index() == i);
            self.owner[i].clock.next = self.clock.val();
            self.owner[i].d.next = self.owner[i].q.val();
            if self.chosen.val().get_bit(i) && self.setting.val().enabled {
                self.owner[i].d.next = self.setting.val().owner;
            }
            self.owners[i].next = self.owner[i].q.val();
        }
        self.enabled.next = self.state.q.val().enabled & !self.chosen.val();
        if !self.host_enabled.val() {
            self.enabled.next = 0.into();
        } else if self.setting.val().enabled {
            self.enabled.next = self.state.q.val().enabled | self.chosen.val();
        }
        self.state.d.next.enabled = self.enabled.val();
        self.state.d.next.opening = self.enabled.val() & !self.state.q.val().enabled;
        self.interrupts.d.next = self.interrupts.q.val() & !self.chosen.val();
        if self.setting.val().interrupts {
            self.interrupts.d.next = self.interrupts.q.val() | self.chosen.val();
        }
        self.flags.next = self.state.q.val();
        self.interrupts_enabled.next = self.interrupts.q.val();
    }
}
