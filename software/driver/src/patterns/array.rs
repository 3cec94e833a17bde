//! A three-dimensional array that is spread over the ranks in blocks, each with a halo of its neighbours' values.

use std::array::from_fn;
use std::ops::Range;

use toroid_spec::network::{DIMENSIONS, Node};
use toroid_spec::torus::Torus;

use super::{Exchange, Transfer, World};
use crate::error::require;
use crate::{Buffer, Error, Memory};

type Three<T> = [T; DIMENSIONS];

/// How an array is spread. The last index counts fastest in memory.
#[derive(Clone, Copy, Debug)]
pub struct Partition {
    extents: Three<usize>,
    grid: Torus,
    element_bytes: u64,
    halo: usize,
    periodic: bool,
    diagonals: usize,
}

impl Partition {
    /// Rank `r` has the block at node `r` of `grid`. The halo is one element wide, has only faces, and ends at
    /// the array's borders.
    pub fn new(extents: Three<usize>, grid: Torus, element_bytes: u64) -> Self {
        Self { extents, grid, element_bytes, halo: 1, periodic: false, diagonals: 1 }
    }

    /// Makes the halo so many elements wide.
    pub fn halo(self, width: usize) -> Self {
        Self { halo: width, ..self }
    }

    /// The halo wraps round the borders.
    pub fn periodic(self) -> Self {
        Self { periodic: true, ..self }
    }

    /// The halo also has the edges between its faces.
    pub fn with_edges(self) -> Self {
        Self { diagonals: 2, ..self }
    }

    /// The halo has faces, edges and corners.
    pub fn with_edges_and_corners(self) -> Self {
        Self { diagonals: 3, ..self }
    }

    /// The indices that a rank owns.
    pub fn block(&self, rank: usize) -> Three<Range<usize>> {
        let (at, rings) = (self.grid.node(rank).coordinates(), self.grid.rings());
        from_fn(|d| at[d] * self.extents[d] / rings[d]..(at[d] + 1) * self.extents[d] / rings[d])
    }

    /// The halo on each side of a block. A dimension that is not split has none, unless it wraps.
    pub fn margins(&self) -> Three<usize> {
        self.grid.rings().map(|ring| if ring > 1 || self.periodic { self.halo } else { 0 })
    }

    /// The extents of a rank's buffer: its block with the margins.
    pub fn local_extents(&self, rank: usize) -> Three<usize> {
        from_fn(|d| self.block(rank)[d].len() + 2 * self.margins()[d])
    }

    /// What rank `from` sends to the neighbour that lies `step` away, if it has one.
    fn transfers(&self, from: usize, step: Three<isize>) -> Option<Vec<Transfer>> {
        let (at, rings, margins) = (self.grid.node(from).coordinates(), self.grid.rings(), self.margins());
        let mut neighbour = at;
        for d in 0..DIMENSIONS {
            let next = at[d] as isize + step[d];
            neighbour[d] = next.rem_euclid(rings[d] as isize) as usize;
            (self.periodic || neighbour[d] as isize == next).then_some(())?;
        }
        let to = self.grid.index(Node::at(neighbour));
        let (own, theirs) =
            (self.block(from).map(|range| range.len()), self.block(to).map(|range| range.len()));
        let size: Three<usize> = from_fn(|d| if step[d] == 0 { own[d] } else { margins[d] });
        let corners: [Three<usize>; 2] = [
            from_fn(|d| if step[d] > 0 { own[d] } else { margins[d] }),
            from_fn(|d| [margins[d] + theirs[d], margins[d], 0][(step[d] + 1) as usize]),
        ];
        let bytes = |elements: usize| elements as u64 * self.element_bytes;
        let pitches = [from, to]
            .map(|rank| self.local_extents(rank))
            .map(|[_, rows, row]| [bytes(rows * row), bytes(row), bytes(1)]);
        let start =
            |end: usize| (0..DIMENSIONS).map(|d| corners[end][d] as u64 * pitches[end][d]).sum::<u64>();
        // The blocks of a transfer follow the longer of the outer dimensions, and there is one for each index of the other.
        let (along, across) = if size[0] > size[1] { (0, 1) } else { (1, 0) };
        let transfer = |index: u64| Transfer {
            to,
            offsets: from_fn(|end| start(end) + index * pitches[end][across]),
            len_bytes: bytes(size[2]),
            count: size[along] as u64,
            strides: pitches.map(|pitch| pitch[along]),
        };
        Some((0..size[across] as u64).map(transfer).collect())
    }
}

/// One rank's block, with the exchange that fills its halo.
pub struct Array<'w> {
    buffer: Buffer,
    halo: Exchange<'w>,
}

impl<'w> Array<'w> {
    /// All ranks call this together. The elements start as zeros.
    pub fn new(world: &'w World, memory: Memory, partition: &Partition) -> Result<Self, Error> {
        let Partition { extents, grid, .. } = *partition;
        require!(grid.size() == world.ranks(), "a {grid} grid is not one of {} ranks", world.ranks());
        require!(
            (0..DIMENSIONS).all(|d| extents[d] / grid.rings()[d] >= partition.margins()[d].max(1)),
            "on a {grid} grid, an array of {extents:?} has blocks that are empty or thinner than their halo"
        );
        let elements = partition.local_extents(world.rank()).map(|extent| extent as u64);
        let buffer = world
            .allocate(memory, elements.into_iter().fold(partition.element_bytes, u64::saturating_mul))?;
        let steps = (0..27).map(|number| [number / 9 - 1, number / 3 % 3 - 1, number % 3 - 1]);
        let steps = steps.filter(|step| {
            (1..=partition.diagonals).contains(&step.iter().filter(|&&step| step != 0).count())
        });
        let transfers: Vec<_> =
            steps.filter_map(|step| partition.transfers(world.rank(), step)).flatten().collect();
        Ok(Self { halo: Exchange::new(world, &buffer, &buffer, &transfers)?, buffer })
    }

    /// The block with its margins, as [`Partition::local_extents`] says.
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// Fills the halo from the neighbours. When it returns, the block may change.
    pub fn reflect(&mut self) -> Result<(), Error> {
        self.halo.start()?;
        self.halo.wait()?;
        self.halo.finish()
    }

    /// For a program that computes between the steps of [`reflect`](Self::reflect).
    pub fn halo(&mut self) -> &mut Exchange<'w> {
        &mut self.halo
    }
}
