//! ImageLocality: nodes that already hold the pod's images.

use rustc_hash::FxHashMap;

use crate::cluster::{NodeSet, Nodes};
use crate::model::{ImageId, PodSpec, Workload};
use crate::scheduler::cells::{Cells, FULL_SCORE};
use crate::scheduler::framework::{CycleState, PodInfo, Score};
use crate::scheduler::topology_counts::Levels;

const LEAST_BYTES: i64 = 23 << 20;
const MOST_BYTES_PER_CONTAINER: i64 = 1000 << 20;

/// The size of each image that a workload uses, and the nodes that hold it.
pub struct Images(FxHashMap<ImageId, (i64, NodeSet)>);

fn images_of(spec: &PodSpec) -> impl Iterator<Item = ImageId> {
    spec.all_containers().map(|(_, _, container)| {
        match container.image.rfind(':') > container.image.rfind('/') {
            true => ImageId::of(&container.image),
            false => ImageId::of(&format!("{}:latest", container.image)),
        }
    })
}

impl Images {
    pub fn new<'a>(nodes: &Nodes, workloads: impl Iterator<Item = &'a Workload>) -> Self {
        let used = workloads.flat_map(|workload| images_of(&workload.spec));
        let mut images: FxHashMap<_, (i64, NodeSet)> =
            used.map(|image| (image, Default::default())).collect();
        for node_id in nodes.all().iter() {
            for (image, bytes) in &nodes.get(node_id).images {
                if let Some((size, holders)) = images.get_mut(image) {
                    *size = (*bytes).clamp(0, 1 << 40);
                    holders.insert(node_id);
                }
            }
        }
        images.retain(|_, (size, _)| *size > 0);
        Self(images)
    }

    fn levels(&self, nodes: &Nodes, spec: &PodSpec) -> Levels {
        let mut sums: Levels = Vec::new();
        for (size, holders) in images_of(spec).filter_map(|image| self.0.get(&image)) {
            // An image that few nodes hold counts for less, so that its pods do not pile up there.
            let bytes = (*size as f64 * (holders.len() as f64 / nodes.all().len() as f64)) as i64;
            if sums.is_empty() {
                sums.push((0, nodes.all().clone()));
            }
            let parts = sums.iter().flat_map(|(sum, nodes)| {
                [
                    (sum + bytes, nodes.and(holders)),
                    (*sum, nodes.without(holders)),
                ]
            });
            sums = parts.filter(|(_, nodes)| !nodes.is_empty()).collect();
        }
        let most = MOST_BYTES_PER_CONTAINER * spec.all_containers().count() as i64;
        let score = |sum: i64| {
            FULL_SCORE * (sum.clamp(LEAST_BYTES, most) - LEAST_BYTES) / (most - LEAST_BYTES)
        };
        sums.into_iter()
            .map(|(sum, nodes)| (score(sum), nodes))
            .filter(|(score, _)| *score > 0)
            .collect()
    }
}

struct ImageLocality(Levels);

pub fn pre_score<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Score + 'a>> {
    let levels = state
        .handle
        .images
        .levels(state.nodes(), &info.admitted.workload.spec);
    if levels.is_empty() {
        None
    } else {
        Some(Box::new(ImageLocality(levels)))
    }
}

impl Score for ImageLocality {
    fn score(&self, cells: &mut Cells, _: &NodeSet) {
        cells.add_levels(&self.0);
        cells.normalise(|raw, _, _| raw);
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_scores, node_with_status};

    #[test]
    fn a_node_with_a_large_image_wins() {
        let holding = |name, image: &str, bytes: u64| {
            let images = format!("images: [{{names: ['{image}'], sizeBytes: {bytes}}}]");
            node_with_status(
                name,
                "",
                "",
                &format!("allocatable: {{cpu: 4, memory: 16Gi, pods: 110}}, {images}"),
            )
        };
        let cluster = [
            holding("a", "large:latest", 900 << 20),
            holding("b", "small:1", 10 << 20),
        ];
        assert_scores(
            &cluster,
            &[
                ("containers: [{name: main, image: large}]", "a"),
                ("containers: [{name: main, image: 'large:2'}]", "a b"),
                ("containers: [{name: main, image: 'small:1'}]", "a b"),
            ],
        );
    }
}
