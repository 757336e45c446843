//! How many replicas a workload has once it is applied.

use crate::model::{Controller, ReplicasSource, Workload};
use crate::simulation::Context;

pub struct Scale {
    pub replicas: u64,
    /// Its autoscaler's minimum and maximum.
    pub least: Option<u64>,
    pub most: Option<u64>,
}

pub fn scale(context: Context, workload: &Workload) -> Scale {
    let autoscaler = context
        .applied()
        .into_iter()
        .find_map(|catalog| catalog.autoscaler_of(workload));
    // An autoscaler leaves a workload that is scaled to zero alone.
    let mut scale = match autoscaler {
        Some(autoscaler) if workload.replicas > 0 => {
            let least = autoscaler
                .min_replicas
                .known()
                .unwrap_or(1)
                .max(0)
                .unsigned_abs();
            let most = autoscaler
                .max_replicas
                .known()
                .and_then(|most| u64::try_from(most).ok());
            // One that may scale to zero still starts with a pod.
            let running = running_replicas(context, workload).unwrap_or(least.max(1));
            Scale {
                replicas: running.min(most.unwrap_or(running)).max(least),
                least: Some(least),
                most,
            }
        }
        None if leaves_its_count_alone(workload) => Scale {
            replicas: running_replicas(context, workload).unwrap_or(workload.replicas),
            least: None,
            most: None,
        },
        _ => Scale {
            replicas: workload.replicas,
            least: None,
            most: None,
        },
    };
    // A paused Deployment makes no pod from the template that is being applied.
    if workload.is_paused() && !context.cluster().runs_template_of(workload).certain() {
        scale.replicas = scale
            .replicas
            .min(running_replicas(context, workload).unwrap_or(0));
    }
    scale
}

fn leaves_its_count_alone(workload: &Workload) -> bool {
    workload.replicas_source == ReplicasSource::Absent
        && matches!(
            workload.controller,
            Controller::Deployment { .. } | Controller::StatefulSet(_)
        )
}

/// `None` where the snapshot shows neither its controller nor a pod of it.
fn running_replicas(context: Context, workload: &Workload) -> Option<u64> {
    let cluster = context.cluster();
    if let Some(controller) = cluster.controller_of(workload) {
        return Some(controller.workload.replicas);
    }
    let pods = cluster
        .pods
        .of_workload(&workload.kind, &workload.namespace, &workload.name);
    match pods.filter(|(_, running)| !running.pod.terminating).count() {
        0 => None,
        pods => Some(pods as u64),
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{admitted, node, object, workload};

    #[test]
    fn the_running_count_stands_unless_the_manifest_owns_it() {
        let autoscaler = "metadata: {name: web, namespace: default}\n\
                          spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 5}";
        let autoscaler = &*object("autoscaling/v2", "HorizontalPodAutoscaler", autoscaler);
        // The manifest's spec, what else is applied, the replicas that run, and the replicas and maximum that follow.
        let rows = [
            ("replicas: 3", "", Some(4), (3, None)),
            ("", "", Some(4), (4, None)),
            ("", "", None, (1, None)),
            ("replicas: 3", autoscaler, None, (2, Some(5))),
            ("", autoscaler, Some(4), (4, Some(5))),
            ("", autoscaler, Some(9), (5, Some(5))),
            ("replicas: 0", autoscaler, Some(4), (0, None)),
            ("replicas: 3, paused: true", "", None, (0, None)),
        ];
        for (spec, others, running, expected) in rows {
            let mut cluster = vec![node("a", "", "")];
            cluster.extend(
                running.map(|replicas: u8| {
                    workload("Deployment", &format!("replicas: {replicas}"), "")
                }),
            );
            let manifests = workload("Deployment", spec, "") + others;
            let scale = admitted(&cluster, &manifests, |context, admitted| {
                super::scale(context, &admitted.workload)
            });
            assert_eq!((scale.replicas, scale.most), expected, "{manifests}");
        }
    }
}
