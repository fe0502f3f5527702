//! Matches a sum, maximum or minimum, whose terms may come in any order.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use warpmap_layout::Element;

use super::{Bindings, Difference, Matcher, Node, Outcome};
use crate::{
    domain::provenance::{
        goal::{Part, Reduction},
        operation::Operation,
        term::{Term, TermId},
    },
    ir::Function,
};

/// The most factors that may be taken out of a sum, one after another.
const MAX_SCALES: usize = 4;

/// A factor that was taken out of some terms of a sum, and the type of that product.
type Scale<'n> = (Element, Node<'n>);

/// Ticks off the terms of one fold.
pub(super) struct Checklist<'a> {
    operation: Operation,
    parts: &'a [Part],
    /// For each part, whether it has been found at each value of its variables.
    seen: Vec<Vec<bool>>,
    ticks: usize,
    /// The terms of a maximum or minimum, which are harmless to repeat.
    visited: FxHashSet<TermId>,
    bindings: &'a mut Bindings,
}

impl<'a> Checklist<'a> {
    pub fn new(operation: Operation, parts: &'a [Part], bindings: &'a mut Bindings) -> Self {
        let seen = parts.iter().map(|part| vec![false; part.count() as usize]).collect();
        Self { operation, parts, seen, ticks: 0, visited: FxHashSet::default(), bindings }
    }

    /// Whether `root` has each term once, and no other.
    pub fn complete(mut self, matcher: &mut Matcher<'_>, root: Node<'_>) -> Outcome {
        self.take(matcher, root, &[])?;
        self.tick_repeats(matcher);
        let Some((part, seen)) = self.parts.iter().zip(&self.seen).rfind(|(_, seen)| seen.contains(&false)) else {
            return Ok(());
        };
        let outermost = part.variables.first().ok_or(Difference::Incomplete)?;
        let missing = seen.chunks(seen.len() / outermost.steps as usize).positions(|seen| seen.contains(&false));
        let join = |a: Range<usize>, b: Range<usize>| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) };
        let steps = missing.map(|step| step..step + 1).coalesce(join).collect();
        Err(Difference::Missing { function: self.operation.function, steps })
    }

    /// One term of a maximum may stand for several single parts. This comes last, since a match may narrow a variable that
    /// another term would have settled.
    fn tick_repeats(&mut self, matcher: &mut Matcher<'_>) {
        let singles = self.parts.iter().zip(&mut self.seen).filter(|(part, _)| part.variables.is_empty());
        for (part, seen) in singles.filter(|(_, seen)| !seen[0]) {
            let matched = self.visited.iter().find_map(|&term| {
                let mut bindings = *self.bindings;
                matcher.compare(Node::Term(term), &part.goal, &mut bindings).is_ok().then_some(bindings)
            });
            if let Some(bindings) = matched {
                *self.bindings = bindings;
                seen[0] = true;
            }
        }
    }

    fn is_sum(&self) -> bool {
        self.operation.function == Function::Add
    }

    /// Ticks off each term of `root`, times `scales`.
    fn take(&mut self, matcher: &mut Matcher<'_>, root: Node<'_>, scales: &[Scale<'_>]) -> Outcome {
        // A sum may be a chain as long as its axis, which is too deep to recurse on.
        let mut stack = vec![root];
        while let Some(node) = stack.pop() {
            let mut bindings = *self.bindings;
            let Node::Term(term) = matcher.unconverted(node, &mut bindings) else {
                self.take_term(matcher, node, scales)?;
                continue;
            };
            if !self.is_sum() && !self.visited.insert(term) {
                continue;
            }
            match matcher.terms.get(term) {
                Some(&Term::Apply(found, [a, b, _])) if matcher.is_same(found, self.operation, &mut bindings) => {
                    *self.bindings = bindings;
                    stack.extend([b, a].map(Node::Term));
                }
                Some(&Term::Dot(dot))
                    if matcher.is_same(
                        Operation::within(Function::Add, dot.element),
                        self.operation,
                        &mut bindings,
                    ) =>
                {
                    *self.bindings = bindings;
                    for step in 0..dot.len {
                        let [a, b] = dot.factors(step).map(Node::Term);
                        self.take_term(matcher, Node::Product(dot.element, &a, &b), scales)?;
                    }
                }
                _ if scales.is_empty() && self.is_identity(matcher, term) => {}
                _ => self.take_term(matcher, node, scales)?,
            }
        }
        Ok(())
    }

    fn take_term(&mut self, matcher: &mut Matcher<'_>, node: Node<'_>, scales: &[Scale<'_>]) -> Outcome {
        let Err(mut closest) = self.tick_scaled(matcher, node, scales, !scales.is_empty()) else { return Ok(()) };
        let mut candidates = vec![];
        if self.is_sum() {
            self.find_scaled_sums(matcher, node, scales.to_vec(), &mut candidates);
        }
        for (sum, scales) in candidates {
            let before = self.ticks;
            match self.take(matcher, sum, &scales) {
                Err(difference) if self.ticks == before => closest = closest.or(difference),
                outcome => return outcome,
            }
        }
        let scale = |text, &(_, scale): &Scale<'_>| format!("({text} * {})", matcher.describe(scale));
        Err(closest.or(Difference::Foreign(scales.iter().fold(matcher.describe(node), scale).into())))
    }

    /// Lists the ways in which `node` is a sum times some factors, innermost first.
    fn find_scaled_sums<'n>(
        &self,
        matcher: &Matcher<'_>,
        node: Node<'n>,
        outer: Vec<Scale<'n>>,
        found: &mut Vec<(Node<'n>, Vec<Scale<'n>>)>,
    ) {
        let Some((product, [a, b, _])) = matcher.applied(node) else { return };
        let has_reduction = self.parts.iter().any(|part| !part.variables.is_empty());
        if product.function != Function::Mul || outer.len() == MAX_SCALES || !has_reduction {
            return;
        }
        for (factor, scale) in [(a, b), (b, a)] {
            let scales = [&[(product.to, scale)], &outer[..]].concat();
            let Node::Term(term) = matcher.unconverted(factor, &mut Bindings::default()) else { continue };
            let summed = match matcher.terms.get(term) {
                Some(&Term::Dot(dot)) => Some(Operation::within(Function::Add, dot.element)),
                Some(&Term::Apply(operation, _)) => Some(operation),
                _ => None,
            };
            if summed.is_some_and(|summed| matcher.is_same(summed, self.operation, &mut Bindings::default())) {
                found.push((factor, scales));
            } else {
                self.find_scaled_sums(matcher, factor, scales, found);
            }
        }
    }

    /// Only a reduction's terms may have had a factor taken out.
    fn tick_scaled(
        &mut self,
        matcher: &mut Matcher<'_>,
        node: Node<'_>,
        scales: &[Scale<'_>],
        scaled: bool,
    ) -> Outcome {
        if let [(element, scale), outer @ ..] = scales {
            return self.tick_scaled(matcher, Node::Product(*element, &node, scale), outer, scaled);
        }
        let mut closest = Difference::Unlike;
        let is_sum = self.is_sum();
        let mut is_repeated = false;
        for (part, seen) in self.parts.iter().zip(&mut self.seen) {
            if scaled && part.variables.is_empty() {
                continue;
            }
            let mut bindings = *self.bindings;
            part.variables.iter().for_each(|variable| bindings.set(variable.slot, 0..variable.steps as u32));
            if let Err(difference) = matcher.compare(node, &part.goal, &mut bindings) {
                closest = closest.or(difference);
            } else if tick(seen, &part.variables, &bindings) {
                self.ticks += 1;
                *self.bindings = bindings;
                return Ok(());
            } else if is_sum {
                let step = part.variables.first().map(|it| format!("of k = {}", bindings.get(it.slot).start));
                closest = closest.or(Difference::Repeated(step.unwrap_or_else(|| matcher.describe(node)).into()));
            } else {
                is_repeated = true;
                *self.bindings = bindings;
            }
        }
        if is_repeated { Ok(()) } else { Err(closest) }
    }

    /// A softmax masks a column by making it minus infinity, whose exponential adds nothing.
    fn is_identity(&self, matcher: &Matcher<'_>, term: TermId) -> bool {
        let is_masked = matcher.applied(Node::Term(term)).is_some_and(|(operation, [power, ..])| {
            matches!(operation.function, Function::Exp | Function::FastExp2) && is_minus_infinity(matcher, power, 3)
        });
        matcher.terms.value(term) == self.operation.identity() || self.is_sum() && is_masked
    }
}

/// Marks the first value of `variables` that `bindings` allows and that is not yet `seen`. False if there is none.
#[inline]
fn tick(seen: &mut [bool], variables: &[Reduction], bindings: &Bindings) -> bool {
    let mark = |seen: &mut bool| !std::mem::replace(seen, true);
    match variables {
        [] => mark(&mut seen[0]),
        [only] => bindings.get(only.slot).any(|step| mark(&mut seen[step as usize])),
        [outer, inner @ ..] => {
            let stride = seen.len() / outer.steps as usize;
            bindings.get(outer.slot).any(|step| tick(&mut seen[step as usize * stride..][..stride], inner, bindings))
        }
    }
}

/// Wherever what it is combined with is finite, and as far as `depth` operations show.
fn is_minus_infinity(matcher: &Matcher<'_>, node: Node<'_>, depth: usize) -> bool {
    let value = |node| if let Node::Term(term) = node { matcher.terms.value(term) } else { None };
    let Some((operation, [a, b, _])) = matcher.applied(node).filter(|_| depth > 0) else {
        return value(node) == Some(f64::NEG_INFINITY);
    };
    let is_minus_infinity = |node| is_minus_infinity(matcher, node, depth - 1);
    let is_finite = |node| value(node).is_none_or(f64::is_finite);
    let is_positive = |node| value(node).is_some_and(|number| number > 0.0);
    match operation.function {
        Function::Sub => is_minus_infinity(a) && is_finite(b),
        Function::Add => is_minus_infinity(a) && is_finite(b) || is_minus_infinity(b) && is_finite(a),
        Function::Mul => is_minus_infinity(a) && is_positive(b) || is_minus_infinity(b) && is_positive(a),
        _ => false,
    }
}
