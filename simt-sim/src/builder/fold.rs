//! Makes index expressions: equal ones are one node, and what is known of their values is folded in.
//!
//! Every expression is seen as a sum of multiples of atoms and a constant. Parts of a sum that cannot affect a division
//! or a swizzle are moved out of it, so that the addresses of an unrolled access differ only in their constants.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::sum::{Sum, gcd};
use crate::ir::{Arena, BinaryOp, Binding, Expr, ExprId, Id, IndexType, Interval, Node};

struct Facts {
    sum: Sum,
    /// A divisor of every value.
    multiple: i64,
    /// Whether it depends on the parameters alone.
    fixed: bool,
    depth: usize,
}

#[derive(Default)]
pub struct Pool {
    pub nodes: Arena<Node>,
    facts: Vec<Facts>,
    ids: FxHashMap<(Expr, IndexType), ExprId>,
}

impl Pool {
    pub fn range(&self, id: ExprId) -> Interval {
        self.nodes[id].range
    }

    pub fn multiple(&self, id: ExprId) -> i64 {
        self.facts[id.index()].multiple
    }

    pub fn is_fixed(&self, id: ExprId) -> bool {
        self.facts[id.index()].fixed
    }

    pub fn depth(&self, id: ExprId) -> usize {
        self.facts[id.index()].depth
    }

    pub fn value(&self, id: ExprId) -> Option<i64> {
        if let Expr::Constant(value) = self.nodes[id].expr { Some(value) } else { None }
    }

    /// `a - b`, if that is a constant.
    pub fn distance(&self, a: ExprId, b: ExprId) -> Option<i64> {
        let (a, b) = (self.sum(a), self.sum(b));
        a.constant.checked_sub(b.constant).filter(|_| a.terms == b.terms)
    }

    fn sum(&self, id: ExprId) -> &Sum {
        &self.facts[id.index()].sum
    }

    pub fn constant(&mut self, value: i64, ty: IndexType) -> ExprId {
        let ty = if ty.range().contains(value) { ty } else { IndexType::I64 };
        self.node(Expr::Constant(value), ty, Interval::point(value), value.saturating_abs(), Some(Sum::of(value)))
    }

    /// An expression that is no sum.
    pub fn atom(&mut self, expr: Expr, ty: IndexType, range: Interval, multiple: i64) -> ExprId {
        let range =
            Interval::new(range.min, range.max.saturating_sub(range.max.rem_euclid(multiple.max(1))).max(range.min));
        if range.min == range.max { self.constant(range.min, ty) } else { self.node(expr, ty, range, multiple, None) }
    }

    fn node(&mut self, expr: Expr, ty: IndexType, range: Interval, multiple: i64, sum: Option<Sum>) -> ExprId {
        if let Some(&id) = self.ids.get(&(expr, ty)) {
            return id;
        }
        let (operands, limit) = (expr.operands(), ty.range());
        let own: Option<Id<Binding>> = if let Expr::Bound(binding) = expr { Some(binding) } else { None };
        let binding = operands.iter().map(|&operand| self.nodes[operand].binding).fold(own, Option::max);
        let range = Interval::new(range.min.clamp(limit.min, limit.max), range.max.clamp(limit.min, limit.max));
        let id = self.nodes.push(Node { expr, ty, range, binding });
        let varies = matches!(expr, Expr::Thread | Expr::Warp | Expr::Block | Expr::SharedBase | Expr::Bound(_));
        let fixed = !varies && operands.iter().all(|&operand| self.is_fixed(operand));
        let depth = operands.iter().map(|&operand| self.depth(operand) + 1).max().unwrap_or(0);
        self.facts.push(Facts {
            sum: sum.unwrap_or_else(|| Sum { terms: smallvec![(id, 1)], constant: 0 }),
            multiple,
            fixed,
            depth,
        });
        self.ids.insert((expr, ty), id);
        id
    }

    fn term_multiple(&self, (atom, factor): (ExprId, i64)) -> i64 {
        factor.checked_mul(self.multiple(atom)).unwrap_or(factor).saturating_abs()
    }

    fn sum_multiple(&self, sum: &Sum) -> i64 {
        sum.terms.iter().fold(sum.constant.saturating_abs(), |multiple, &term| gcd(multiple, self.term_multiple(term)))
    }

    fn sum_range(&self, sum: &Sum) -> Interval {
        let terms =
            sum.terms.iter().map(|&(atom, factor)| BinaryOp::Mul.bound(self.range(atom), Interval::point(factor)));
        terms.fold(Interval::point(sum.constant), |total, term| BinaryOp::Add.bound(total, term))
    }

    /// The nodes of a sum: what changes least is added first, and the constant last.
    fn build(&mut self, sum: &Sum, ty: IndexType) -> ExprId {
        let ty = if self.is_within(sum, ty.max(IndexType::I32)) { ty.max(IndexType::I32) } else { IndexType::I64 };
        let mut terms = sum.terms.clone();
        terms.sort_by_key(|&(atom, _)| self.nodes[atom].binding);
        let mut parts: SmallVec<[ExprId; 6]> = smallvec![];
        for (atom, factor) in terms {
            let scale = self.constant(factor, ty);
            let term = Sum { terms: smallvec![(atom, factor)], constant: 0 };
            parts.push(if factor == 1 {
                atom
            } else {
                self.sum_node(Expr::Binary(BinaryOp::Mul, atom, scale), ty, term)
            });
        }
        if sum.constant != 0 || parts.is_empty() {
            parts.push(self.constant(sum.constant, ty));
        }
        let total = parts[1..].iter().fold(parts[0], |total, &part| {
            let both = self.sum(total).plus(self.sum(part), 1).unwrap_or_else(|| sum.clone());
            self.sum_node(Expr::Binary(BinaryOp::Add, total, part), ty, both)
        });
        if self.nodes[total].ty < ty { self.sum_node(Expr::Cast(total), ty, sum.clone()) } else { total }
    }

    fn sum_node(&mut self, expr: Expr, ty: IndexType, sum: Sum) -> ExprId {
        self.node(expr, ty, self.sum_range(&sum), self.sum_multiple(&sum), Some(sum))
    }

    /// Whether `ty` holds each atom and each number in `sum`.
    fn is_within(&self, sum: &Sum, ty: IndexType) -> bool {
        let fits = |&(atom, factor): &(ExprId, i64)| self.nodes[atom].ty <= ty && ty.range().contains(factor);
        sum.terms.iter().all(fits) && ty.range().contains(sum.constant)
    }

    /// The narrowest type that is known to serve for `sum`, which came from an expression of type `ty`.
    fn fit(&self, sum: &Sum, ty: IndexType) -> IndexType {
        let narrow = self.is_within(sum, IndexType::I32);
        if narrow && IndexType::I32.range().covers(self.sum_range(sum)) { IndexType::I32 } else { ty }
    }

    pub fn cast(&mut self, id: ExprId, ty: IndexType) -> ExprId {
        let sum = self.sum(id).clone();
        match self.is_within(&sum, ty) {
            true => self.build(&sum, ty),
            false => self.node(Expr::Cast(id), ty, self.range(id), self.multiple(id), None),
        }
    }

    pub fn select(&mut self, condition: ExprId, a: ExprId, b: ExprId) -> ExprId {
        let ty = self.nodes[a].ty.max(self.nodes[b].ty);
        match self.value(condition) {
            Some(holds) => self.cast(if holds != 0 { a } else { b }, ty),
            None => self.atom(
                Expr::Select(condition, a, b),
                ty,
                self.range(a).hull(self.range(b)),
                gcd(self.multiple(a), self.multiple(b)),
            ),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        let operands = self.nodes[a].ty.max(self.nodes[b].ty);
        let ty = if matches!(op, BinaryOp::Less | BinaryOp::Equal) { IndexType::Bool } else { operands };
        if let Some(value) = self.value(a).zip(self.value(b)).and_then(|(a, b)| op.apply(a, b)) {
            return self.constant(value, ty);
        }
        let folded =
            if operands == IndexType::Bool { self.fold_logic(op, a, b) } else { self.fold(op, a, b, operands) };
        folded.unwrap_or_else(|| self.raw(op, a, b, ty))
    }

    fn raw(&mut self, op: BinaryOp, a: ExprId, b: ExprId, ty: IndexType) -> ExprId {
        let (left, right) = (self.multiple(a), self.multiple(b));
        let twos = |multiple: i64| multiple & multiple.wrapping_neg();
        let multiple = match op {
            BinaryOp::Mul => left.checked_mul(right).unwrap_or(left),
            BinaryOp::Div => self.value(b).filter(|&by| by > 0 && left % by == 0).map_or(1, |by| left / by),
            BinaryOp::And => twos(left).max(twos(right)),
            BinaryOp::Or | BinaryOp::Xor => twos(gcd(left, right)),
            BinaryOp::Less | BinaryOp::Equal => 1,
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Rem | BinaryOp::Min | BinaryOp::Max => gcd(left, right),
        };
        let (expr, range) = (Expr::Binary(op, a, b), op.bound(self.range(a), self.range(b)));
        // A division that may have no result must stay, so that the simulator can find that.
        let partial = matches!(op, BinaryOp::Div | BinaryOp::Rem) && (self.range(a).min < 0 || self.range(b).min < 1);
        if partial {
            self.node(expr, ty, range, multiple.max(1), None)
        } else {
            self.atom(expr, ty, range, multiple.max(1))
        }
    }

    fn fold_logic(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> Option<ExprId> {
        let (known, other) = [(a, b), (b, a)].into_iter().find(|&(known, _)| self.value(known).is_some())?;
        match (op, self.value(known)?) {
            (BinaryOp::And, 1) | (BinaryOp::Or | BinaryOp::Xor, 0) => Some(other),
            (BinaryOp::And | BinaryOp::Or, _) => Some(known),
            _ => None,
        }
    }

    fn fold(&mut self, op: BinaryOp, a: ExprId, b: ExprId, ty: IndexType) -> Option<ExprId> {
        let (x, y) = (self.sum(a).clone(), self.sum(b).clone());
        let sum = match op {
            BinaryOp::Add => x.plus(&y, 1)?,
            BinaryOp::Sub => x.plus(&y, -1)?,
            BinaryOp::Mul => self.multiply(&x, &y, ty)?,
            BinaryOp::Div => self.divide(&x, self.value(b).filter(|&by| by > 0)?, ty)?.0,
            BinaryOp::Rem => self.divide(&x, self.value(b).filter(|&by| by > 0)?, ty)?.1,
            BinaryOp::And => self.mask(&x, self.value(b).filter(|&mask| mask > 0)?, ty)?,
            BinaryOp::Xor if self.range(a).max < self.range(b).max && self.range(a).min >= 0 => self.flip(&y, a, ty)?,
            BinaryOp::Xor => self.flip(&x, b, ty)?,
            BinaryOp::Min | BinaryOp::Max => {
                let gap = self.sum_range(&x.plus(&y, -1)?);
                (gap.max <= 0 || gap.min >= 0).then_some(if (gap.max <= 0) == (op == BinaryOp::Min) { x } else { y })?
            }
            BinaryOp::Less => return self.less(&x.plus(&y, -1)?, ty),
            BinaryOp::Or | BinaryOp::Equal => return None,
        };
        Some(self.build(&sum, ty))
    }

    fn raw_sum(&mut self, op: BinaryOp, a: &Sum, b: ExprId, ty: IndexType) -> Sum {
        let a = self.build(a, self.fit(a, ty));
        let result = self.raw(op, a, b, self.nodes[a].ty.max(self.nodes[b].ty));
        self.sum(result).clone()
    }

    /// (x + c)(y + d) = xy + dx + cy + cd
    fn multiply(&mut self, x: &Sum, y: &Sum, ty: IndexType) -> Option<Sum> {
        let linear = Sum::of(0).plus(x, y.constant)?.plus(&y.variable(), x.constant)?;
        if x.terms.is_empty() || y.terms.is_empty() {
            return Some(linear);
        }
        let [x, y] = [x, y].map(|side| self.build(&side.variable(), ty));
        let product = self.raw(BinaryOp::Mul, x.min(y), x.max(y), ty);
        linear.plus(self.sum(product), 1)
    }

    /// Splits off the part of `x` that lies in `0..g` while the rest is a multiple of g, for the largest g that divides `n`.
    fn split_small(&self, x: &Sum, n: i64) -> (Sum, Sum) {
        let mut candidates: SmallVec<[i64; 6]> = x.terms.iter().map(|&term| gcd(n, self.term_multiple(term))).collect();
        candidates.sort_unstable();
        let splits = candidates.into_iter().rev().map(|g| (g, x.split(g, |term| self.term_multiple(term) % g == 0)));
        let mut splits = splits.filter(|(g, (_, small))| Interval::new(0, g - 1).covers(self.sum_range(small)));
        splits.next().map_or_else(|| (x.clone(), Sum::of(0)), |(_, split)| split)
    }

    /// The quotient and the remainder. (dq + r) / d = q + r / d, and (gu + s) / gv = u / v if 0 <= s < g.
    fn divide(&mut self, x: &Sum, by: i64, ty: IndexType) -> Option<(Sum, Sum)> {
        let (whole, rest) = x.split(by, |(_, factor)| factor % by == 0);
        let (quotient, range) = (whole.divided(by), self.sum_range(&rest));
        if range.min < 0 {
            return None;
        } else if range.max < by {
            return Some((quotient, rest));
        }
        let (large, small) = self.split_small(&rest, by);
        if self.sum_range(&large).min < 0 {
            return None;
        }
        let common = large
            .terms
            .iter()
            .fold(gcd(by, large.constant), |common, &(_, factor)| gcd(common, factor.saturating_abs()));
        let (large, divisor) = (large.divided(common), self.constant(by / common, IndexType::I32));
        let exact = self.sum_multiple(&large) % (by / common) == 0;
        let remainder = if exact { Sum::of(0) } else { self.raw_sum(BinaryOp::Rem, &large, divisor, ty) };
        Some((quotient.plus(&self.raw_sum(BinaryOp::Div, &large, divisor, ty), 1)?, small.plus(&remainder, common)?))
    }

    /// Cuts `x` into what lies above, among and below the bits that `bits` may have set.
    fn split_at_bits(&self, x: &Sum, bits: ExprId) -> Option<[Sum; 3]> {
        let (range, multiple) = (self.range(bits), self.multiple(bits));
        // Splitting a negative constant adds `top` to it, so that must stay far from overflow.
        let top = Interval::new(0, 1 << 24).covers(range).then(|| (range.max as u64 + 1).next_power_of_two() as i64)?;
        let (above, rest) = x.split(top, |term| self.term_multiple(term) % top == 0);
        let lowest = multiple & multiple.wrapping_neg();
        let (among, below) = match rest.terms.is_empty() {
            true => rest.split(lowest.max(1), |_| true),
            false => self.split_small(&rest, lowest.max(1)),
        };
        Some([above, among, below])
    }

    /// (above + among + below) & m = among & m
    fn mask(&mut self, x: &Sum, mask: i64, ty: IndexType) -> Option<Sum> {
        let bits = self.constant(mask, IndexType::I32);
        let [_, among, _] = self.split_at_bits(x, bits)?;
        let range = self.sum_range(&among);
        Some(match () {
            () if among.terms.is_empty() => Sum::of(among.constant & mask),
            () if range.min >= 0 && range.max < mask & -mask => Sum::of(0),
            () => self.raw_sum(BinaryOp::And, &among, bits, ty),
        })
    }

    /// (above + among + below) ^ z = above + (among ^ z) + below
    fn flip(&mut self, x: &Sum, bits: ExprId, ty: IndexType) -> Option<Sum> {
        let [above, among, below] = self.split_at_bits(x, bits)?;
        let flipped = match (among.terms.is_empty(), self.value(bits)) {
            (true, Some(bits)) => Sum::of(among.constant ^ bits),
            (true, None) if among.constant == 0 => self.sum(bits).clone(),
            _ => self.raw_sum(BinaryOp::Xor, &among, bits, ty),
        };
        above.plus(&flipped, 1)?.plus(&below, 1)
    }

    /// gu + c < 0 exactly when gu + g⌊c / g⌋ < 0, so all the elements of an aligned vector get one mask.
    fn less(&mut self, gap: &Sum, ty: IndexType) -> Option<ExprId> {
        let range = self.sum_range(gap);
        if range.max < 0 || range.min >= 0 {
            return Some(self.constant(i64::from(range.max < 0), IndexType::Bool));
        }
        let step = self.sum_multiple(&gap.variable());
        let (mut left, right) = gap.variable().split(1, |(_, factor)| factor > 0);
        left.constant = gap.constant.checked_sub(gap.constant.checked_rem_euclid(step)?)?;
        let [left, right] = [left, Sum::of(0).plus(&right, -1)?].map(|side| self.build(&side, ty));
        Some(self.raw(BinaryOp::Less, left, right, IndexType::Bool))
    }
}
