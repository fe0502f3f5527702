//! An error in notation, and its place.

use std::ops::Range;

use super::syntax::Name;
use crate::{ConfigError, LayoutError};

const LONGEST_NAME: usize = 80;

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

    /// An unknown name, with the likeliest of the known ones.
    pub(super) fn unknown(name: &Name<'_>, kind: &str, known: impl IntoIterator<Item = String>) -> Self {
        let typed: String = name.text.chars().take(LONGEST_NAME).collect();
        let likeness = |known: &str| {
            let [typed, known] = [&typed, known].map(|name| name.to_lowercase().replace('_', ""));
            strsim::normalized_levenshtein(&typed, &known) + if known.contains(&typed) { 0.3 } else { 0.0 }
        };
        let scored = known.into_iter().map(|known| (likeness(&known), known)).filter(|&(likeness, _)| likeness >= 0.6);
        let suggestion = scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, known)| known);
        Self { suggestion, ..Self::new(&name.span, format!("`{typed}` is not {kind}")) }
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

/// An error that may not have its place yet.
pub(super) enum Failure {
    Placed(ParseError),
    Refused(String),
}

impl Failure {
    pub fn at(self, span: &Range<usize>) -> ParseError {
        match self {
            Self::Placed(error) => error,
            Self::Refused(message) => ParseError::new(span, message),
        }
    }
}

impl From<ParseError> for Failure {
    fn from(error: ParseError) -> Self {
        Self::Placed(error)
    }
}

impl From<LayoutError> for Failure {
    fn from(error: LayoutError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Refused(error.to_string())
    }
}
