//! An error in notation, and its place.

use std::ops::Range;

/// Notation that cannot be read, or that asks for something that is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", suggestion.as_ref().map(|name| format!("; did you mean `{name}`?")).unwrap_or_default())]
pub struct ParseError {
    message: String,
    span: Range<usize>,
    suggestion: Option<String>,
}

impl ParseError {
    pub(super) fn new(span: &Range<usize>, message: impl ToString) -> Self {
        Self { message: message.to_string(), span: span.clone(), suggestion: None }
    }

    /// What is wrong, without the suggestion.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The bytes of the text that are at fault. It is empty where something is missing at the end.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// The name that was probably meant.
    pub fn suggestion(&self) -> Option<&str> {
        self.suggestion.as_deref()
    }
}
