//! What all commands share.

use std::{io, process::Command};

use crate::support::warpmap;

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let output = Command::new(env!("CARGO_BIN_EXE_warpmap")).args(["completions", "bash"]).stdout(writer).output();
    let output = output.unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn completions_know_the_commands() {
    assert!(warpmap(&["completions", "zsh"]).stdout.contains("banks"));
}
