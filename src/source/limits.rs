//! Bounds on input, far above real use. `docs/inputs.md` states them.

pub const FILE_BYTES: u64 = 128 << 20;
pub const NESTING: usize = 200;
/// Keys and values in one document.
pub const NODES: usize = 8_000_000;
/// Keys and values that aliases may add to one document.
pub const ALIASED_NODES: usize = 500_000;
/// How many times what is written aliases may add, as in kubectl.
pub const ALIAS_RATIO: usize = 99;
/// A string counts once more for each this many bytes.
pub const BYTES_A_NODE: usize = 256;
