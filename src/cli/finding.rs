//! One line or paragraph of a check's answer.

use std::fmt::{self, Display};

use super::console::{BAD, GOOD};

/// Something that holds, or a fault with its place, its rule and a fix.
pub struct Finding {
    /// The kind of fault, unless this holds.
    fault: Option<&'static str>,
    summary: String,
    details: Vec<(&'static str, String)>,
}

impl Finding {
    pub fn holds(summary: impl Display) -> Self {
        Self { fault: None, summary: summary.to_string(), details: Vec::new() }
    }

    pub fn fault(kind: &'static str, summary: impl Display) -> Self {
        Self { fault: Some(kind), ..Self::holds(summary) }
    }

    pub fn at(self, place: impl Display) -> Self {
        self.with("--> ", place)
    }

    pub fn rule(self, rule: impl Display) -> Self {
        self.with("rule: ", rule)
    }

    pub fn fix(self, fix: impl Display) -> Self {
        self.with("fix:  ", fix)
    }

    pub fn is_fault(&self) -> bool {
        self.fault.is_some()
    }

    fn with(mut self, label: &'static str, text: impl Display) -> Self {
        self.details.push((label, text.to_string()));
        self
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (style, label) = self.fault.map_or((GOOD, "ok"), |kind| (BAD, kind));
        write!(f, "{style}{label}{style:#}: {}", self.summary)?;
        self.details.iter().try_for_each(|(label, text)| {
            write!(f, "\n  {label}{}", text.replace('\n', &format!("\n  {:1$}", "", label.len())))
        })
    }
}

/// `1 wavefront`, or `4 wavefronts`.
pub fn count(number: impl Into<i64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
