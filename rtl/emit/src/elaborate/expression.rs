//! Gives each expression of an `update` the width and meaning that it has in Rust.

use num_bigint::BigUint;
use rust_hdl_core::ast::{VerilogExpression as Expression, VerilogOp, VerilogOpUnary};
use rust_hdl_core::bits::{LITERAL_BITS, clog2};

use super::Netlist;
use crate::Refusable;
use crate::graph::{Binary, NodeId, Op, Reduce};
use crate::scope::literal_parts;

#[derive(Clone)]
pub(crate) enum Value {
    Sized {
        node: NodeId,
        signed: bool,
    },
    /// A Rust integer, which takes the width of what it meets.
    Number {
        value: u64,
        name: Option<String>,
    },
}

impl Value {
    pub fn number(value: u64) -> Self {
        Self::Number { value, name: None }
    }

    fn unsigned(node: NodeId) -> Self {
        Self::Sized { node, signed: false }
    }
}

impl Netlist<'_> {
    pub fn sized(&mut self, value: Value, width: usize) -> Refusable<NodeId> {
        match value {
            Value::Sized { node, .. } if self.graph.width(node) == width => Ok(node),
            Value::Sized { node, .. } => {
                Err(format!("a value of {} bits stands where {width} are needed", self.graph.width(node)))
            }
            Value::Number { value, name } if BigUint::from(value).bits() <= width as u64 => {
                Ok(self.graph.add(Op::Const(value.into(), name), width))
            }
            Value::Number { value, .. } => Err(format!("{value} does not fit in {width} bits")),
        }
    }

    /// A value as a node of its own width.
    fn node(&mut self, value: Value) -> Refusable<NodeId> {
        match value {
            Value::Sized { node, .. } => Ok(node),
            number => self.sized(number, LITERAL_BITS),
        }
    }

    fn operand(&mut self, expression: &Expression) -> Refusable<NodeId> {
        let value = self.evaluate(expression)?;
        self.node(value)
    }

    /// A signal, loop variable, state or constant.
    pub fn name(&mut self, text: &str) -> Refusable<Value> {
        if text.split('$').skip(1).any(|part| part.trim_end_matches(')') == "next") {
            return Err(format!("`{}` reads `next`; read signals with `.val()`", text.replace('$', ".")));
        }
        let path = self.resolve(text)?;
        if let Some(value) = self.loop_variable(&path) {
            if self.places.contains_key(&path) {
                return Err(format!("`{path}` is both a loop variable and a signal"));
            }
            return Ok(Value::number(value));
        }
        if let Some(place) = self.places.get(&path) {
            return Ok(self.read(place.clone()));
        }
        if let Some(&(code, width)) = self.states.get(&path) {
            return Ok(Value::unsigned(self.graph.add(Op::Const(code.into(), Some(path)), width)));
        }
        match self.constant(&path) {
            Some(value) => Ok(Value::Number { value, name: Some(path) }),
            None => Err(format!(
                "`{}` is not a signal, a state or a known constant; list a constant with `Tag::with(named![..])`",
                path.replace('$', ".")
            )),
        }
    }

    pub fn evaluate(&mut self, expression: &Expression) -> Refusable<Value> {
        Ok(match expression {
            Expression::Signal(text) => self.name(text)?,
            Expression::Literal(literal) => match literal_parts(literal) {
                (1, truth) => Value::unsigned(self.graph.constant(truth, 1)),
                (_, value) => Value::number(value.try_into().map_err(|_| "a literal is wider than 64 bits")?),
            },
            Expression::Paren(inner) => self.evaluate(inner)?,
            Expression::Cast(inner, width) => Value::unsigned(match self.evaluate(inner)? {
                Value::Sized { node, .. } => self.graph.slice(node, 0, *width),
                number => self.sized(number, *width)?,
            }),
            Expression::Signed(inner) => match self.evaluate(inner)? {
                Value::Sized { node, signed: false } => Value::Sized { node, signed: true },
                Value::Sized { .. } => {
                    return Err(
                        "`signed_bit_cast` loses its width in rust-hdl; extend the sign by hand".into()
                    );
                }
                number => number,
            },
            Expression::Unsigned(inner) => Value::unsigned(self.operand(inner)?),
            Expression::Unary(op, inner) => self.unary(op, inner)?,
            Expression::Binary(left, op, right) => {
                let left = self.evaluate(left)?;
                if let Value::Sized { node, .. } = left
                    && let Some(known) = self.graph.value(node).map(|value| value.bit(0))
                    && matches!((op, known), (VerilogOp::LogicalAnd, false) | (VerilogOp::LogicalOr, true))
                {
                    return Ok(left);
                }
                let right = self.evaluate(right)?;
                self.operate(binary(op), left, right)?
            }
            Expression::Index(vector, offset) => {
                let vector = self.operand(vector)?;
                Value::unsigned(self.select(vector, offset, 1)?)
            }
            Expression::Slice(vector, width, offset) => {
                let vector = self.evaluate(vector)?;
                let signed = matches!(vector, Value::Sized { signed: true, .. });
                let vector = self.node(vector)?;
                Value::Sized { node: self.select(vector, offset, *width)?, signed }
            }
            Expression::IndexReplace(vector, offset, bit) => self.replace_bit(vector, offset, bit)?,
        })
    }

    fn unary(&mut self, op: &VerilogOpUnary, inner: &Expression) -> Refusable<Value> {
        let (node, signed) = match (self.evaluate(inner)?, op) {
            (Value::Sized { node, signed }, _) => (node, signed),
            (Value::Number { value, .. }, VerilogOpUnary::Not) => return Ok(Value::number(!value)),
            _ => return Err("a bare number has no width to negate or reduce; use `bits::<N>(..)`".into()),
        };
        Ok(match op {
            VerilogOpUnary::Not => Value::Sized { node: self.graph.not(node), signed },
            VerilogOpUnary::Neg => {
                self.operate(Binary::Sub, Value::number(0), Value::Sized { node, signed })?
            }
            VerilogOpUnary::All => Value::unsigned(self.graph.reduce(Reduce::All, node)),
            VerilogOpUnary::Any => Value::unsigned(self.graph.reduce(Reduce::Any, node)),
            VerilogOpUnary::Xor => Value::unsigned(self.graph.reduce(Reduce::Parity, node)),
        })
    }

    pub fn operate(&mut self, op: Binary, left: Value, right: Value) -> Refusable<Value> {
        use Binary::*;
        let signed = [&left, &right].iter().any(|value| matches!(value, Value::Sized { signed: true, .. }));
        let [left_width, right_width] = [&left, &right].map(|value| match *value {
            Value::Sized { node, .. } => Some(self.graph.width(node)),
            Value::Number { .. } => None,
        });
        let numbers = left_width.is_none() && right_width.is_none();
        let (mut a, mut b) = match op {
            Mul | Shl | Shr if signed => return Err("signed values cannot be multiplied or shifted".into()),
            Mul if !numbers => return self.multiply(left, right),
            Shl | Shr => (self.node(left)?, self.node(right)?),
            Add | Sub if right_width == Some(1) && left_width.is_some() => {
                let (a, carry) = (self.node(left)?, self.node(right)?);
                (a, self.graph.slice(carry, 0, self.graph.width(a)))
            }
            _ => {
                let width = left_width.or(right_width).unwrap_or(LITERAL_BITS);
                (self.sized(left, width)?, self.sized(right, width)?)
            }
        };
        let orders = matches!(op, Lt | Le | Gt | Ge);
        if signed && orders {
            // Inverting both sign bits turns signed order into unsigned order.
            let width = self.graph.width(a);
            let sign = self.graph.constant(BigUint::from(1u8) << (width - 1), width);
            (a, b) = (self.graph.binary(Xor, a, sign), self.graph.binary(Xor, b, sign));
        }
        let node = self.graph.binary(op, a, b);
        let compares = orders || matches!(op, Eq | Ne);
        Ok(match self.graph.value(node).and_then(|value| u64::try_from(value).ok()) {
            Some(value) if numbers && !compares => Value::number(value),
            _ => Value::Sized { node, signed: signed && !compares },
        })
    }

    /// No product wraps: it is either of 16 by 16 bits, or of `usize` values from `.index()`.
    fn multiply(&mut self, left: Value, right: Value) -> Refusable<Value> {
        let [a, b] = [left, right].map(|value| self.narrowest(value));
        let width = self.graph.width(a) + self.graph.width(b);
        for (scale, other) in [(a, b), (b, a)] {
            if let Some(power) = self.graph.value(scale).filter(|value| value.count_ones() == 1) {
                let amount = self.graph.constant(power.bits() - 1, LITERAL_BITS);
                let wide = self.graph.slice(other, 0, width);
                return Ok(Value::unsigned(self.graph.binary(Binary::Shl, wide, amount)));
            }
        }
        let [a, b] = [a, b].map(|node| self.graph.slice(node, 0, width));
        Ok(Value::unsigned(self.graph.binary(Binary::Mul, a, b)))
    }

    fn narrowest(&mut self, value: Value) -> NodeId {
        match value {
            Value::Sized { node, .. } => node,
            Value::Number { value, .. } => self.graph.constant(value, (value | 1).ilog2() as usize + 1),
        }
    }

    /// An expression of type `usize`. The syntax tree drops `.index()`, but an operator outside all
    /// parentheses must come after it, and so does not wrap at the signal's width.
    pub fn index(&mut self, expression: &Expression) -> Refusable<Value> {
        let Expression::Binary(left, op @ (VerilogOp::Add | VerilogOp::Sub), right) = expression else {
            return self.evaluate(expression);
        };
        let mut sides = [self.index(left)?, self.index(right)?];
        for side in &mut sides {
            if let Value::Sized { node, .. } = side {
                *node = self.graph.slice(*node, 0, u32::BITS as usize);
            }
        }
        let [left, right] = sides;
        self.operate(binary(op), left, right)
    }

    fn offset(&mut self, expression: &Expression) -> Refusable<(NodeId, Option<usize>)> {
        let value = self.index(expression)?;
        let node = self.narrowest(value);
        Ok((node, self.graph.value(node).and_then(|value| value.try_into().ok())))
    }

    fn select(&mut self, vector: NodeId, offset: &Expression, width: usize) -> Refusable<NodeId> {
        let vector_width = self.graph.width(vector);
        let (offset, known) = self.offset(offset)?;
        Ok(match known {
            Some(at) if at >= vector_width => {
                return Err(format!("bit {at} of {vector_width} does not exist"));
            }
            Some(at) => self.graph.slice(vector, at, width),
            None if self.graph.largest(offset) + width <= vector_width.into() => {
                let offset = self.graph.slice(offset, 0, clog2(vector_width));
                self.graph.add(Op::Select(vector, offset), width)
            }
            None => {
                let shifted = self.graph.binary(Binary::Shr, vector, offset);
                self.graph.slice(shifted, 0, width)
            }
        })
    }

    fn replace_bit(
        &mut self,
        vector: &Expression,
        offset: &Expression,
        bit: &Expression,
    ) -> Refusable<Value> {
        let (vector, bit) = (self.operand(vector)?, self.evaluate(bit)?);
        let bit = self.sized(bit, 1)?;
        let width = self.graph.width(vector);
        let (offset, known) = self.offset(offset)?;
        Ok(Value::unsigned(match known {
            Some(at) if at >= width => return Err(format!("bit {at} of {width} does not exist")),
            Some(at) => self.graph.splice(vector, at, bit),
            None => {
                let one = self.graph.constant(1u8, width);
                let mask = self.graph.binary(Binary::Shl, one, offset);
                let others = self.graph.not(mask);
                let set = self.graph.binary(Binary::Or, vector, mask);
                let cleared = self.graph.binary(Binary::And, vector, others);
                self.graph.mux(bit, set, cleared)
            }
        }))
    }
}

fn binary(op: &VerilogOp) -> Binary {
    match op {
        VerilogOp::Add => Binary::Add,
        VerilogOp::Sub => Binary::Sub,
        VerilogOp::Mul => Binary::Mul,
        VerilogOp::LogicalAnd | VerilogOp::BitAnd => Binary::And,
        VerilogOp::LogicalOr | VerilogOp::BitOr => Binary::Or,
        VerilogOp::BitXor => Binary::Xor,
        VerilogOp::Shl => Binary::Shl,
        VerilogOp::Shr => Binary::Shr,
        VerilogOp::Eq => Binary::Eq,
        VerilogOp::Ne => Binary::Ne,
        VerilogOp::Lt => Binary::Lt,
        VerilogOp::Le => Binary::Le,
        VerilogOp::Gt => Binary::Gt,
        VerilogOp::Ge => Binary::Ge,
    }
}
