//! Work on all cores.

use rayon::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// Jobs are boxed so that rayon is compiled once, and not for each caller.
type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// So many pieces keep every core busy to the end, however unlike the jobs are.
const PIECES: usize = 256;

/// The results are in the order of the items.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (items, work) = (Vec::from_iter(items), &work);
    let mut results = Vec::new();
    results.resize_with(items.len(), || None);
    let mut jobs: Vec<Job> = Vec::with_capacity(items.len());
    for (item, result) in items.into_iter().zip(&mut results) {
        jobs.push(Box::new(move || *result = Some(work(item))));
    }
    run(jobs);
    results
        .into_iter()
        .map(|result| result.expect("every job has run"))
        .collect()
}

/// The same for work that gives any number of results.
pub fn flat_map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Vec<R> + Sync,
) -> Vec<R> {
    let mut all = Vec::new();
    for mut results in map(items, work) {
        all.append(&mut results);
    }
    all
}

fn run(jobs: Vec<Job>) {
    let longest_piece = jobs.len().div_ceil(PIECES).max(1);
    jobs.into_par_iter()
        .with_max_len(longest_piece)
        .for_each(|job| job());
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_keep_the_order_of_the_items() {
        assert_eq!(
            super::map(0..1000, |number| number * 2),
            Vec::from_iter((0..2000).step_by(2))
        );
        assert_eq!(
            super::flat_map(0..4, |number| vec![number; number]),
            [1, 2, 2, 3, 3, 3]
        );
    }
}
