//! Answers go to standard output and all else to standard error. Styles are dropped for pipes and `NO_COLOR`.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use clap::builder::styling::{AnsiColor, Style};
use serde_json::Value;

use super::Failure;

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default().bold();

pub struct Console {
    json: bool,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Prints the answer in the form that was asked for. The other form is never built.
    pub fn answer<T: Display>(&self, json: impl FnOnce() -> Value, text: impl FnOnce() -> T) -> Result<(), Failure> {
        if self.json { self.print(json()) } else { self.print(text()) }
    }

    /// Prints `text` and one line break. A reader that has gone, such as `head`, is no failure.
    pub fn print(&self, text: impl Display) -> Result<(), Failure> {
        match writeln!(anstream::stdout().lock(), "{}", text.to_string().trim_end_matches('\n')) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::refused(format!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Prints a hint or a notice.
    pub fn note(&self, text: impl Display) {
        remark(NOTE, "note", text);
    }

    pub fn error(&self, failure: &Failure) {
        remark(BAD, "error", failure);
    }
}

fn remark(style: Style, label: &str, text: impl Display) {
    // If standard error is closed too, there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}: {text}");
}
