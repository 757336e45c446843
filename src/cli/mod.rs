//! The command line.

use std::process::ExitCode;

pub fn run() -> ExitCode {
    ExitCode::from(2)
}
