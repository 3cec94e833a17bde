//! Runs the statements of one `update` symbolically, giving each net its value as a graph node.

mod expression;

use std::collections::HashMap;
use std::ops::Range;

use rust_hdl_core::ast::{
    VerilogBlockOrConditional, VerilogExpression, VerilogLink, VerilogMatch, VerilogStatement,
};
use rust_hdl_core::prelude::{AtomKind, TypeDescriptor, TypeKind};

use self::expression::Value;
use crate::graph::{Binary, Graph, NodeId, Op};
use crate::scope::{Scope, SignalInfo};
use crate::{Refusable, names};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Local,
    Output,
    ChildInput,
    Input,
    ChildOutput,
    Constant,
}

impl Role {
    pub fn is_assigned(self) -> bool {
        self <= Role::ChildInput
    }
}

/// One wire of the module: a signal, or one field of a struct signal.
pub(crate) struct Net {
    pub path: String,
    pub width: usize,
    pub signed: bool,
    pub role: Role,
    pub is_field: bool,
}

pub(crate) struct Netlist<'a> {
    pub scope: &'a Scope,
    pub graph: Graph,
    pub nets: Vec<Net>,
    /// What each net holds at this point of `update`, and in the end its settled value.
    pub values: Vec<NodeId>,
    /// The nets of each signal, struct field and nested struct, by path.
    pub places: HashMap<String, Range<usize>>,
    /// The net that a node was first assigned to, which names it if it needs a wire.
    pub first_holder: HashMap<NodeId, usize>,
    /// Each state's code and width, by `Type$State`.
    pub states: HashMap<String, (usize, usize)>,
    shared_constants: &'a HashMap<String, u64>,
    loops: Vec<(String, u64)>,
}

impl<'a> Netlist<'a> {
    pub fn elaborate(
        scope: &'a Scope,
        body: &[VerilogStatement],
        shared_constants: &'a HashMap<String, u64>,
    ) -> Refusable<Self> {
        let mut netlist = Self {
            scope,
            graph: Graph::default(),
            nets: Vec::new(),
            values: Vec::new(),
            places: HashMap::new(),
            first_holder: HashMap::new(),
            states: HashMap::new(),
            shared_constants,
            loops: Vec::new(),
        };
        for signal in &scope.signals {
            let role = match signal.kind {
                AtomKind::InputParameter => Role::Input,
                AtomKind::OutputParameter => Role::Output,
                AtomKind::LocalSignal => Role::Local,
                AtomKind::Constant => Role::Constant,
                _ => {
                    return Err(format!(
                        "`{}` is a tristate signal, which only vendor blocks have",
                        signal.path
                    ));
                }
            };
            netlist.declare(&signal.path, signal, role)?;
        }
        for child in &scope.children {
            for port in child.ports() {
                let role =
                    if port.kind == AtomKind::InputParameter { Role::ChildInput } else { Role::ChildOutput };
                netlist.declare(&format!("{}${}", child.name, port.path), port, role)?;
            }
        }
        netlist.run(body)?;
        netlist.check_complete()?;
        Ok(netlist)
    }

    fn declare(&mut self, path: &str, signal: &SignalInfo, role: Role) -> Refusable<()> {
        self.learn_states(&signal.descriptor)?;
        for leaf in signal.leaves() {
            let (index, full) = (self.nets.len(), format!("{path}{}", leaf.suffix));
            let field_ends = full.match_indices('$').map(|(at, _)| at).filter(|&at| at >= path.len());
            for end in field_ends.chain([full.len()]) {
                self.places.entry(full[..end].into()).or_insert(index..index).end = index + 1;
            }
            let op = match role {
                Role::Constant => Op::Const(signal.value_of(&leaf), Some(full.clone())),
                Role::Input | Role::ChildOutput => Op::Net(index),
                _ => Op::Unset,
            };
            self.values.push(self.graph.add(op, leaf.width));
            let is_field = !leaf.suffix.is_empty();
            self.nets.push(Net { path: full, width: leaf.width, signed: leaf.signed, role, is_field });
        }
        Ok(())
    }

    fn learn_states(&mut self, descriptor: &TypeDescriptor) -> Refusable<()> {
        match &descriptor.kind {
            TypeKind::Enum(states) => states.iter().enumerate().try_for_each(|(code, name)| {
                let state = (code, rust_hdl_core::bits::clog2(states.len()));
                match *self.states.entry(name.replace("::", "$")).or_insert(state) == state {
                    true => Ok(()),
                    false => Err(format!("two types have a state `{name}`; rename one")),
                }
            }),
            TypeKind::Composite(fields) => fields.iter().try_for_each(|field| self.learn_states(&field.kind)),
            _ => Ok(()),
        }
    }

    pub fn loop_variable(&self, name: &str) -> Option<u64> {
        self.loops.iter().rev().find(|(variable, _)| variable == name).map(|&(_, value)| value)
    }

    pub fn constant(&self, name: &str) -> Option<u64> {
        self.scope.constants.get(name).or(self.shared_constants.get(name)).copied()
    }

    pub fn resolve(&self, text: &str) -> Refusable<String> {
        names::resolve(text, &|name| self.loop_variable(name).or(self.constant(name)))
    }

    fn place(&self, text: &str) -> Refusable<Range<usize>> {
        let path = self.resolve(text)?;
        self.places
            .get(&path)
            .cloned()
            .ok_or_else(|| format!("there is no signal `{}`", path.replace('$', ".")))
    }

    /// What `.val()` gives here. Rust's simulator repeats `update` until nothing changes, so a child's input,
    /// or a signal that is assigned further down, reads as its settled value.
    pub fn read(&mut self, place: Range<usize>) -> Value {
        let signed = place.len() == 1 && self.nets[place.start].signed;
        let parts: Vec<NodeId> = place
            .map(|index| {
                let (net, value) = (&self.nets[index], self.values[index]);
                let settled = net.role == Role::ChildInput || self.graph.nodes[value].op == Op::Unset;
                if settled { self.graph.add(Op::Net(index), net.width) } else { value }
            })
            .collect();
        Value::Sized { node: self.graph.concat(&parts), signed }
    }

    /// Assigns whole nets: all of `place`, or the field of it at `field`.
    fn assign(&mut self, place: Range<usize>, field: Option<Range<usize>>, value: Value) -> Refusable<()> {
        let name = self.nets[place.start].path.replace('$', ".");
        let field = field.unwrap_or(0..place.clone().map(|index| self.nets[index].width).sum());
        let node =
            self.sized(value, field.len()).map_err(|reason| format!("assigning `{name}`: {reason}"))?;
        let mut offset = 0;
        for index in place {
            let width = self.nets[index].width;
            if !self.nets[index].role.is_assigned() {
                return Err(format!("`{name}` is driven from elsewhere and cannot be assigned"));
            }
            if field.contains(&offset) {
                let part = self.graph.slice(node, offset - field.start, width);
                self.hold(index, part);
            }
            offset += width;
        }
        Ok(())
    }

    fn hold(&mut self, index: usize, node: NodeId) {
        self.values[index] = node;
        self.first_holder.entry(node).or_insert(index);
    }

    fn run(&mut self, block: &[VerilogStatement]) -> Refusable<()> {
        block.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &VerilogStatement) -> Refusable<()> {
        use VerilogExpression::{Literal, Signal};
        match statement {
            VerilogStatement::Assignment(Signal(target), value) => {
                let value = self.evaluate(value)?;
                self.assign(self.place(target)?, None, value)
            }
            VerilogStatement::SliceAssignment {
                base: Signal(target),
                width,
                offset: Literal(at),
                replacement,
            } => {
                let value = self.evaluate(replacement)?;
                self.assign(self.place(target)?, Some(at.as_usize()..at.as_usize() + width), value)
            }
            VerilogStatement::Assignment(..) | VerilogStatement::SliceAssignment { .. } => {
                Err("only a signal or a struct field can be assigned".into())
            }
            VerilogStatement::If(conditional) => {
                let test = self.evaluate(&conditional.test)?;
                let test = self.sized(test, 1)?;
                self.branch(test, &conditional.then, &|netlist| match &conditional.otherwise {
                    VerilogBlockOrConditional::Block(block) => netlist.run(block),
                    VerilogBlockOrConditional::Conditional(statement) => netlist.statement(statement),
                    VerilogBlockOrConditional::None => Ok(()),
                })
            }
            VerilogStatement::Match(cases) => self.arms(cases, 0),
            VerilogStatement::Loop(repeat) => {
                (repeat.from.as_usize()..repeat.to.as_usize()).try_for_each(|value| {
                    self.loops.push((repeat.index.clone(), value as u64));
                    self.run(&repeat.block)?;
                    self.loops.pop();
                    Ok(())
                })
            }
            VerilogStatement::Link(links) => links.iter().try_for_each(|link| self.link(link)),
            VerilogStatement::Macro(block) => self.run(block),
            VerilogStatement::Comment(_) => Ok(()),
        }
    }

    fn link(&mut self, link: &VerilogLink) -> Refusable<()> {
        let (field, from, to) = match link {
            VerilogLink::Forward(ends) => (&ends.my_name, &ends.owner_name, &ends.other_name),
            VerilogLink::Backward(ends) => (&ends.my_name, &ends.other_name, &ends.owner_name),
            VerilogLink::Bidirectional(_) => return Err("tristate signals cannot be joined".into()),
        };
        let value = self.read(self.place(&format!("{from}{field}"))?);
        self.assign(self.place(&format!("{to}{field}"))?, None, value)
    }

    /// The arms from `first` on. Rust has checked that they are exhaustive, so the last needs no test.
    fn arms(&mut self, cases: &VerilogMatch, first: usize) -> Refusable<()> {
        let arm = &cases.cases[first];
        if first + 1 == cases.cases.len() || arm.condition == "default" {
            return self.run(&arm.block);
        }
        let pattern = match arm.condition.as_str() {
            truth @ ("true" | "false") => Value::number(u64::from(truth == "true")),
            text => {
                names::number(text).map_or_else(|| self.name(text), |number| Ok(Value::number(number)))?
            }
        };
        let subject = self.index(&cases.test)?;
        let test = self.operate(Binary::Eq, subject, pattern)?;
        let test = self.sized(test, 1)?;
        self.branch(test, &arm.block, &|netlist| netlist.arms(cases, first + 1))
    }

    /// A branch that a constant test rules out is not run, so it may name signals that do not exist.
    fn branch(
        &mut self,
        test: NodeId,
        then: &[VerilogStatement],
        otherwise: &dyn Fn(&mut Self) -> Refusable<()>,
    ) -> Refusable<()> {
        if let Some(value) = self.graph.value(test) {
            return if value.bit(0) { self.run(then) } else { otherwise(self) };
        }
        let before = self.values.clone();
        self.run(then)?;
        let taken = std::mem::replace(&mut self.values, before);
        otherwise(self)?;
        for (index, taken) in taken.into_iter().enumerate() {
            if taken != self.values[index] {
                let merged = self.graph.mux(test, taken, self.values[index]);
                self.hold(index, merged);
            }
        }
        Ok(())
    }

    /// Refuses latches, undriven nets and loops that pass through no child.
    fn check_complete(&self) -> Refusable<()> {
        let mut visits = vec![Visit::New; self.graph.nodes.len()];
        for (net, &value) in self.nets.iter().zip(&self.values).filter(|(net, _)| net.role.is_assigned()) {
            let (name, node) = (net.path.replace('$', "."), &self.graph.nodes[value]);
            if node.op == Op::Unset {
                return Err(format!("`{name}` is never assigned"));
            }
            if node.partly_unset {
                return Err(format!("`{name}` is not assigned on every path, which would make a latch"));
            }
            if self.reaches_loop(value, &mut visits) {
                return Err(format!("`{name}` depends on a combinational loop"));
            }
        }
        Ok(())
    }

    fn reaches_loop(&self, id: NodeId, visits: &mut [Visit]) -> bool {
        if visits[id] != Visit::New {
            return visits[id] == Visit::Open;
        }
        visits[id] = Visit::Open;
        let found = match &self.graph.nodes[id].op {
            &Op::Net(index) => {
                self.nets[index].role.is_assigned() && self.reaches_loop(self.values[index], visits)
            }
            op => op.operands().into_iter().any(|operand| self.reaches_loop(operand, visits)),
        };
        visits[id] = Visit::Done;
        found
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}
