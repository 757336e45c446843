//! Runs a renderer: no shell, no standard input, and a time limit.

use std::io::{self, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::interrupt;
use crate::source::encoding::read_text;

const LONGEST_MESSAGE: usize = 400;

/// Why a root gave no manifests.
#[derive(Clone)]
pub struct Failure {
    pub message: String,
    pub help: Option<String>,
}

impl Failure {
    pub fn new(message: impl Into<String>, help: &str) -> Self {
        Self {
            message: message.into(),
            help: Some(help.to_owned()),
        }
    }

    pub fn not_installed(tools: &str) -> Self {
        Self::new(
            format!("{tools} is not on the PATH"),
            "install it, or pass --no-render to skip what needs it",
        )
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self {
            message: error.to_string(),
            help: None,
        }
    }
}

/// The standard output of a command that succeeds, or `None` if there is no such program.
pub fn run(command: &mut Command, limit: Duration) -> Result<Option<String>, Failure> {
    let name = command.get_program().to_string_lossy().into_owned();
    let failure = |cause: &dyn std::fmt::Display| Failure {
        message: format!("{name}: {cause}"),
        help: None,
    };
    // Files, unlike pipes, neither fill up nor stay open in a grandchild.
    let (mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command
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
    let stream = if status.success() {
        &mut output
    } else {
        &mut errors
    };
    let size = stream.metadata()?.len();
    stream.rewind()?;
    let text =
        read_text(stream, size).map_err(|error| failure(&format!("its output is {error}")))?;
    match complaint(&text) {
        _ if status.success() => Ok(Some(text)),
        Some(complaint) => Err(failure(&complaint)),
        None => Err(failure(&status)),
    }
}

/// A tool's error on one line. Both tools chain their causes, so the end says most.
fn complaint(errors: &str) -> Option<String> {
    let start = ["Error: ", "error: "]
        .iter()
        .find_map(|mark| errors.find(mark).map(|at| at + mark.len()));
    let lines = errors[start.unwrap_or(0)..]
        .lines()
        .filter(|line| !line.starts_with("Use --debug"));
    let mut text = lines
        .flat_map(str::split_whitespace)
        .collect::<Vec<_>>()
        .join(" ");
    if let Ok(here) = std::env::current_dir()
        && here.parent().is_some()
    {
        text = text.replace(
            &format!("{}{}", here.display(), std::path::MAIN_SEPARATOR),
            "",
        );
    }
    let cut = text.ceil_char_boundary(text.len().saturating_sub(LONGEST_MESSAGE));
    (!text.is_empty()).then(|| {
        if cut == 0 {
            text.clone()
        } else {
            format!("…{}", &text[cut..])
        }
    })
}
