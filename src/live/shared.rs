//! A cluster that the watch edits while reviews read it, without either waiting for the other's work.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::cluster::Cluster;

/// Nearly every review ends within this time, and waiting for that is much cheaper than copying a large cluster.
const GRACE: Duration = Duration::from_millis(20);
const POLL: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct SharedCluster {
    current: Mutex<Arc<Cluster>>,
    /// Held for the whole of an edit, so that an edit made on a copy loses no other.
    editing: Mutex<()>,
}

impl SharedCluster {
    pub fn new(cluster: Cluster) -> Self {
        Self {
            current: Mutex::new(Arc::new(cluster)),
            editing: Mutex::default(),
        }
    }

    /// The cluster as it is now. Later edits do not show in it, however long it is kept.
    pub async fn read(&self) -> Arc<Cluster> {
        self.current.lock().await.clone()
    }

    /// Edits in place once the readers are done. Readers that outlast the grace keep the old cluster to themselves.
    pub(super) async fn edit(&self, edit: impl FnOnce(&mut Cluster)) {
        let _editing = self.editing.lock().await;
        let mut current = self.current.lock().await;
        let grace_ends = Instant::now() + GRACE;
        while Arc::strong_count(&current) > 1 && Instant::now() < grace_ends {
            sleep(POLL).await;
        }
        if let Some(cluster) = Arc::get_mut(&mut current) {
            return edit(cluster);
        }
        let old = current.clone();
        drop(current);
        let edited = tokio::task::block_in_place(move || {
            let mut copy = Cluster::clone(&old);
            // A clone shares these. Left so, they would be copied by a later edit, while readers wait.
            Arc::make_mut(&mut copy.pods);
            Arc::make_mut(&mut copy.pending);
            Arc::make_mut(&mut copy.controllers);
            Arc::make_mut(&mut copy.catalog);
            edit(&mut copy);
            Arc::new(copy)
        });
        let _replaced = std::mem::replace(&mut *self.current.lock().await, edited);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Node;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_reader_that_never_ends_holds_up_no_edit_and_sees_none() {
        let shared = SharedCluster::default();
        let slow_reader = shared.read().await;
        for name in ["first", "second"] {
            shared
                .edit(|cluster| {
                    cluster.nodes.put(Arc::new(Node {
                        name: name.into(),
                        ..Node::default()
                    }))
                })
                .await;
        }
        assert_eq!(
            (
                slow_reader.nodes.all().len(),
                shared.read().await.nodes.all().len()
            ),
            (0, 2)
        );
    }
}
