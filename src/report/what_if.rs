//! The change, its cures, the pods' fates and the table of losses, as sections of a report and as JSON.

use serde_json::{Map, Value, json};

use super::{Extra, Row, Scenario, Section, Tone, resize};
use crate::diagnostic::{Finding, Severity};
use crate::engine::what_if::{self, Cell, Details, Downtime, Fate, Fates, Losses, Upgrade, noun};
use crate::grouping::grouped;
use crate::outcome::Replacement;
use crate::text::{count, some_of};

/// Past this many domains, each workload's row lists those that matter.
const MOST_COLUMNS: usize = 8;

impl Details {
    /// With many domains, the JSON costs more than all the rest.
    pub fn extra(&self, with_json: bool) -> Extra {
        let sections: Vec<_> = [
            lines("Change", self.steps.clone()),
            lines(
                "Cured",
                self.cured
                    .iter()
                    .map(|one| format!("[{}] {}", one.rule, one.headline))
                    .collect(),
            ),
            lines("Broken before, and worse now", self.worsened.clone()),
            lines(
                "Not judged, as the API server would refuse them",
                self.refused.clone(),
            ),
        ]
        .into_iter()
        .flatten()
        .chain(self.fates_worth_telling().map(fates_section))
        .chain(self.upgrade.as_ref().map(upgrade_section))
        .chain(self.losses.as_ref().map(losses_section))
        .chain(self.resized.as_ref().map(resize::section))
        .chain(downtime_section(&self.downtime))
        .collect();
        let mut json = Map::new();
        if with_json {
            json.insert("whatIf".into(), self.json());
        }
        Extra {
            scenario: Some(self.scenario()),
            sections,
            json,
        }
    }

    /// That the steps harm no pod would mislead, where a roll or a loss follows them.
    fn fates_worth_telling(&self) -> Option<&Fates> {
        let has_sequel = self.upgrade.is_some() || self.losses.is_some() || self.resized.is_some();
        self.fates
            .as_ref()
            .filter(|fates| !has_sequel || !fates.harmed.is_empty())
    }

    fn scenario(&self) -> Scenario {
        if let Some(resized) = &self.resized {
            return Scenario {
                question: resize::question(resized),
                state: "after the drains".into(),
                is_blocked: self.is_drain_blocked(),
            };
        }
        let Some(losses) = &self.losses else {
            let (question, state) = match self.upgrade {
                Some(_) => (
                    "What if the nodes are replaced one at a time",
                    "before any node is replaced",
                ),
                None if self.is_drain_blocked() => (
                    "What if the cluster is changed",
                    "only if the blocked drain is forced",
                ),
                None => ("What if the cluster is changed", "after the change"),
            };
            return Scenario {
                question: question.into(),
                state: state.into(),
                is_blocked: self.is_drain_blocked(),
            };
        };
        let domain = noun(&losses.key);
        let changed = if self.steps.is_empty() {
            ""
        } else {
            "the cluster is changed, and then "
        };
        Scenario {
            question: format!("What if {changed}each {domain} is lost in turn"),
            state: format!("before any {domain} is lost"),
            is_blocked: self.is_drain_blocked(),
        }
    }

    fn json(&self) -> Value {
        let cured = |one: &Finding| json!({"rule": one.rule, "workload": one.workload, "message": one.headline});
        json!({
            "change": self.steps,
            "cured": self.cured.iter().map(cured).collect::<Value>(),
            "pods": self.fates.as_ref().map_or(&[][..], |fates| &fates.harmed),
            "down": self.downtime.iter().map(|one| one.id.as_str()).collect::<Value>(),
            "unharmedPods": self.fates.as_ref().map(|fates| fates.unharmed),
            "roll": self.upgrade.as_ref().map(upgrade_json),
            "resize": self.resized.as_ref().map(resize::json),
            "domains": self.losses.iter().flat_map(losses_json).collect::<Value>(),
        })
    }
}

fn lines(title: &str, lines: Vec<String>) -> Option<Section> {
    (!lines.is_empty()).then(|| Section {
        title: title.into(),
        lines,
        ..Section::default()
    })
}

fn downtime_section(downtime: &[Downtime]) -> Option<Section> {
    if downtime.is_empty() {
        return None;
    }
    let row = |one: &Downtime| Row {
        title: one.title.clone(),
        workload: one.id.clone(),
        cells: vec![(one.pods.to_string(), Some(Tone::Unsure))],
    };
    let all = count(downtime.len(), "workload");
    Some(Section {
        title: "Downtime".into(),
        lines: vec![format!(
            "All the pods of {all} stop at once, and none runs until a replacement starts."
        )],
        header: ["workload", "pods"].map(String::from).into(),
        rows: downtime.iter().map(row).collect(),
    })
}

fn fates_section(fates: &Fates) -> Section {
    let mut pods = Vec::new();
    for harm in &fates.harmed {
        let replacement = if harm.fate == Fate::EvictionBlocked {
            Replacement::Stuck
        } else {
            harm.replacement
        };
        pods.push((
            (replacement, harm.fate, &harm.title, &harm.workload),
            &harm.node,
        ));
    }
    let groups = grouped(pods);
    let row = |((replacement, fate, title, workload), mut nodes): (
        (Replacement, Fate, &String, &String),
        Vec<&String>,
    )| {
        let pods = nodes.len();
        nodes.sort();
        nodes.dedup();
        let is_blocked = fate == Fate::EvictionBlocked;
        let fate = match fate {
            Fate::EvictionBlocked => "eviction refused".into(),
            Fate::NodeGone => "gone with the node".into(),
            Fate::Evicted { after_seconds: 0 } => "evicted at once".into(),
            Fate::Evicted { after_seconds } => format!("evicted after {after_seconds}s"),
            Fate::Deselected => "removed by its DaemonSet".into(),
            Fate::CannotReturn => "still running".to_owned(),
        };
        let words = match replacement {
            _ if is_blocked => "blocks the drain",
            Replacement::Stuck => "cannot come back",
            Replacement::Unsure => "may not come back",
            Replacement::NewNodes => "waits for new nodes",
            Replacement::NoController => "nothing recreates it",
            Replacement::Fits => "placed again",
        };
        let replacement = (words.into(), Some(outcome(replacement)));
        let cells = vec![
            (pods.to_string(), None),
            (fate, None),
            replacement,
            (some_of(nodes, 2), None),
        ];
        Row {
            title: title.clone(),
            workload: workload.clone(),
            cells,
        }
    };
    let number = |fate| fates.harmed.iter().filter(|harm| harm.fate == fate).count();
    let staying = number(Fate::CannotReturn);
    let blocked = number(Fate::EvictionBlocked);
    let held = if blocked > 0 {
        format!("{blocked} held by a disruption budget, ")
    } else {
        String::new()
    };
    let totals = format!(
        "{held}{} evicted or drained, {staying} still running but unable to come back, {} unharmed.",
        fates.harmed.len() - staying - blocked,
        fates.unharmed
    );
    let header = ["workload", "pods", "fate", "replacement", "on"]
        .map(String::from)
        .into();
    Section {
        title: "Running pods".into(),
        lines: vec![totals],
        header,
        rows: groups.into_iter().map(row).collect(),
    }
}

fn outcome(replacement: Replacement) -> Tone {
    match replacement {
        Replacement::Stuck => Tone::Stuck,
        Replacement::Unsure | Replacement::NewNodes | Replacement::NoController => Tone::Unsure,
        Replacement::Fits => Tone::Sound,
    }
}

fn word(replacement: Replacement) -> &'static str {
    match replacement {
        Replacement::Stuck => "stuck",
        Replacement::Unsure => "unsure",
        Replacement::NewNodes => "new nodes",
        Replacement::NoController => "gone",
        Replacement::Fits => "ok",
    }
}

fn upgrade_section(upgrade: &Upgrade) -> Section {
    let all = upgrade.nodes.len();
    let spare = count(upgrade.surge, "spare node");
    let mut lines = vec![format!(
        "roll {}: {}, one at a time, with {spare}",
        upgrade.selector,
        count(all, "node")
    )];
    match &upgrade.stop {
        None => lines.push("Every node is replaced.".into()),
        Some((position, finding)) => {
            let verb = if finding.severity() == Severity::Error {
                "stops"
            } else {
                "may stop"
            };
            lines.push(format!(
                "It {verb} at {}, with {position} of {all} replaced:",
                upgrade.nodes[*position]
            ));
            lines.push(finding.cause());
        }
    }
    Section {
        title: "Upgrade".into(),
        lines,
        ..Section::default()
    }
}

fn upgrade_json(upgrade: &Upgrade) -> Value {
    let stop = upgrade.stop.as_ref().map(|(position, finding)| {
        let certain = finding.severity() == Severity::Error;
        json!({"node": upgrade.nodes[*position], "workload": finding.workload, "message": finding.cause(), "certain": certain})
    });
    let replaced = upgrade
        .stop
        .as_ref()
        .map_or(upgrade.nodes.len(), |(position, _)| *position);
    json!({"nodes": upgrade.nodes, "surge": upgrade.surge, "replaced": replaced, "stop": stop})
}

fn losses_section(losses: &Losses) -> Section {
    let is_wide = losses.domains.len() > MOST_COLUMNS;
    let mut rows = Vec::new();
    for row in &losses.rows {
        let worst = row
            .cells
            .iter()
            .map(|(_, cell)| cell.replacement)
            .min()
            .unwrap_or(Replacement::Fits);
        let cells = if is_wide {
            worst_case(losses, row, worst)
        } else {
            each_case(losses, row)
        };
        let rank = if row.is_broken { None } else { Some(worst) };
        rows.push((
            row.is_broken,
            rank,
            Row {
                title: row.title.clone(),
                workload: row.id.clone(),
                cells,
            },
        ));
    }
    rows.sort();
    let columns: Vec<String> = match is_wide {
        true => vec!["at worst".into(), "without".into()],
        false => losses
            .domains
            .iter()
            .map(|loss| loss.value.to_string())
            .collect(),
    };
    Section {
        title: format!("Losing each {} in turn", noun(&losses.key)),
        lines: vec![
            "Replicas left running, and whether the rest can be placed again (ok) or not (stuck)."
                .into(),
        ],
        header: ["workload".into()].into_iter().chain(columns).collect(),
        rows: rows.into_iter().map(|(.., row)| row).collect(),
    }
}

fn cell_text(row: &what_if::Row, Cell { left, replacement }: Cell) -> (String, Option<Tone>) {
    let all = row.nodes.len();
    match row.is_broken {
        true => (format!("{left}/{all} broken"), None),
        false => (
            format!("{left}/{all} {}", word(replacement)),
            Some(outcome(replacement)),
        ),
    }
}

fn each_case(losses: &Losses, row: &what_if::Row) -> Vec<(String, Option<Tone>)> {
    let mut cells = vec![
        Cell {
            left: row.nodes.len(),
            replacement: Replacement::Fits
        };
        losses.domains.len()
    ];
    for (domain, cell) in &row.cells {
        cells[*domain] = *cell;
    }
    cells.into_iter().map(|cell| cell_text(row, cell)).collect()
}

fn worst_case(
    losses: &Losses,
    row: &what_if::Row,
    worst: Replacement,
) -> Vec<(String, Option<Tone>)> {
    let left = row
        .cells
        .iter()
        .map(|(_, cell)| cell.left)
        .min()
        .unwrap_or(row.nodes.len());
    let to_blame = row.cells.iter().filter(|(_, cell)| match worst {
        _ if row.is_broken => cell.left == left,
        Replacement::Fits => cell.left == left,
        _ => cell.replacement == worst,
    });
    let domains = some_of(
        to_blame.map(|(domain, _)| &losses.domains[*domain].value),
        3,
    );
    vec![
        cell_text(
            row,
            Cell {
                left,
                replacement: worst,
            },
        ),
        (domains, None),
    ]
}

fn losses_json(losses: &Losses) -> impl Iterator<Item = Value> {
    let mut touched = vec![Vec::new(); losses.domains.len()];
    for row in &losses.rows {
        for (domain, Cell { left, replacement }) in &row.cells {
            touched[*domain]
                .push(json!({"id": row.id, "running": row.nodes.len(), "left": left, "replacement": replacement}));
        }
    }
    losses.domains.iter().zip(touched).map(|(loss, workloads)| {
        let mut domain = json!({"key": losses.key, "value": loss.value, "nodes": loss.nodes});
        domain["workloads"] = Value::Array(workloads);
        domain
    })
}
