//! A cluster that the watch edits while reviews read it, without either waiting long for the other.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::cluster::Cluster;

/// Nearly every review ends within this time, and waiting for that is cheaper than copying a large cluster's indexes.
const GRACE: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct SharedCluster(Mutex<Arc<Cluster>>);

impl SharedCluster {
    pub fn new(cluster: Cluster) -> Self {
        Self(Mutex::new(Arc::new(cluster)))
    }

    /// The cluster as it is now. Later edits do not show in it, however long it is kept.
    pub async fn read(&self) -> Arc<Cluster> {
        self.0.lock().await.clone()
    }

    /// Edits in place once the readers are done. Those that outlast the grace keep the old cluster, and only the parts
    /// that change are copied.
    pub(super) async fn edit(&self, edit: impl FnOnce(&mut Cluster)) {
        let mut current = self.0.lock().await;
        let grace_ends = Instant::now() + GRACE;
        while Arc::strong_count(&current) > 1 && Instant::now() < grace_ends {
            sleep(POLL).await;
        }
        edit(Arc::make_mut(&mut current));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Node;

    #[tokio::test]
    async fn a_reader_that_never_ends_holds_up_no_edit_and_sees_none() {
        let shared = SharedCluster::default();
        let slow_reader = shared.read().await;
        for name in ["first", "second"] {
            let node = Arc::new(Node {
                name: name.into(),
                ..Node::default()
            });
            shared.edit(|cluster| cluster.nodes.put(node)).await;
        }
        assert_eq!(slow_reader.nodes.all().len(), 0);
        assert_eq!(shared.read().await.nodes.all().len(), 2);
    }
}
