//! Refusals: what is wrong with a plan before anything is simulated, or is past a limit of ours.

use itertools::Itertools;

use crate::ir::Program;

/// Why kernels and arguments make no plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The number of arguments is wrong.
    #[error("`{kernel}` takes the arguments [{}], but {given} were given", .expected.join(", "))]
    #[non_exhaustive]
    Arguments {
        /// The kernel's name.
        kernel: String,
        /// The names of its parameters.
        expected: Vec<String>,
        /// The number of arguments.
        given: usize,
    },
    /// An argument, or something computed from the arguments, breaks a rule.
    #[error("`{name}` {rule}")]
    #[non_exhaustive]
    Invalid {
        /// The parameter, tensor or kernel.
        name: String,
        /// The rule, with the numbers.
        rule: String,
    },
    /// The launch as a whole breaks a rule.
    #[error("the launch {rule}")]
    #[non_exhaustive]
    Launch {
        /// The rule, with the numbers.
        rule: String,
    },
}

impl PlanError {
    pub(crate) fn unless(holds: bool, name: &str, rule: impl FnOnce() -> String) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::invalid(name, rule())) }
    }

    pub(crate) fn of_launch_unless(holds: bool, rule: impl FnOnce() -> String) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Launch { rule: rule() }) }
    }

    pub(crate) fn invalid(name: &str, rule: impl Into<String>) -> Self {
        Self::Invalid { name: name.to_owned(), rule: rule.into() }
    }

    /// Names the largest argument that alone keeps `program` from being accepted, and the most that it may be.
    pub(crate) fn too_large(
        program: &Program,
        arguments: &[i64],
        cause: &str,
        accepts: impl Fn(&[i64]) -> bool,
    ) -> Self {
        let places = (0..arguments.len()).sorted_by_key(|&place| std::cmp::Reverse(arguments[place]));
        for place in places {
            let parameter = &program.parameters.items()[place];
            let accepts = |multiples: i64| {
                let mut changed = arguments.to_vec();
                changed[place] = multiples * parameter.multiple_of;
                accepts(&changed)
            };
            let mut accepted = 1;
            let mut refused = arguments[place] / parameter.multiple_of;
            if refused <= accepted || !accepts(accepted) {
                continue;
            }
            while refused - accepted > 1 {
                let middle = accepted.midpoint(refused);
                *(if accepts(middle) { &mut accepted } else { &mut refused }) = middle;
            }
            let most = accepted * parameter.multiple_of;
            let rule = format!(
                "is {}, but may be {most} at most, since `{}` {cause}; split the work along `{}`",
                arguments[place], program.name, parameter.name
            );
            return Self::invalid(&parameter.name, rule);
        }
        Self::invalid(&program.name, cause)
    }
}
