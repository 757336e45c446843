//! One JSON object a line on standard error. A reader that falls behind loses lines and never delays a review.

use std::io::Write;
use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

const BACKLOG: usize = 4096;

enum Entry {
    Line(String),
    Flush(SyncSender<()>),
}

static WRITER: LazyLock<SyncSender<Entry>> = LazyLock::new(|| {
    let (sender, entries) = sync_channel(BACKLOG);
    std::thread::spawn(move || {
        for entry in entries {
            match entry {
                Entry::Line(line) => std::io::stderr().write_all(line.as_bytes()).ok(),
                Entry::Flush(done) => done.send(()).ok(),
            };
        }
    });
    sender
});

#[derive(Serialize)]
struct Line<'a> {
    time: String,
    level: &'a str,
    message: &'a str,
    #[serde(flatten)]
    fields: Value,
}

fn write(level: &str, message: &str, fields: Value) {
    if let Ok(line) = serde_json::to_string(&Line {
        time: format!("{:.3}", Timestamp::now()),
        level,
        message,
        fields,
    }) {
        WRITER.try_send(Entry::Line(line + "\n")).ok();
    }
}

pub fn info(message: &str, fields: Value) {
    write("info", message, fields);
}

pub fn warn(message: &str, fields: Value) {
    write("warn", message, fields);
}

pub fn error(message: &str, fields: Value) {
    write("error", message, fields);
}

/// Gives the lines that are still queued a moment to be written.
pub fn flush() {
    let (done, wait) = sync_channel(1);
    if WRITER.try_send(Entry::Flush(done)).is_ok() {
        wait.recv_timeout(Duration::from_secs(1)).ok();
    }
}
