//! What makes pods and was not judged.

use super::rules::NOT_CHECKED;
use crate::diagnostic::{Finding, Impact};
use crate::render::Unchecked;

pub fn release(
    Unchecked {
        subject,
        at,
        chart,
        cause,
        help,
    }: Unchecked,
) -> Finding {
    let chart = chart.map(|url| format!(" ({url})")).unwrap_or_default();
    let finding = Finding::new(
        NOT_CHECKED,
        Impact::Flaw,
        at,
        format!("{subject}{chart} was not checked"),
        cause,
    );
    Finding {
        workload: Some(subject.id()),
        help,
        ..finding
    }
}
