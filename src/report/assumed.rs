//! What a run assumed of each cluster as a whole, and how old its snapshot is.

use chrono::{DateTime, Utc};

use super::Target;
use crate::cluster::Cluster;
use crate::grouping::grouped;
use crate::model::Kind;
use crate::text::{Str, count, some_of};

/// Sentences for the summary. One that does not hold for every target names those for which it does.
pub fn remarks(targets: &[Target]) -> Vec<String> {
    let mut all = Vec::new();
    let mut clusters = 0;
    for target in targets {
        let Some(cluster) = target.cluster else {
            continue;
        };
        clusters += 1;
        let sentences = [
            emptiness(cluster),
            unread(cluster),
            passed_over(cluster),
            age(cluster),
        ];
        for (order, sentence) in sentences.into_iter().enumerate() {
            all.extend(
                sentence.map(|sentence| ((order, sentence), target.name.unwrap_or_default())),
            );
        }
    }
    let remark = |((_, sentence), names): ((usize, String), Vec<&str>)| {
        if names.len() == clusters {
            format!("{sentence}.")
        } else {
            format!("{sentence} (in {}).", some_of(names, 3))
        }
    };
    grouped(all).into_iter().map(remark).collect()
}

fn emptiness(cluster: &Cluster) -> Option<String> {
    if cluster.knows(Kind::Pod, &Str::default()) {
        return None;
    }
    Some(match cluster.pod_count() {
        0 => "The snapshot lists no pods, so its nodes were taken to be empty".into(),
        _ => "The snapshot lists the pods of some namespaces only, so the nodes were taken to hold no others".into(),
    })
}

fn unread(cluster: &Cluster) -> Option<String> {
    if cluster.unread.is_empty() {
        return None;
    }
    Some(format!(
        "Could not be listed or read, and so unknown: {}",
        some_of(&cluster.unread, 5)
    ))
}

fn passed_over(cluster: &Cluster) -> Option<String> {
    if cluster.passed_over.is_empty() {
        return None;
    }
    let kinds = some_of(&cluster.passed_over, 5);
    Some(format!(
        "Passed over in the snapshot, as afflint does not know the kind: {kinds}"
    ))
}

/// A snapshot says nothing of when it was taken, but a cluster seldom goes long without a new pod.
fn age(cluster: &Cluster) -> Option<String> {
    let created = DateTime::parse_from_rfc3339(&cluster.newest_pod)
        .ok()?
        .to_utc();
    let age = match (Utc::now() - created).num_days() {
        ..1 => "less than a day".into(),
        days => count(days, "day"),
    };
    Some(format!(
        "The snapshot's newest pod is {age} old, from {}",
        created.date_naive()
    ))
}
