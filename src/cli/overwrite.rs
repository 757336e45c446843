//! Keeps a report from replacing a file that the run reads.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value as Json;

use crate::paths;
use crate::source::kinds;

/// `inputs` are those that the command line or the config names.
pub fn refuse_named(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let is_device = output.exists() && !output.is_file();
    refuse_if(
        !is_device && inputs.iter().any(|input| real(input) == real(output)),
        output,
    )
}

/// `inputs` are the real paths of what a walk found, and of what rendering read.
pub fn refuse_found(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    refuse_if(
        output.is_file() && inputs.contains(&real(output)) && !is_earlier_report(output),
        output,
    )
}

fn refuse_if(is_input: bool, output: &Path) -> Result<()> {
    ensure!(
        !is_input,
        "the report would overwrite {}, which is an input",
        output.display()
    );
    Ok(())
}

fn real(path: &Path) -> PathBuf {
    // The shell may have opened a file as standard input.
    let path = if paths::is_standard_stream(path) {
        Path::new("/dev/stdin")
    } else {
        path
    };
    paths::real(path)
}

/// A report in a folder that is linted is met by the next run, which may replace it.
fn is_earlier_report(file: &Path) -> bool {
    let Ok(text) = fs::read_to_string(file) else {
        return false;
    };
    match serde_json::from_str::<Json>(&text) {
        Ok(Json::Array(gitlab)) => gitlab.iter().all(|issue| issue.get("check_name").is_some()),
        Ok(json) => {
            (json["findings"].is_array() && json["summary"].is_object())
                || json["runs"][0]["tool"].is_object()
        }
        // Without --format, `-o report.json` holds the human report.
        Err(_) => text.is_empty() || (text.contains(". Checked ") && !kinds::is_manifest(&text)),
    }
}
