//! One byte for each node of a block of a `NodeSet`, worked on sixteen at a time.

use wide::u8x16;

use crate::cluster::NodeSet;

pub const BLOCK: usize = NodeSet::BLOCK;
pub const LANES: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Estimates(pub [u8x16; BLOCK / LANES]);

impl Estimates {
    pub fn set(&mut self, position: usize, estimate: u8) {
        self.0[position / LANES].as_mut_array()[position % LANES] = estimate;
    }

    #[inline]
    pub fn highest(&self) -> u8 {
        self.0
            .iter()
            .fold(u8x16::splat(0), |highest, lanes| highest.max(*lanes))
            .reduce_max()
    }

    /// One bit for each node that has this estimate.
    #[inline]
    pub fn positions_of(&self, estimate: u8) -> usize {
        let bits = |lanes: &u8x16| lanes.simd_eq(u8x16::splat(estimate)).to_bitmask() as usize;
        self.0
            .iter()
            .rev()
            .fold(0, |positions, lanes| positions << LANES | bits(lanes))
    }

    /// Zero for the nodes whose bit is not set.
    #[inline]
    pub fn only(mut self, members: usize) -> Self {
        const OWN_BIT: u8x16 =
            u8x16::from_array([1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128]);
        const FIRST_HALF: u8x16 = u8x16::from_array([
            255, 255, 255, 255, 255, 255, 255, 255, 0, 0, 0, 0, 0, 0, 0, 0,
        ]);
        if members == usize::MAX {
            return self;
        }
        for (lanes, [low, high]) in self.0.iter_mut().zip(members.to_le_bytes().as_chunks().0) {
            let bytes = FIRST_HALF.select(u8x16::splat(*low), u8x16::splat(*high));
            *lanes &= (bytes & OWN_BIT).simd_eq(OWN_BIT);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bit_stands_for_the_node_at_its_position() {
        let mut estimates = Estimates::default();
        for position in 0..BLOCK {
            estimates.set(position, 150 + position as u8);
        }
        for position in 0..BLOCK {
            assert_eq!(estimates.positions_of(150 + position as u8), 1 << position);
            assert_eq!(
                estimates.only(1 << position | 1).highest(),
                150 + position as u8
            );
        }
    }
}
