//! The hierarchy of a block, collected with rust-hdl's probe.

use std::collections::HashMap;

use num_bigint::BigUint;
use rust_hdl_core::prelude::{
    Atom, AtomKind, Block, Probe, TypeDescriptor, TypeKind, Verilog, VerilogLiteral,
};

use crate::tag;

/// One block instance.
#[derive(Default)]
pub(crate) struct Scope {
    pub name: String,
    pub type_name: Option<String>,
    pub variant: Option<String>,
    pub constants: HashMap<String, u64>,
    pub signals: Vec<SignalInfo>,
    /// The paths of the ports that keep the handshake rule.
    pub streams: Vec<String>,
    pub children: Vec<Scope>,
    pub body: Verilog,
}

pub(crate) struct SignalInfo {
    /// Interface fields and array indices are joined by `$`, as in rust-hdl's syntax tree.
    pub path: String,
    pub kind: AtomKind,
    pub descriptor: TypeDescriptor,
    pub value: BigUint,
}

/// A part of a signal that is not a struct.
pub(crate) struct Leaf {
    /// Empty, or the field names, each after a `$`.
    pub suffix: String,
    pub offset: usize,
    pub width: usize,
    pub signed: bool,
}

impl Scope {
    pub fn of(block: &dyn Block) -> Self {
        let mut collector = Collector { open: vec![(Scope::default(), Vec::new())] };
        block.accept("top", &mut collector);
        collector.open.remove(0).0.children.remove(0)
    }

    /// Whether this is a `Reg` or a `Flop`.
    pub fn is_register(&self) -> bool {
        self.type_name.as_ref().is_some_and(|name| name.starts_with("toroid_emit::register::"))
    }

    pub fn ports(&self) -> impl Iterator<Item = &SignalInfo> {
        self.signals.iter().filter(|signal| signal.kind.is_parameter())
    }

    /// The Verilog ports of one Rust port, with their widths, lowest first. A block written as Verilog text
    /// sees a struct as one vector, unless it is a clock domain.
    pub fn port_parts(&self, port: &SignalInfo) -> Vec<Leaf> {
        if matches!(self.body, Verilog::Combinatorial(_) | Verilog::Blackbox(_))
            || port.descriptor.name == "Domain"
        {
            return port.leaves();
        }
        let width = port.leaves().iter().map(|leaf| leaf.width).sum();
        vec![Leaf { suffix: String::new(), offset: 0, width, signed: false }]
    }
}

impl SignalInfo {
    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        flatten(&self.descriptor, "", &mut leaves);
        leaves
    }

    pub fn value_of(&self, leaf: &Leaf) -> BigUint {
        (&self.value >> leaf.offset) & crate::graph::ones(leaf.width)
    }
}

fn flatten(descriptor: &TypeDescriptor, suffix: &str, leaves: &mut Vec<Leaf>) {
    let (width, signed) = match &descriptor.kind {
        TypeKind::Bits(width) => (*width, false),
        TypeKind::Signed(width) => (*width, true),
        TypeKind::Enum(states) => (rust_hdl_core::bits::clog2(states.len()), false),
        TypeKind::Composite(fields) => {
            for field in fields {
                flatten(&field.kind, &format!("{suffix}${}", field.fieldname), leaves);
            }
            return;
        }
    };
    let offset = leaves.last().map_or(0, |last| last.offset + last.width);
    leaves.push(Leaf { suffix: suffix.into(), offset, width, signed });
}

/// A literal's width and value. Its fields are private, so they are read from its text.
pub(crate) fn literal_parts(literal: &VerilogLiteral) -> (usize, BigUint) {
    let text = format!("{literal:x}");
    let (width, digits) = text.split_once("'h").expect("rust-hdl prints WIDTH'hDIGITS");
    let value = BigUint::parse_bytes(digits.as_bytes(), 16).expect("rust-hdl's literals are not negative");
    (width.parse().expect("the width is a number"), value)
}

struct Collector {
    /// The scopes from the top down to the current one, each with its open namespaces.
    open: Vec<(Scope, Vec<String>)>,
}

impl Collector {
    fn current(&mut self) -> &mut (Scope, Vec<String>) {
        self.open.last_mut().expect("the root stays open")
    }
}

impl Probe for Collector {
    fn visit_start_scope(&mut self, name: &str, node: &dyn Block) {
        self.open.push((Scope { name: name.into(), body: node.hdl(), ..Scope::default() }, Vec::new()));
    }

    fn visit_start_namespace(&mut self, name: &str, _node: &dyn Block) {
        let (scope, namespaces) = self.current();
        if name == tag::STREAM {
            scope.streams.push(namespaces.join("$"));
        }
        namespaces.push(name.into());
        if let Some(type_name) = name.strip_prefix(tag::TYPE) {
            scope.type_name = Some(type_name.into());
        } else if let Some(variant) = name.strip_prefix(tag::VARIANT) {
            scope.variant = Some(variant.into());
        } else if let Some((value, name)) = name.strip_prefix(tag::CONSTANT).and_then(|c| c.split_once(' ')) {
            let value = value.parse().expect("a tag prints a number");
            scope.constants.insert(name.replace(' ', "").replace("::", "$"), value);
        }
    }

    fn visit_atom(&mut self, name: &str, signal: &dyn Atom) {
        let (scope, namespaces) = self.current();
        let path = namespaces.iter().map(|namespace| format!("{namespace}$")).collect::<String>() + name;
        let kind = signal.kind();
        let value =
            if kind == AtomKind::Constant { literal_parts(&signal.verilog()).1 } else { BigUint::ZERO };
        scope.signals.push(SignalInfo { path, kind, descriptor: signal.descriptor(), value });
    }

    fn visit_end_namespace(&mut self, _name: &str, _node: &dyn Block) {
        self.current().1.pop();
    }

    fn visit_end_scope(&mut self, _name: &str, _node: &dyn Block) {
        let (scope, _) = self.open.pop().expect("scopes are balanced");
        self.current().0.children.push(scope);
    }
}

/// What one Verilog port of a block holds in rust-hdl's simulator.
pub struct PortValue {
    pub name: String,
    pub is_input: bool,
    pub value: BigUint,
}

/// The present values of a block's own ports, under their Verilog names.
pub fn port_values(block: &dyn Block) -> Vec<PortValue> {
    struct Reader {
        depth: usize,
        collector: Collector,
    }
    impl Probe for Reader {
        fn visit_start_scope(&mut self, _name: &str, _node: &dyn Block) {
            self.depth += 1;
        }
        fn visit_start_namespace(&mut self, name: &str, _node: &dyn Block) {
            self.collector.current().1.push(name.into());
        }
        fn visit_atom(&mut self, name: &str, signal: &dyn Atom) {
            if self.depth == 1 && signal.kind().is_parameter() {
                self.collector.visit_atom(name, signal);
                let port = self.collector.current().0.signals.last_mut().expect("it was just added");
                port.value = literal_parts(&signal.verilog()).1;
            }
        }
        fn visit_end_namespace(&mut self, name: &str, node: &dyn Block) {
            self.collector.visit_end_namespace(name, node);
        }
        fn visit_end_scope(&mut self, _name: &str, _node: &dyn Block) {
            self.depth -= 1;
        }
    }
    let top = Scope { body: block.hdl(), ..Scope::default() };
    let mut reader = Reader { depth: 0, collector: Collector { open: vec![(top, Vec::new())] } };
    block.accept("top", &mut reader);
    let top = &reader.collector.open[0].0;
    let parts = top.ports().flat_map(|port| top.port_parts(port).into_iter().map(move |part| (port, part)));
    parts
        .map(|(port, part)| PortValue {
            name: crate::names::verilog(&format!("{}{}", port.path, part.suffix)),
            is_input: port.kind == AtomKind::InputParameter,
            value: port.value_of(&part),
        })
        .collect()
}
