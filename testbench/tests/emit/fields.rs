//! Bits that were converted to a bundle are known by the names of its fields.

use toroid_design::prim::*;
use toroid_testbench::agree;

use crate::harness::*;

bundle! { pub struct Header { pub kind: Bits<4>, pub address: Bits<12> } }

block! {
    Decoder {
        word: Input<16>,
        other: Input<16>,
        is_other: Signal<In, Bit>,
        is_read: Flag,
        line: Output<4>,
        chosen: Signal<Out, Header>,
    }
    #[hdl_gen]
    fn update(&mut self) {
        self.chosen.next = self.word.val().into();
        self.is_read.next = self.chosen.val().kind == 3;
        self.line.next = self.chosen.val().address.get_bits::<4>(6) + 1;
        if self.is_other.val() {
            self.chosen.next = self.other.val().into();
        }
    }
}

#[test]
fn logic_names_a_field_and_not_its_bit_range() {
    let design = toroid_design::emit(Decoder::default).unwrap();
    let verilog = &design.modules[&design.top].verilog;
    for statement in [
        "assign chosen_kind_v1 = word[3:0];",
        "assign is_read = chosen_kind_v1 == 4'd3;",
        "assign line = chosen_address_v1[9:6] + 4'd1;",
        "assign chosen_kind = is_other ? other[3:0] : chosen_kind_v1;",
    ] {
        assert!(verilog.contains(statement), "{statement} is not in\n{verilog}");
    }
    agree!(Decoder::default(), 100, [word, other, is_other]);
}
