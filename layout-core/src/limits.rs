//! The sizes past which this crate refuses, so that no input can exhaust time, memory or the stack.

use crate::LayoutError;

/// The deepest nesting of brackets in notation, and the most links in one chain.
pub const NESTING: usize = 64;

/// The most leaves and brackets in one `shape:stride`, counting the shape's alone.
pub const LAYOUT_PARTS: usize = 1024;

/// The longest notation, in bytes.
pub const TEXT_BYTES: usize = 1 << 20;

/// The most threads in one thread map.
pub const THREADS: i64 = 1 << 20;

/// The most cases tried for a question that structure cannot decide.
pub const ENUMERATION: i64 = 1 << 24;

/// What is left of [`ENUMERATION`] while one question is being decided.
pub(crate) struct Budget {
    question: &'static str,
    left: i64,
}

impl Budget {
    /// `question` completes the words "cannot decide".
    pub(crate) fn new(question: &'static str) -> Self {
        Self { question, left: ENUMERATION }
    }

    pub(crate) fn spend(&mut self, cases: i64) -> Result<(), LayoutError> {
        self.left = self.left.saturating_sub(cases);
        if self.left < 0 { Err(LayoutError::Undecided { question: self.question }) } else { Ok(()) }
    }
}
