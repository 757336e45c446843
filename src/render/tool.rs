//! Runs a renderer: no shell, no standard input, none of a git hook's variables, and a time limit.

use std::fs::File;
use std::io::{self, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use super::failure::Failure;
use crate::source::encoding::read_text;
use crate::{git, interrupt};

/// What a command that succeeded has written.
pub struct Streams {
    pub output: String,
    pub errors: String,
}

/// The standard output of a command that succeeds, or `None` if there is no such program.
pub fn run(command: &mut Command, limit: Duration) -> Result<Option<String>, Failure> {
    Ok(streams_of(command, limit)?.map(|streams| streams.output))
}

pub fn streams_of(command: &mut Command, limit: Duration) -> Result<Option<Streams>, Failure> {
    let name = command.get_program().to_string_lossy().into_owned();
    let failure = |cause: &dyn std::fmt::Display| Failure::saying(format!("{name}: {cause}"));
    // Files, unlike pipes, neither fill up nor stay open in a grandchild.
    let output = tempfile::tempfile()?;
    let errors = tempfile::tempfile()?;
    git::isolate(command)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(errors.try_clone()?);
    let mut child = match interrupt::spawn(command) {
        Ok(child) => child,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(failure(&error)),
    };
    let Some(status) = child.value.wait_timeout(limit)? else {
        child.kill()?;
        let message = format!("{name} did not finish within {} s", limit.as_secs_f32());
        return Err(Failure::new(message, "raise --render-timeout"));
    };
    let text_of = |mut stream: File| {
        let size = stream.metadata()?.len();
        stream.rewind()?;
        read_text(stream, size).map_err(|error| failure(&format!("its output is {error}")))
    };
    if status.success() {
        return Ok(Some(Streams {
            output: text_of(output)?,
            errors: text_of(errors).unwrap_or_default(),
        }));
    }
    match complaint(&text_of(errors)?) {
        complaint if complaint.trim().is_empty() => Err(failure(&status)),
        complaint => Err(failure(&complaint)),
    }
}

/// A tool's error, without the warnings before it and the advice after it.
fn complaint(errors: &str) -> String {
    let start = ["Error: ", "error: "]
        .iter()
        .find_map(|mark| errors.find(mark).map(|at| at + mark.len()));
    let lines = errors[start.unwrap_or(0)..]
        .lines()
        .filter(|line| !line.starts_with("Use --debug"));
    lines.collect::<Vec<_>>().join("\n")
}
