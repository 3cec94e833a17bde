//! Connects the processor's registers in BAR0 to what they control and count.

use toroid_spec::cpu::{processor, translation};

use super::*;
use crate::csr::{Bank, RegisterAccess};

const BASE: u64 = processor::BLOCK.base;

/// `read_data` follows `access` by one cycle.
#[derive(LogicBlock, Default)]
pub struct CpuRegisters {
    pub clock: Signal<In, Domain>,
    pub access: Signal<In, RegisterAccess>,
    pub read_data: Signal<Out, Bits<64>>,
    pub halt: Signal<Out, Bit>,
    pub placed: Signal<Out, Bit>,
    pub placement_written: Signal<Out, Bit>,
    pub role: Signal<Out, FirmwareRole>,
    pub state: Signal<In, CpuState>,
    pub heartbeat: Signal<In, Bit>,
    pub asking: [Signal<In, FirmwareQuery>; HELPED_TRANSLATORS],
    bank: Bank,
    read_word: Flop<Bits<64>>,
    in_force: Reg<FirmwareRole>,
    started: Reg<Bits<2>>,
    working: Reg<Bits<2>>,
    placement: Signal<Local, Placement>,
    addressed: Signal<Local, Bits<64>>,
    tag: Tag<Self>,
}

impl CpuRegisters {
    pub fn new() -> Self {
        Self { bank: Bank::new(processor::BLOCK), tag: Tag::with(named![BASE]), ..Self::default() }
    }
}

impl Logic for CpuRegisters {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, read_word, in_force, started, working);
        self.addressed.next = 0.into();
        for i in 0..self.bank.count() {
            self.bank[i].clock.next = self.clock.val();
            self.bank[i].access.next = self.access.val();
            (self.bank[i].access.next).address = self.access.val().address ^ BASE;
            self.bank[i].from_card.next = 0.into();
            self.addressed.next = self.addressed.val() | self.bank[i].read_data.val();
        }
        self.read_word.d.next = self.addressed.val();
        self.read_data.next = self.read_word.q.val();

        self.halt.next = self.bank[processor::HALT].value.val().get_bit(0);
        self.placement.next =
            self.bank[processor::PLACEMENT].value.val().get_bits::<{ Placement::BITS }>(0).into();
        self.placed.next = self.placement.val().placed;
        self.placement_written.next = self.bank[processor::PLACEMENT].written.val();
        self.role.next = self.in_force.q.val();
        self.in_force.d.next.stalled = self.state.val().stalled;
        self.in_force.d.next.refills = self.bank[processor::TRANSLATION].value.val()
            == translation::FIRMWARE_REFILL
            && !self.state.val().stalled;
        self.in_force.d.next.translates = self.bank[processor::TRANSLATION].value.val()
            == translation::FIRMWARE
            && !self.state.val().stalled;

        self.started.d.next = bits::<2>(0) + self.asking[0].val().starts + self.asking[1].val().starts;
        self.working.d.next = bits::<2>(0) + self.asking[0].val().working + self.asking[1].val().working;
        self.bank[processor::STATE].from_card.next =
            Bits::<{ CpuState::BITS }>::from(self.state.val()).get_bits::<64>(0);
        self.bank[processor::HEARTBEATS].from_card.next = bits::<64>(0) + self.heartbeat.val();
        self.bank[processor::TRANSLATIONS].from_card.next = self.started.q.val().get_bits::<64>(0);
        self.bank[processor::TRANSLATION_CYCLES].from_card.next = self.working.q.val().get_bits::<64>(0);
    }
}
