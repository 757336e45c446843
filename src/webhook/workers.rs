//! The threads that reviews run on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// More than the cores, so that slow reviews share those with quick ones rather than making them queue. Each costs
/// memory for as long as the server runs.
const MOST_AT_ONCE: usize = 16;

/// Each worker is a pool of one thread. In a common pool, the parallel steps of one review would wait for another's.
pub struct Workers {
    idle: Mutex<Vec<Arc<ThreadPool>>>,
    permits: Arc<Semaphore>,
}

pub struct Worker {
    workers: Arc<Workers>,
    thread: Arc<ThreadPool>,
    permit: OwnedSemaphorePermit,
}

impl Workers {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            idle: Mutex::default(),
            permits: Arc::new(Semaphore::new(MOST_AT_ONCE)),
        })
    }

    pub async fn take(self: &Arc<Self>) -> Result<Worker> {
        let permit = self.permits.clone().acquire_owned().await?;
        let idle = self.idle().pop();
        let thread = match idle {
            Some(thread) => thread,
            None => Arc::new(
                ThreadPoolBuilder::new()
                    .num_threads(1)
                    .stack_size(crate::policy::STACK_BYTES)
                    .build()
                    .context("cannot start a thread")?,
            ),
        };
        Ok(Worker {
            workers: self.clone(),
            thread,
            permit,
        })
    }

    pub fn busy(&self) -> usize {
        MOST_AT_ONCE - self.permits.available_permits()
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Arc<ThreadPool>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Worker {
    /// The worker is taken until the work ends, even if nobody waits for it any more.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        self.thread.clone().spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(work));
            self.workers.idle().push(self.thread);
            drop(self.permit);
            sender.send(outcome.ok()).ok();
        });
        receiver.await?.context("the review panicked")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_fails_one_review_and_frees_its_worker() {
        let workers = Workers::new();
        for _ in 0..=MOST_AT_ONCE {
            let worker = workers.take().await.unwrap();
            let failed = worker.run::<()>(|| panic!("a bug")).await;
            assert_eq!(failed.unwrap_err().to_string(), "the review panicked");
        }
        assert_eq!(workers.take().await.unwrap().run(|| 7).await.unwrap(), 7);
        assert_eq!(workers.busy(), 0);
    }
}
