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

#[test]
fn every_command_shows_examples() {
    let help = warpmap(&["--help"]).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"banks"), "{help}");
    for command in commands.into_iter().filter(|&command| command != "help") {
        assert!(warpmap(&[command, "--help"]).stdout.contains(&format!("  warpmap {command}")), "{command}");
    }
}
