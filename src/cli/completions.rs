//! `warpmap completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use super::{Cli, Console, Outcome, Verdict};

/// Print a completion script for a shell
#[derive(Args)]
#[command(after_help = "\
Examples:
  warpmap completions bash >> ~/.bash_completion
  warpmap completions zsh > _warpmap        # then move it to a folder of $fpath
  warpmap completions fish > warpmap.fish   # then move it to ~/.config/fish/completions")]
pub struct Completions {
    /// The shell to complete for
    shell: Shell,
}

impl Completions {
    pub fn run(self, console: &Console) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "warpmap", &mut script);
        let script = String::from_utf8_lossy(&script);
        console.answer(|| json!({ "script": script }), || &script)?;
        Ok(Verdict::Holds)
    }
}
