//! Evaluates index expressions for the lanes of one warp. A value is kept until a binding that it uses changes.

use std::rc::Rc;

use warpmap_machine::{Addresses, LaneMask, Lanes, Shape, WARP};

use crate::ir::{BinaryOp, Binding, Expr, ExprId, Id, IndexType, Interval, Node, Program, SHARED_ALIGNMENT};

/// Where the arena starts in the simulator. It is not 0, so that a descriptor which leaves it out is seen to be wrong.
pub const SHARED_BASE: i64 = SHARED_ALIGNMENT;

/// A value for each lane, as a row of numbers and an offset to them all. Most expressions are another one moved by the
/// same amount in all lanes, and so share its row.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// A place in [`Indices::rows`].
    row: u32,
    offset: i64,
    /// From the least lane to the greatest.
    pub range: Interval,
    /// Lanes that have no value, because this or an operand overflowed.
    pub undefined: LaneMask,
}

impl Value {
    pub const fn uniform(value: i64) -> Self {
        Self { row: 0, offset: value, range: Interval::new(value, value), undefined: LaneMask::NONE }
    }

    /// The value that all lanes have, if they agree.
    #[inline]
    pub fn common(&self) -> Option<i64> {
        (self.range.min == self.range.max).then_some(self.range.min)
    }

    #[inline]
    fn moved(self, by: i64, limits: Interval) -> Option<Self> {
        let range = Interval::new(self.range.min.checked_add(by)?, self.range.max.checked_add(by)?);
        limits.covers(range).then_some(Self { offset: self.offset.wrapping_add(by), range, ..self })
    }
}

/// An expression as another one plus a constant, which is what most addresses are. Such a sum need not be kept.
pub struct Sum {
    /// The expression itself, if it is no such sum.
    base: ExprId,
    addend: i64,
    ty: IndexType,
    binding: Option<Id<Binding>>,
}

impl Sum {
    pub fn new(program: &Program, id: ExprId) -> Self {
        let Node { expr, ty, binding, .. } = program.exprs[id];
        let (base, addend) = match expr {
            Expr::Binary(BinaryOp::Add, base, addend) if let Expr::Constant(addend) = program.exprs[addend].expr => {
                (base, addend)
            }
            _ => (id, 0),
        };
        Self { base, addend, ty, binding }
    }
}

#[derive(Default)]
struct Row {
    lanes: Lanes<i64>,
    /// What it had when that was last asked.
    shape: Option<Rc<Shape>>,
    has_shape: bool,
}

#[derive(Clone, Copy)]
struct Kept {
    value: Value,
    /// Of a binding, its version. Of an expression, the version of its last binding for which the value holds, or 0.
    version: u64,
    /// The row that it may fill, or 0 while it has needed none.
    own_row: u32,
}

impl Kept {
    fn store(&mut self, rows: &mut Vec<Row>, lanes: &Lanes<i64>) -> Value {
        if lanes.iter().fold(0, |differences, lane| differences | lane ^ lanes[0]) == 0 {
            return Value::uniform(lanes[0]);
        }
        let (min, max) = lanes.iter().fold((i64::MAX, i64::MIN), |(min, max), &lane| (min.min(lane), max.max(lane)));
        if self.own_row == 0 {
            self.own_row = rows.len() as u32;
            rows.push(Row::default());
        }
        let row = &mut rows[self.own_row as usize];
        (row.lanes, row.has_shape) = (*lanes, false);
        Value { row: self.own_row, offset: 0, range: Interval::new(min, max), undefined: LaneMask::NONE }
    }
}

pub struct Indices<'a> {
    program: &'a Program,
    /// One for each expression.
    sums: &'a [Sum],
    parameters: &'a [i64],
    block: i64,
    warp: i64,
    exprs: Vec<Kept>,
    bindings: Vec<Kept>,
    /// The first is all zeros. One changes only when its owner does, which makes all that share it stale.
    rows: Vec<Row>,
    pub variables: Vec<Lanes<i64>>,
}

impl<'a> Indices<'a> {
    pub fn new(program: &'a Program, sums: &'a [Sum], parameters: &'a [i64], block: i64, warp: usize) -> Self {
        let kept = |version| Kept { value: Value::uniform(0), version, own_row: 0 };
        let exprs = vec![kept(0); program.exprs.items().len()];
        let bindings = vec![kept(1); program.bindings.items().len()];
        let variables = vec![[0; WARP]; program.variables.items().len()];
        Self {
            program,
            sums,
            parameters,
            block,
            warp: warp as i64,
            exprs,
            bindings,
            rows: vec![Row::default()],
            variables,
        }
    }

    pub fn bind(&mut self, binding: Id<Binding>, lanes: Lanes<i64>) {
        let kept = &mut self.bindings[binding.index()];
        kept.value = kept.store(&mut self.rows, &lanes);
        kept.version += 1;
    }

    /// Adds to a counter in all lanes, unless some would need more than 32 bits.
    pub fn advance(&mut self, counter: Id<Binding>, step: i64) -> bool {
        let kept = &mut self.bindings[counter.index()];
        let Some(value) = kept.value.moved(step, IndexType::I32.range()) else { return false };
        kept.value = value;
        kept.version += 1;
        true
    }

    pub fn bound(&self, binding: Id<Binding>) -> Value {
        self.bindings[binding.index()].value
    }

    #[inline]
    pub fn lanes(&self, value: Value) -> Lanes<i64> {
        let row = &self.rows[value.row as usize].lanes;
        std::array::from_fn(|lane| row[lane].wrapping_add(value.offset))
    }

    #[inline]
    pub fn at(&self, value: Value, lane: usize) -> i64 {
        self.rows[value.row as usize].lanes[lane].wrapping_add(value.offset)
    }

    /// Takes from `lanes` the first one and all that have the same `values`, and gives them with those values.
    #[inline(always)]
    pub fn take_alike<const N: usize>(&self, lanes: &mut LaneMask, values: [Value; N]) -> Option<(LaneMask, [i64; N])> {
        let mut alike = Some(*lanes).filter(|lanes| !lanes.is_empty())?;
        let first = alike.first();
        for value in values.into_iter().filter(|value| lanes.size() > 1 && value.common().is_none()) {
            let row = &self.rows[value.row as usize].lanes;
            alike &= LaneMask::select(row, |other| other == row[first]);
        }
        *lanes &= !alike;
        Some((alike, values.map(|value| self.at(value, first))))
    }

    #[inline]
    pub fn addresses(&mut self, value: Value) -> Addresses {
        let row = &mut self.rows[value.row as usize];
        let shape = match &row.shape {
            Some(shape) if row.has_shape => shape,
            _ => {
                let shape = Shape::of(&row.lanes, row.shape.take());
                row.has_shape = true;
                &*row.shape.insert(shape)
            }
        };
        Addresses { first: row.lanes[0].wrapping_add(value.offset), shape: shape.clone() }
    }

    #[inline(always)]
    pub fn value(&mut self, id: ExprId) -> Value {
        let Sum { base, addend, ty, binding } = self.sums[id.index()];
        let version = binding.map_or(1, |binding| self.bindings[binding.index()].version);
        if self.exprs[base.index()].version != version {
            self.refresh(base, version);
        }
        let value = self.exprs[base.index()].value;
        if base == id {
            value
        } else {
            value.moved(addend, ty.range()).unwrap_or_else(|| self.overflowing(id, version))
        }
    }

    /// A sum that some lanes' type does not hold is kept like any other expression.
    #[cold]
    fn overflowing(&mut self, id: ExprId, version: u64) -> Value {
        if self.exprs[id.index()].version != version {
            self.refresh(id, version);
        }
        self.exprs[id.index()].value
    }

    #[inline(never)]
    fn refresh(&mut self, id: ExprId, version: u64) {
        let value = self.compute(id);
        let kept = &mut self.exprs[id.index()];
        (kept.value, kept.version) = (value, version);
    }

    #[inline(always)]
    fn compute(&mut self, id: ExprId) -> Value {
        let node = &self.program.exprs[id];
        match node.expr {
            Expr::Constant(value) => Value::uniform(value),
            Expr::Parameter(parameter) => Value::uniform(self.parameters[parameter.index()]),
            Expr::Thread => self.store(id, &std::array::from_fn(|lane| self.warp * WARP as i64 + lane as i64)),
            Expr::Warp => Value::uniform(self.warp),
            Expr::Block => Value::uniform(self.block),
            Expr::SharedBase => Value::uniform(SHARED_BASE),
            Expr::Bound(binding) => self.bindings[binding.index()].value,
            Expr::Cast(a) => {
                let a = self.value(a);
                self.binary(id, BinaryOp::Add, a, Value::uniform(0))
            }
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.value(a), self.value(b));
                self.binary(id, op, a, b)
            }
            Expr::Select(condition, a, b) => {
                let values = [condition, a, b].map(|operand| self.value(operand));
                let [condition, a, b] = values.map(|value| self.lanes(value));
                let lanes = std::array::from_fn(|lane| if condition[lane] != 0 { a[lane] } else { b[lane] });
                let undefined = values.iter().fold(LaneMask::NONE, |lanes, value| lanes | value.undefined);
                Value { undefined, ..self.store(id, &lanes) }
            }
        }
    }

    fn store(&mut self, id: ExprId, lanes: &Lanes<i64>) -> Value {
        self.exprs[id.index()].store(&mut self.rows, lanes)
    }

    #[inline(always)]
    fn binary(&mut self, id: ExprId, op: BinaryOp, a: Value, b: Value) -> Value {
        let limits = self.program.exprs[id].ty.range();
        let at_once = match (op, a.common(), b.common()) {
            (_, Some(a), Some(b)) => op.apply(a, b).filter(|&value| limits.contains(value)).map(Value::uniform),
            (BinaryOp::Add, _, Some(b)) => a.moved(b, limits),
            (BinaryOp::Add, Some(a), _) => b.moved(a, limits),
            (BinaryOp::Less, ..) if a.range.max < b.range.min => Some(Value::uniform(1)),
            _ => None,
        };
        let value = at_once.unwrap_or_else(|| self.lane_by_lane(id, op, a, b));
        Value { undefined: value.undefined | a.undefined | b.undefined, ..value }
    }

    #[inline(never)]
    fn lane_by_lane(&mut self, id: ExprId, op: BinaryOp, a: Value, b: Value) -> Value {
        let (mut lanes, b, limits) = (self.lanes(a), self.lanes(b), self.program.exprs[id].ty.range());
        // Matches outside the loop, so that each operation gets a loop of its own.
        macro_rules! each {
            ($($op:ident)*) => {
                match op { $(BinaryOp::$op => update(&mut lanes, &b, limits, |a, b| BinaryOp::$op.apply(a, b)),)* }
            };
        }
        let undefined = each!(Add Sub Mul Div Rem And Or Xor Min Max Less Equal);
        Value { undefined, ..self.store(id, &lanes) }
    }

    /// Spells out the operation that first leaves `lane` of `id` without a value.
    pub fn explain(&mut self, id: ExprId, lane: usize) -> String {
        let node = &self.program.exprs[id];
        let operands = node.expr.operands();
        let values: Vec<Value> = operands.iter().map(|&operand| self.value(operand)).collect();
        let of = |operand: usize| self.lanes(values[operand])[lane];
        match (values.iter().position(|value| value.undefined.covers(LaneMask::only(lane))), node.expr) {
            (Some(operand), _) => self.explain(operands[operand], lane),
            (None, Expr::Binary(BinaryOp::Div | BinaryOp::Rem, ..)) => format!("{} is divided by {}", of(0), of(1)),
            (None, Expr::Binary(op, ..)) => format!("{op:?}({}, {}) does not fit {:?}", of(0), of(1), node.ty),
            (None, _) => format!("{} does not fit {:?}", of(0), node.ty),
        }
    }
}

/// Applies `op` in place, and gives the lanes that have no result within `limits`. They get 0.
#[inline(always)]
fn update(a: &mut Lanes<i64>, b: &Lanes<i64>, limits: Interval, op: impl Fn(i64, i64) -> Option<i64>) -> LaneMask {
    let mut undefined = LaneMask::NONE;
    for (lane, (a, &b)) in a.iter_mut().zip(b).enumerate() {
        *a = op(*a, b).filter(|&value| limits.contains(value)).unwrap_or_else(|| {
            undefined |= LaneMask::only(lane);
            0
        });
    }
    undefined
}
