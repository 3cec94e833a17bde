//! An array that is spread over the ranks, and what each element of a rank's buffer must hold.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use toroid_driver::Memory;
use toroid_driver::patterns::Partition;
use toroid_spec::torus::Torus;

#[derive(Clone, Copy, Debug)]
pub struct Halo {
    pub memory: Memory,
    pub partition: Partition,
    extents: [usize; 3],
    periodic: bool,
    /// An element is exchanged if it lies outside the block in at most this many dimensions.
    diagonals: usize,
}

/// One of the 8-byte elements of a rank's buffer.
pub struct Element {
    pub is_own: bool,
    /// After an exchange.
    pub value: i64,
}

impl Halo {
    pub fn draw(random: &mut ChaCha8Rng, torus: Torus) -> Self {
        // Neighbours in the array need not be neighbours in the torus.
        let mut rings = if random.gen_ratio(1, 4) { [torus.size(), 1, 1] } else { torus.rings() };
        rings.rotate_right(random.gen_range(0..3));
        let extents = rings.map(|ring| random.gen_range(2 * ring..10 * ring));
        let (periodic, diagonals) = (random.r#gen(), random.gen_range(1..=3));
        let grid = Torus::new(rings).expect("the rings are small");
        let partition = Partition::new(extents, grid, 8).halo(random.gen_range(1..=2));
        let partition = if periodic { partition.periodic() } else { partition };
        let partition =
            [partition, partition.with_edges(), partition.with_edges_and_corners()][diagonals - 1];
        let memory = if random.r#gen() { Memory::Gpu } else { Memory::Host };
        Self { memory, partition, extents, periodic, diagonals }
    }

    /// In the order of memory. Each value follows from the seed and from its place in the whole array.
    pub fn elements(&self, rank: usize, seed: u64) -> impl Iterator<Item = Element> {
        let Self { partition, extents, periodic, diagonals, .. } = *self;
        let (block, margins, local) =
            (partition.block(rank), partition.margins(), partition.local_extents(rank));
        (0..local.iter().product()).map(move |number: usize| {
            let point = [number / (local[1] * local[2]), number / local[2] % local[1], number % local[2]];
            let global = [0, 1, 2].map(|d| (block[d].start + point[d]) as i64 - margins[d] as i64);
            let outside = (0..3).filter(|&d| !block[d].contains(&(global[d] as usize))).count();
            let exists = periodic || (0..3).all(|d| (0..extents[d] as i64).contains(&global[d]));
            let place = (0..3).fold(0, |place, d| place << 8 | global[d].rem_euclid(extents[d] as i64));
            let value = if exists && outside <= diagonals { place ^ seed as i64 } else { 0 };
            Element { is_own: outside == 0, value }
        })
    }
}
