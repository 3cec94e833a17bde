//! A module's logic as a graph of operations with exact widths. Equal operations share one node, and each
//! constructor folds what it can.

use std::collections::HashMap;

use num_bigint::BigUint;

pub(crate) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduce {
    All,
    Any,
    Parity,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// The value of a signal that nothing has assigned yet.
    Unset,
    /// The settled value of the net with this number.
    Net(usize),
    Const(BigUint, Option<String>),
    /// Lowest part first.
    Concat(Vec<NodeId>),
    Slice(NodeId, usize),
    /// A slice at a variable offset that cannot leave the vector.
    Select(NodeId, NodeId),
    Not(NodeId),
    Reduce(Reduce, NodeId),
    Binary(Binary, NodeId, NodeId),
    Mux(NodeId, NodeId, NodeId),
}

impl Op {
    pub fn operands(&self) -> Vec<NodeId> {
        match *self {
            Op::Unset | Op::Net(_) | Op::Const(..) => Vec::new(),
            Op::Concat(ref parts) => parts.clone(),
            Op::Slice(a, _) | Op::Not(a) | Op::Reduce(_, a) => vec![a],
            Op::Select(a, b) | Op::Binary(_, a, b) => vec![a, b],
            Op::Mux(a, b, c) => vec![a, b, c],
        }
    }
}

pub(crate) struct Node {
    pub op: Op,
    pub width: usize,
    /// Whether some path through it reaches [`Op::Unset`].
    pub partly_unset: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// For a slice that was first taken of another slice: that one, and the offset in it.
    pub cut_from: HashMap<NodeId, (NodeId, usize)>,
    known: HashMap<(Op, usize), NodeId>,
}

pub(crate) fn ones(width: usize) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

impl Graph {
    pub fn add(&mut self, op: Op, width: usize) -> NodeId {
        let nodes = &mut self.nodes;
        *self.known.entry((op.clone(), width)).or_insert_with(|| {
            let partly_unset = op == Op::Unset || op.operands().iter().any(|&id| nodes[id].partly_unset);
            nodes.push(Node { op, width, partly_unset });
            nodes.len() - 1
        })
    }

    pub fn width(&self, id: NodeId) -> usize {
        self.nodes[id].width
    }

    pub fn value(&self, id: NodeId) -> Option<&BigUint> {
        match &self.nodes[id].op {
            Op::Const(value, _) => Some(value),
            _ => None,
        }
    }

    fn is_zero(&self, id: NodeId) -> bool {
        self.value(id) == Some(&BigUint::ZERO)
    }

    fn is_ones(&self, id: NodeId) -> bool {
        self.value(id) == Some(&ones(self.width(id)))
    }

    pub fn constant(&mut self, value: impl Into<BigUint>, width: usize) -> NodeId {
        self.add(Op::Const(value.into() & ones(width), None), width)
    }

    /// A bound on a node's value.
    pub fn largest(&self, id: NodeId) -> BigUint {
        match &self.nodes[id].op {
            Op::Const(value, _) => value.clone(),
            Op::Concat(parts) => parts
                .iter()
                .rev()
                .fold(BigUint::ZERO, |high, &part| high << self.width(part) | self.largest(part)),
            _ => ones(self.width(id)),
        }
    }

    fn parts(&self, id: NodeId) -> Vec<NodeId> {
        match &self.nodes[id].op {
            Op::Concat(parts) => parts.clone(),
            _ => vec![id],
        }
    }

    pub fn concat(&mut self, parts: &[NodeId]) -> NodeId {
        let flat: Vec<NodeId> = parts.iter().flat_map(|&part| self.parts(part)).collect();
        let mut merged: Vec<NodeId> = Vec::new();
        for part in flat {
            match merged.last().and_then(|&low| self.join(low, part)) {
                Some(joined) => *merged.last_mut().expect("it has a last part") = joined,
                None => merged.push(part),
            }
        }
        match merged[..] {
            [only] => only,
            _ => self.add(Op::Concat(merged), parts.iter().map(|&part| self.width(part)).sum()),
        }
    }

    /// One node for two neighbours in a concatenation, if they are plain numbers or adjoining slices.
    fn join(&mut self, low: NodeId, high: NodeId) -> Option<NodeId> {
        let (low_width, width) = (self.width(low), self.width(low) + self.width(high));
        match (self.nodes[low].op.clone(), self.nodes[high].op.clone()) {
            (Op::Const(low, None), Op::Const(high, None)) => {
                Some(self.constant(high << low_width | low, width))
            }
            (Op::Slice(a, from), Op::Slice(b, next)) if a == b && from + low_width == next => {
                Some(self.slice(a, from, width))
            }
            _ => None,
        }
    }

    /// Bits past the top of the operand are zero.
    pub fn slice(&mut self, id: NodeId, offset: usize, width: usize) -> NodeId {
        let available = self.width(id).saturating_sub(offset);
        if available == 0 {
            return self.constant(0u8, width);
        }
        if available < width {
            let parts = [self.slice(id, offset, available), self.constant(0u8, width - available)];
            return self.concat(&parts);
        }
        match self.nodes[id].op.clone() {
            _ if width == self.width(id) => id,
            Op::Const(value, _) => self.constant(value >> offset, width),
            Op::Slice(whole, from) => {
                let fresh = self.nodes.len();
                let part = self.slice(whole, from + offset, width);
                if part == fresh {
                    self.cut_from.insert(part, (id, offset));
                }
                part
            }
            Op::Concat(parts) => {
                let (mut pieces, mut start) = (Vec::new(), 0);
                for part in parts {
                    let end = start + self.width(part);
                    let (from, to) = (start.max(offset), end.min(offset + width));
                    if from < to {
                        pieces.push(self.slice(part, from - start, to - from));
                    }
                    start = end;
                }
                self.concat(&pieces)
            }
            _ => self.add(Op::Slice(id, offset), width),
        }
    }

    /// `whole` with `part` in place of its bits from `offset`.
    pub fn splice(&mut self, whole: NodeId, offset: usize, part: NodeId) -> NodeId {
        let end = offset + self.width(part);
        let above = self.width(whole) - end;
        let low = (offset > 0).then(|| self.slice(whole, 0, offset));
        let high = (above > 0).then(|| self.slice(whole, end, above));
        self.concat(&[low, Some(part), high].into_iter().flatten().collect::<Vec<_>>())
    }

    pub fn not(&mut self, id: NodeId) -> NodeId {
        let width = self.width(id);
        match self.nodes[id].op.clone() {
            Op::Const(value, _) => self.constant(value ^ ones(width), width),
            Op::Not(inner) => inner,
            _ => self.add(Op::Not(id), width),
        }
    }

    pub fn reduce(&mut self, how: Reduce, id: NodeId) -> NodeId {
        match (self.value(id), how) {
            _ if self.width(id) == 1 => id,
            (None, _) => self.add(Op::Reduce(how, id), 1),
            (Some(_), Reduce::All) => self.constant(self.is_ones(id), 1),
            (Some(_), Reduce::Any) => self.constant(!self.is_zero(id), 1),
            (Some(value), Reduce::Parity) => self.constant(value.count_ones(), 1),
        }
    }

    /// The operands have one width, except for a shift's amount.
    pub fn binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        use Binary::*;
        let compares = matches!(op, Eq | Ne | Lt | Le | Gt | Ge);
        let width = if compares { 1 } else { self.width(a) };
        if let (Shl | Shr, Some(amount)) = (op, self.value(b)) {
            let amount = usize::try_from(amount).map_or(width, |amount| amount.min(width));
            return self.shift(op, a, amount);
        }
        if let (Some(x), Some(y)) = (self.value(a), self.value(b)) {
            let value = match op {
                Add => x + y,
                Sub => x + ones(width) + 1u8 - y,
                Mul => x * y,
                And => x & y,
                Or => x | y,
                Xor => x ^ y,
                Eq | Ne => ((x == y) == (op == Eq)).into(),
                Lt | Ge => ((x < y) == (op == Lt)).into(),
                Gt | Le => ((x > y) == (op == Gt)).into(),
                Shl | Shr => unreachable!("constant shifts are handled above"),
            };
            return self.constant(value, width);
        }
        let never_less = |low, high| self.value(low).is_some_and(|value| *value >= self.largest(high));
        match op {
            Add | Sub | Or | Xor if self.is_zero(b) => a,
            Add | Or | Xor if self.is_zero(a) => b,
            And if self.is_zero(a) || self.is_ones(b) || a == b => a,
            And if self.is_zero(b) || self.is_ones(a) => b,
            Or if self.is_ones(a) || a == b => a,
            Or if self.is_ones(b) => b,
            // Lint tools warn of a comparison whose result is fixed.
            Lt | Ge if self.is_zero(b) || never_less(a, b) => self.constant(op == Ge, 1),
            Gt | Le if self.is_zero(a) || never_less(b, a) => self.constant(op == Le, 1),
            _ => self.add(Op::Binary(op, a, b), width),
        }
    }

    fn shift(&mut self, direction: Binary, id: NodeId, amount: usize) -> NodeId {
        let width = self.width(id);
        if direction == Binary::Shr || amount == 0 || amount == width {
            return self.slice(id, amount, width);
        }
        let parts = [self.constant(0u8, amount), self.slice(id, 0, width - amount)];
        self.concat(&parts)
    }

    pub fn mux(&mut self, test: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        if then == otherwise || self.is_ones(test) {
            return then;
        }
        if self.is_zero(test) {
            return otherwise;
        }
        if let Op::Mux(inner, value, rest) = self.nodes[then].op
            && rest == otherwise
        {
            let both = self.binary(Binary::And, test, inner);
            return self.mux(both, value, otherwise);
        }
        let settled = !self.nodes[then].partly_unset && !self.nodes[otherwise].partly_unset;
        if self.width(then) == 1 && settled {
            let inverse = self.not(test);
            match (self.value(then).is_some(), self.value(otherwise).is_some()) {
                (true, _) if self.is_ones(then) => return self.binary(Binary::Or, test, otherwise),
                (true, _) => return self.binary(Binary::And, inverse, otherwise),
                (_, true) if self.is_zero(otherwise) => return self.binary(Binary::And, test, then),
                _ => {}
            }
        }
        self.mux_by_parts(test, then, otherwise)
            .unwrap_or_else(|| self.add(Op::Mux(test, then, otherwise), self.width(then)))
    }

    /// Muxes only the parts that differ, where `then` is `otherwise` with some bits replaced.
    fn mux_by_parts(&mut self, test: NodeId, then: NodeId, otherwise: NodeId) -> Option<NodeId> {
        let Op::Concat(parts) = self.nodes[then].op.clone() else { return None };
        let (mut pairs, mut offset) = (Vec::new(), 0);
        for part in parts {
            pairs.push((part, self.slice(otherwise, offset, self.width(part))));
            offset += self.width(part);
        }
        pairs.iter().any(|(new, old)| new == old).then(|| {
            let parts: Vec<NodeId> = pairs.iter().map(|&(new, old)| self.mux(test, new, old)).collect();
            self.concat(&parts)
        })
    }
}
