//! Runs the command, and reads reference records.

use std::{fs, path::Path};

use assert_cmd::Command;
use serde_json::Value;

/// The root of the repository.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What one run of the command did.
#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Asserts that the input was refused, for a reason that mentions `cause`.
    #[track_caller]
    pub fn assert_refused(&self, cause: &str) {
        assert!(self.status == 2 && self.stdout.is_empty() && self.stderr.contains(cause), "no `{cause}`: {self:#?}");
    }
}

pub fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_warpmap"))
}

pub fn warpmap(args: &[&str]) -> Run {
    Run::of(command().args(args))
}

/// The records of a JSON Lines file, named from the repository's root.
pub fn records(path: &str) -> Vec<Value> {
    let lines = fs::read_to_string(Path::new(ROOT).join(path)).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
