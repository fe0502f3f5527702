//! A claim's formula, in the form in which terms are matched with it.

use itertools::Itertools;

use super::sources::find;
use crate::{
    claim::{Formula, Shape, Variable},
    ir::{Function, Id},
    plan::{Buffer, Plan, PlanError},
};

#[derive(Debug)]
pub enum Goal {
    Constant(f64),
    Scalar(usize),
    Element(Id<Buffer>),
    Apply(Function, Vec<Goal>),
    /// A sum, maximum or minimum in any order: of each of `once`, and of each of `every_step` at each step.
    Fold {
        function: Function,
        once: Vec<Goal>,
        every_step: Vec<Goal>,
    },
}

impl Goal {
    pub fn new(formula: &Formula, plan: &Plan) -> Result<Self, PlanError> {
        Self::within(formula, plan, false)
    }

    fn within(formula: &Formula, plan: &Plan, reducing: bool) -> Result<Self, PlanError> {
        let refuse = |rule: &str| Err(PlanError::invalid(&formula.to_string(), rule));
        match &*formula.0 {
            Shape::Constant(value) => Ok(Self::Constant(*value)),
            Shape::Scalar(name) => match plan.scalars.iter().position(|known| known == name) {
                Some(index) => Ok(Self::Scalar(index)),
                None => refuse("is in a claim, but is no scalar of these kernels"),
            },
            Shape::Element(..) if !reducing && uses_step(formula) => refuse("uses k outside its reduction"),
            Shape::Element(name, axes) => find(plan, name, axes.len()).map(Self::Element),
            Shape::Reduce(..) if reducing => refuse("is a reduction within a reduction, which cannot be claimed"),
            Shape::Reduce(_, term) if !uses_step(term) => refuse("reduces over no axis of an input"),
            Shape::Reduce(function, term) => {
                Ok(Self::Fold { function: *function, once: vec![], every_step: vec![Self::within(term, plan, true)?] })
            }
            Shape::Apply(function, arguments) => {
                let arguments = arguments.iter().map(|argument| Self::within(argument, plan, reducing));
                Ok(Self::apply(*function, arguments.try_collect()?))
            }
        }
    }

    fn apply(function: Function, mut arguments: Vec<Self>) -> Self {
        match function {
            Function::Fma => {
                let addend = arguments.split_off(2);
                Self::apply(Function::Add, [Self::Apply(Function::Mul, arguments)].into_iter().chain(addend).collect())
            }
            Function::Add | Function::Max | Function::Min => {
                let (mut once, mut every_step) = (vec![], vec![]);
                for argument in arguments {
                    match argument {
                        Self::Fold { function: inner, once: more, every_step: steps } if inner == function => {
                            once.extend(more);
                            every_step.extend(steps);
                        }
                        other => once.push(other),
                    }
                }
                Self::Fold { function, once, every_step }
            }
            _ => Self::Apply(function, arguments),
        }
    }

    /// The buffers that it reads, each once.
    pub fn inputs(&self) -> Vec<Id<Buffer>> {
        match self {
            Self::Constant(_) | Self::Scalar(_) => vec![],
            Self::Element(buffer) => vec![*buffer],
            Self::Apply(_, arguments) => arguments.iter().flat_map(Self::inputs).unique().collect(),
            Self::Fold { once, every_step, .. } => {
                every_step.iter().chain(once).flat_map(Self::inputs).unique().collect()
            }
        }
    }
}

fn uses_step(formula: &Formula) -> bool {
    match &*formula.0 {
        Shape::Element(_, axes) => axes.iter().any(|axis| axis.variable == Variable::Step),
        Shape::Apply(_, arguments) => arguments.iter().any(uses_step),
        Shape::Constant(_) | Shape::Scalar(_) | Shape::Reduce(..) => false,
    }
}
