//! Loops, branches and variables. Lanes that part run one body after the other, and meet again at the end.

use warpmap_machine::{Fault, Finding, Here, LaneMask, Lanes, Outcome};

use crate::{
    domain::Arithmetic,
    interpreter::{cluster::Interpreter, code::Part},
    ir::{Binding, ExprId, Id, Op, Variable},
};

/// Below this no clock overflows.
const MAX_STEPS: u64 = 1 << 31;

impl<A: Arithmetic> Interpreter<'_, A> {
    pub(super) fn steer(&mut self, here: Here, op: &Op, part: Part) -> Outcome {
        let next = here.pc + 1;
        let (lanes, some, none) = match (op, part) {
            (&Op::If { condition, .. }, Part::Enter { skip }) => {
                let taken = self.holds(here, condition)?;
                self.warps[here.warp].masks.push((here.lanes, here.lanes & !taken));
                (taken, next, skip)
            }
            (&Op::LastArriver { counter, count, releases, .. }, Part::Enter { skip }) => {
                let is_last = self.arrive_at_counter(here, counter, Some(count), releases)?;
                (here.lanes, if is_last { next } else { skip }, skip)
            }
            (Op::LastArriver { .. }, _) => {
                self.machine.end_last_arriver(here);
                (here.lanes, next, next)
            }
            (_, Part::Otherwise { skip }) => {
                (self.warps[here.warp].masks.last().map_or(here.lanes, |m| m.1), next, skip)
            }
            (&Op::Loop { counter, start, end, step, ref body, .. }, Part::Enter { skip }) => {
                self.warps[here.warp].masks.push((here.lanes, LaneMask::NONE));
                let start = self.index(here, start)?;
                self.foresee_limit(here, start[here.lanes.first()], [end, step], body.len())?;
                self.warps[here.warp].indices.bind(counter, start);
                (self.short_of(here, counter, end)?, next, skip)
            }
            (&Op::Loop { counter, end, step, .. }, Part::Repeat { body }) => {
                self.count_on(here, counter, step)?;
                (self.short_of(here, counter, end)?, body, next)
            }
            _ => (self.warps[here.warp].masks.pop().map_or(here.lanes, |masks| masks.0), next, next),
        };
        let warp = &mut self.warps[here.warp];
        (warp.active, warp.pc) = (lanes, if lanes.is_empty() { none } else { some });
        Ok(())
    }

    /// The lanes whose counter has not reached the loop's end.
    fn short_of(&mut self, here: Here, counter: Id<Binding>, end: ExprId) -> Outcome<LaneMask> {
        let end = self.value(here, end)?;
        let counts = self.warps[here.warp].indices.bound(counter);
        if counts.range.max < end.range.min {
            return Ok(here.lanes);
        }
        let [counts, end] = [counts, end].map(|value| self.lanes(here, value));
        let left: Lanes<bool> = std::array::from_fn(|lane| counts[lane] < end[lane]);
        Ok(here.lanes & LaneMask::select(&left, |left| left))
    }

    #[cold]
    fn past_the_limit(&self, here: Here) -> Box<Finding> {
        let summary = format!("one cluster runs more than {MAX_STEPS} instructions");
        self.machine.finding(here, Fault::Limit, summary).because("the simulator stops there", "prove a smaller launch")
    }

    /// Stops before a loop whose own `statements` would take the cluster past the limit.
    fn foresee_limit(&mut self, here: Here, start: i64, [end, step]: [ExprId; 2], statements: usize) -> Outcome {
        let length = self.index(here, end)?[here.lanes.first()] - start;
        let is_past = |trips: i64| trips.saturating_mul(statements as i64 + 1) > MAX_STEPS as i64;
        if is_past(length) && is_past(length / self.index(here, step)?[here.lanes.first()].max(1)) {
            return Err(self.past_the_limit(here));
        }
        Ok(())
    }

    fn count_on(&mut self, here: Here, counter: Id<Binding>, step: ExprId) -> Outcome {
        if self.steps > MAX_STEPS {
            return Err(self.past_the_limit(here));
        }
        let steps = self.bounded(here, step, 1..i64::MAX, "a loop's step")?;
        let indices = &mut self.warps[here.warp].indices;
        if steps.common().is_some_and(|step| indices.advance(counter, step)) {
            return Ok(());
        }
        let [counts, steps] = [indices.bound(counter), steps].map(|value| indices.lanes(value));
        let values = std::array::from_fn(|lane| counts[lane].saturating_add(steps[lane]));
        indices.bind(counter, values);
        match here.lanes & LaneMask::select(&values, |value| value > i32::MAX.into()) {
            LaneMask::NONE => Ok(()),
            lanes => {
                let summary = format!("a loop's counter reaches {}", values[lanes.first()]);
                Err(self
                    .machine
                    .finding(here.on(lanes), Fault::Overflow, summary)
                    .because("a counter has 32 bits", "count in larger units"))
            }
        }
    }

    pub(super) fn assign(&mut self, here: Here, variable: Id<Variable>, value: ExprId) -> Outcome {
        let values = self.index(here, value)?;
        let Variable { name, limit } = &self.code.program.variables[variable];
        if here.lanes.into_iter().any(|lane| !(0..*limit).contains(&values[lane])) {
            self.machine.check_range(here, &values, 0..*limit, &format!("`{name}`"))?;
        }
        let stored = &mut self.warps[here.warp].indices.variables[variable.index()];
        here.lanes.for_each(|lane| stored[lane] = values[lane]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Kernel,
        domain::Numbers,
        interpreter::{Schedule, code::Code, memory::Global},
    };

    #[test]
    fn a_run_stops_at_the_limit() {
        let k = Kernel::builder("long", 32);
        k.range("i", 0, 100).for_each(|_| {});
        let verified = k.finish().unwrap().prove([], None).unwrap();
        let (plan, launch) = (verified.plan(), &verified.plan().launches[0]);
        let (code, global) = (Code::new(plan, launch), Global::new(plan));
        let mut cluster = Interpreter::new(&code, &global, Numbers { plan, buffers: &[], scalars: &[] }, 0, false);
        cluster.steps = MAX_STEPS - 50;
        assert_eq!(cluster.run(Schedule::InOrder).unwrap_err().fault(), Fault::Limit);
    }
}
