//! Doc comments reach the Verilog, and stay text there.

use toroid_design::prim::*;
use toroid_emit::{Design, Docs, Emitter, without_docs};
use toroid_testbench::lint;

bundle! {
    pub struct Parcel {
        pub label: Bits<4>,
        /// In grams.
        pub weight: Bits<8>,
    }
}

#[derive(LogicInterface, Default)]
struct Panel {
    /// Lit while a parcel is offered.
    lamp: Signal<Out, Bit>,
}

/// Weighs parcels.
#[derive(LogicBlock, Default)]
struct Scale {
    clock: Signal<In, Domain>,
    /// They never stall.
    parcels: Vec<Sink<Parcel>>,
    panel: Panel,
    /// The last one of the first row.
    last: Flop<Parcel>,
    /// Nobody reads it.
    spare: Signal<Local, Bit>,
    /// Picks a row.
    arbiter: Arbiter<2, 1>,
    tag: Tag<Self>,
}

impl Logic for Scale {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, last, arbiter);
        for i in 0..self.parcels.len() {
            self.parcels[i].ready.next = true;
        }
        self.last.d.next = self.parcels[0].beat.val();
        self.panel.lamp.next = self.parcels[0].valid.val();
        self.spare.next = self.parcels[1].valid.val();
        self.arbiter.request.next = 1.into();
        self.arbiter.taken.next = true;
    }
}

const SOURCE: &str = include_str!("comments.rs");

fn emit(source: &str) -> Design {
    let mut docs = Docs::default();
    docs.read(module_path!(), source);
    let scale = || Scale { parcels: many(2, Sink::default), ..Scale::default() };
    Emitter::new("toroid_", []).with_docs(docs).emit(scale).unwrap()
}

#[test]
fn each_comment_stands_above_what_it_describes() {
    let verilog = &emit(SOURCE).modules["toroid_scale"].verilog;
    for lines in [
        "/// Doc comments reach the Verilog, and stay text there.\n///\n/// Weighs parcels.\nmodule toroid_scale (",
        "/// They never stall.\n    input  wire parcels_0_valid,",
        "/// In grams.\n    input  wire [7:0] parcels_0_beat_weight,",
        "/// Lit while a parcel is offered.\n    output wire panel_lamp",
        "/// The last one of the first row.\n    reg  [3:0] last_q_label;",
        "/// In grams.\n    reg  [7:0] last_q_weight;",
        "/// Nobody reads it.\n    wire spare;",
        "/// Picks a row.\n    toroid_arbiter_2_1 arbiter (",
    ] {
        assert!(verilog.contains(lines), "{lines} is not in\n{verilog}");
    }
    assert_eq!(verilog.matches("They never stall.").count(), 1);
}

#[test]
fn no_comment_becomes_a_directive_or_code() {
    let texts = [
        "Verilator has no such directive",
        "verilator_config",
        "synopsys translate_off",
        "see // synthesis translate_off",
        "*/ wire oops; /* synthesis translate_off */",
        "`undefined costs 5 $ and\u{c}2 µs \\",
    ];
    let plain = emit(SOURCE);
    let odd = emit(&SOURCE.replacen("In grams.", &texts.join("\n/// "), 1));
    lint::check(&odd).unwrap();
    let [plain, odd] = [&plain, &odd].map(|design| &design.modules["toroid_scale"].verilog);
    assert!(odd.contains("translate_off") && without_docs(odd).eq(without_docs(plain)));
    for danger in ["synopsys translate_off", "synthesis translate_off", "*/", "/*", "\\\n"] {
        assert!(!odd.contains(danger), "{danger}");
    }
}
