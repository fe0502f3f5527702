//! Evaluates index expressions for the lanes of one warp. A value is kept until a binding that it uses changes.

use crate::{
    ir::{BinaryOp, Binding, Expr, ExprId, Id, Interval, Program, SHARED_ALIGNMENT, WARP},
    lanes::{LaneMask, Lanes},
};

/// Where the arena starts in the simulator. It is not 0, so that a descriptor which leaves it out is seen to be wrong.
pub const SHARED_BASE: i64 = SHARED_ALIGNMENT;

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub lanes: Lanes<i64>,
    pub uniform: bool,
    /// The bits that any lane has. They bound all the lanes at once, and give their alignment.
    pub bits: i64,
    /// Lanes that have no value, because this or an operand overflowed.
    pub undefined: LaneMask,
}

impl Value {
    const fn uniform(value: i64) -> Self {
        Self { lanes: [value; WARP], uniform: true, bits: value, undefined: LaneMask::NONE }
    }

    #[inline]
    pub fn of(lanes: Lanes<i64>) -> Self {
        let (bits, common) = lanes.iter().fold((0, !0), |(any, all), value| (any | value, all & value));
        Self { lanes, uniform: bits == common, bits, undefined: LaneMask::NONE }
    }
}

pub struct Indices<'a> {
    program: &'a Program,
    parameters: &'a [i64],
    block: i64,
    warp: i64,
    values: Vec<Value>,
    /// For each expression, the version of its last binding for which its value holds. 0 if it has none yet.
    stamps: Vec<u64>,
    /// Each binding's value and version.
    bound: Vec<(Value, u64)>,
    pub variables: Vec<Lanes<i64>>,
}

impl<'a> Indices<'a> {
    pub fn new(program: &'a Program, parameters: &'a [i64], block: i64, warp: usize) -> Self {
        let exprs = program.exprs.items().len();
        let (values, stamps) = (vec![Value::uniform(0); exprs], vec![0; exprs]);
        let bound = vec![(Value::uniform(0), 1); program.bindings.items().len()];
        let variables = vec![[0; WARP]; program.variables.items().len()];
        Self { program, parameters, block, warp: warp as i64, values, stamps, bound, variables }
    }

    pub fn bind(&mut self, binding: Id<Binding>, lanes: Lanes<i64>) {
        let (value, version) = &mut self.bound[binding.index()];
        (*value, *version) = (Value::of(lanes), *version + 1);
    }

    pub fn bound(&self, binding: Id<Binding>) -> &Lanes<i64> {
        &self.bound[binding.index()].0.lanes
    }

    #[inline]
    pub fn value(&mut self, id: ExprId) -> &Value {
        self.refresh(id);
        &self.values[id.index()]
    }

    /// What [`Indices::value`] last gave.
    #[inline]
    pub fn last(&self, id: ExprId) -> &Value {
        &self.values[id.index()]
    }

    #[inline]
    fn refresh(&mut self, id: ExprId) {
        let version = self.program.exprs[id].binding.map_or(1, |binding| self.bound[binding.index()].1);
        if self.stamps[id.index()] != version {
            self.compute(id);
            self.stamps[id.index()] = version;
        }
    }

    fn compute(&mut self, id: ExprId) {
        let node = &self.program.exprs[id];
        node.expr.operands().into_iter().for_each(|operand| self.refresh(operand));
        let (range, of) = (node.ty.range(), |operand: ExprId| &self.values[operand.index()]);
        self.values[id.index()] = match node.expr {
            Expr::Constant(value) => Value::uniform(value),
            Expr::Parameter(parameter) => Value::uniform(self.parameters[parameter.index()]),
            Expr::Thread => Value::of(std::array::from_fn(|lane| self.warp * WARP as i64 + lane as i64)),
            Expr::Warp => Value::uniform(self.warp),
            Expr::Block => Value::uniform(self.block),
            Expr::SharedBase => Value::uniform(SHARED_BASE),
            Expr::Bound(binding) => self.bound[binding.index()].0,
            Expr::Cast(a) => lanewise(of(a), of(a), range, |a, _| Some(a)),
            Expr::Binary(op, a, b) => binary(op, of(a), of(b), range),
            Expr::Select(condition, a, b) => {
                let (condition, a, b) = (of(condition), of(a), of(b));
                let lanes = std::array::from_fn(|lane| if condition.lanes[lane] != 0 { a } else { b }.lanes[lane]);
                Value { undefined: condition.undefined | a.undefined | b.undefined, ..Value::of(lanes) }
            }
        };
    }

    /// Spells out the operation that first leaves `lane` of `id` without a value.
    pub fn explain(&self, id: ExprId, lane: usize) -> String {
        let node = &self.program.exprs[id];
        let operands = node.expr.operands();
        let undefined = |operand: &&ExprId| self.values[operand.index()].undefined.covers(LaneMask::only(lane));
        let of = |operand: ExprId| self.values[operand.index()].lanes[lane];
        match (operands.iter().find(undefined), node.expr) {
            (Some(&operand), _) => self.explain(operand, lane),
            (None, Expr::Binary(BinaryOp::Div | BinaryOp::Rem, a, b)) => format!("{} is divided by {}", of(a), of(b)),
            (None, Expr::Binary(op, a, b)) => format!("{op:?}({}, {}) does not fit {:?}", of(a), of(b), node.ty),
            (None, _) => format!("{} does not fit {:?}", of(operands[0]), node.ty),
        }
    }
}

/// Matches outside the loop, so that each operation gets a loop of its own.
fn binary(op: BinaryOp, a: &Value, b: &Value, range: Interval) -> Value {
    macro_rules! each {
        ($($op:ident)*) => {
            match op { $(BinaryOp::$op => lanewise(a, b, range, |a, b| BinaryOp::$op.apply(a, b)),)* }
        };
    }
    each!(Add Sub Mul Div Rem And Or Xor Min Max Less Equal)
}

#[inline(always)]
fn lanewise(a: &Value, b: &Value, range: Interval, op: impl Fn(i64, i64) -> Option<i64>) -> Value {
    let checked = |lane: usize| op(a.lanes[lane], b.lanes[lane]).filter(|&value| range.contains(value));
    let mut undefined = a.undefined | b.undefined;
    if a.uniform && b.uniform {
        let value = checked(0);
        return Value { undefined: value.map_or(LaneMask::ALL, |_| undefined), ..Value::uniform(value.unwrap_or(0)) };
    }
    // Nearly all indices are natural numbers of 32 bits. Told so, the compiler drops the checks and uses vectors.
    if (a.bits | b.bits) >> 31 == 0 {
        let narrow = |value: i64| value & i64::from(i32::MAX);
        let (mut lanes, mut bits) = ([0; WARP], 0);
        for (lane, value) in lanes.iter_mut().enumerate() {
            *value = op(narrow(a.lanes[lane]), narrow(b.lanes[lane])).unwrap_or(-1);
            bits |= *value;
        }
        if (0..=range.max).contains(&bits) {
            return Value { lanes, uniform: false, bits, undefined };
        }
    }
    let lanes = std::array::from_fn(|lane| {
        checked(lane).unwrap_or_else(|| {
            undefined = undefined | LaneMask::only(lane);
            0
        })
    });
    Value { undefined, ..Value::of(lanes) }
}
