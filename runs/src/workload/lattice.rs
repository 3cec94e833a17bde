//! One rank's part of the lattice, and the Wilson hopping term between its even and its odd sites.
//!
//! A kernel projects the faces to half spinors in a GPU buffer. While they travel, another does all hops within
//! the block, and a third then adds those from the neighbours.

use std::array::from_fn;

use anyhow::Result;
use num_complex::Complex64;
use toroid_driver::patterns::{Exchange, Site, Transfer, World};
use toroid_driver::{Buffer, BufferOptions, Memory};
use toroid_sim::cluster::Rank;
use toroid_spec::torus::Torus;

use super::timed;
use super::wilson::{self, HalfSpinor, Link, Point, Spinor, add, project, restore, transport};

pub const SPINOR_BYTES: u64 = size_of::<Spinor>() as u64;
const HALF_BYTES: u64 = size_of::<HalfSpinor>() as u64;
const LINK_BYTES: u64 = size_of::<Link>() as u64;

/// The spinors of the sites of one parity, in the order of [`Block::sites`].
pub type Field = Vec<Spinor>;

/// The grid splits the first three dimensions. Every extent of a block is even.
#[derive(Clone, Copy)]
pub struct Block {
    origin: Point,
    extents: Point,
}

impl Block {
    pub fn new(lattice: Point, grid: Torus, rank: usize) -> Self {
        let (rings, at) = (grid.rings(), grid.node(rank).coordinates());
        let extents: Point = from_fn(|mu| lattice[mu] / rings.get(mu).unwrap_or(&1));
        Self { origin: from_fn(|mu| at.get(mu).unwrap_or(&0) * extents[mu]), extents }
    }

    /// In the block's own coordinates. Neighbours along the last dimension share a place in their fields.
    pub fn sites(&self, parity: usize) -> impl Iterator<Item = Point> + use<> {
        let [_, y, z, t] = self.extents;
        let points = (0..self.extents.iter().product())
            .map(move |n: usize| [n / (y * z * t), n / (z * t) % y, n / t % z, n % t]);
        points.filter(move |point| point.iter().sum::<usize>() % 2 == parity)
    }

    fn place(&self, site: Point) -> usize {
        (0..4).fold(0, |place, mu| place * self.extents[mu] + site[mu]) / 2
    }

    pub fn global(&self, site: Point) -> Point {
        from_fn(|mu| self.origin[mu] + site[mu])
    }

    fn is_on_face(&self, site: Point, mu: usize, back: bool) -> bool {
        site[mu] == if back { 0 } else { self.extents[mu] - 1 }
    }

    /// The sites of a face meet those of the neighbour's opposite face in order.
    fn face(&self, parity: usize, mu: usize, back: bool) -> impl Iterator<Item = Point> {
        self.sites(parity).filter(move |&site| self.is_on_face(site, mu, back))
    }
}

pub struct Hopping<'w> {
    rank: &'w Rank,
    block: Block,
    /// By parity, place and direction.
    links: [Vec<[Link; 4]>; 2],
    /// The directions that have a neighbouring rank, in the order of their faces in the buffers.
    faces: Vec<(usize, bool)>,
    buffers: [Buffer; 2],
    halo: Exchange<'w>,
    /// The time spent waiting for halos.
    pub waited_ps: u64,
}

impl<'w> Hopping<'w> {
    pub fn new(rank: &'w Rank, world: &'w World, grid: Torus, block: Block) -> Result<Self> {
        let faces: Vec<_> =
            (0..3).filter(|&mu| grid.rings()[mu] > 1).flat_map(|mu| [(mu, false), (mu, true)]).collect();
        let (mut transfers, mut len_bytes) = (Vec::new(), 0);
        for &(mu, back) in &faces {
            let to = grid
                .neighbour(grid.node(world.rank()), 2 * mu + usize::from(back))
                .expect("the ring is split");
            let face_bytes = block.face(0, mu, back).count() as u64 * HALF_BYTES;
            // It arrives at the opposite face.
            let opposite = if back { len_bytes - face_bytes } else { len_bytes + face_bytes };
            transfers.push(Transfer::contiguous(grid.index(to), [len_bytes, opposite], face_bytes));
            len_bytes += face_bytes;
        }
        let buffer = || world.card().allocate(BufferOptions::gpu(len_bytes));
        let buffers = [buffer()?, buffer()?];
        let mut halo = Exchange::new(world, &buffers[0], &buffers[1], &transfers)?;
        halo.release()?;
        Ok(Self { rank, block, links: Default::default(), faces, buffers, halo, waited_ps: 0 })
    }

    pub fn set_links(&mut self, link: impl Fn(Point, usize) -> Link) {
        self.links = from_fn(|parity| {
            self.block.sites(parity).map(|site| from_fn(|mu| link(self.block.global(site), mu))).collect()
        });
    }

    /// What a site gives the one that has it ahead, or with `behind` behind it. That one applies the link if it
    /// is its own.
    fn give(
        &self,
        field: &Field,
        parity: usize,
        site: Point,
        mu: usize,
        behind: bool,
        sign: f64,
    ) -> HalfSpinor {
        let place = self.block.place(site);
        let half = project(mu, if behind { sign } else { -sign }, &field[place]);
        if behind { transport(&self.links[parity][place][mu], true, &half) } else { half }
    }

    fn take(
        &self,
        result: &mut Field,
        parity: usize,
        site: Point,
        (mu, behind): (usize, bool),
        sign: f64,
        half: &HalfSpinor,
    ) {
        let place = self.block.place(site);
        let whole = match behind {
            true => restore(mu, sign, half),
            false => restore(mu, -sign, &transport(&self.links[parity][place][mu], false, half)),
        };
        result[place] = add(&result[place], 1.0, &whole);
    }

    /// `D`, or with `adjoint` its adjoint, from the other parity's `field` to the sites of `parity`.
    pub fn apply(&mut self, parity: usize, adjoint: bool, field: &Field) -> Result<Field> {
        let (block, other, sign) = (self.block, 1 - parity, if adjoint { -1.0 } else { 1.0 });
        let (rank, face_sites) = (self.rank, self.buffers[0].len_bytes() / HALF_BYTES);
        let kernel = |bytes| (bytes > 0).then(|| rank.compute(Memory::Gpu, bytes));

        timed(rank, &mut self.waited_ps, || self.halo.finish())?;
        let outgoing = self
            .faces
            .iter()
            .flat_map(|&(mu, back)| block.face(other, mu, back).map(move |site| (site, mu, !back)));
        let halves: Vec<_> =
            outgoing.map(|(site, mu, behind)| self.give(field, other, site, mu, behind, sign)).collect();
        let numbers = halves.as_flattened().as_flattened().iter().flat_map(|number| [number.re, number.im]);
        self.buffers[0].write(0, &numbers.flat_map(f64::to_le_bytes).collect::<Vec<_>>())?;
        kernel(face_sites * (SPINOR_BYTES + LINK_BYTES / 2 + HALF_BYTES));
        timed(rank, &mut self.waited_ps, || self.halo.start())?;

        let mut result = vec![wilson::ZERO; field.len()];
        for (site, (mu, back)) in
            block.sites(parity).flat_map(|site| (0..8).map(move |way| (site, (way / 2, way % 2 == 1))))
        {
            if !(block.is_on_face(site, mu, back) && self.faces.contains(&(mu, back))) {
                let half =
                    self.give(field, other, wilson::step(block.extents, site, mu, back), mu, back, sign);
                self.take(&mut result, parity, site, (mu, back), sign, &half);
            }
        }
        kernel(field.len() as u64 * (9 * SPINOR_BYTES + 8 * LINK_BYTES));

        timed(rank, &mut self.waited_ps, || self.halo.wait())?;
        let numbers: Vec<f64> =
            self.buffers[1].to_vec().as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        let incoming = self
            .faces
            .iter()
            .flat_map(|&(mu, back)| block.face(parity, mu, back).map(move |site| (site, (mu, back))));
        for ((site, way), numbers) in incoming.zip(numbers.chunks(12)) {
            let half = from_fn(|spin| {
                from_fn(|colour| {
                    Complex64::new(numbers[6 * spin + 2 * colour], numbers[6 * spin + 2 * colour + 1])
                })
            });
            self.take(&mut result, parity, site, way, sign, &half);
        }
        kernel(face_sites * (2 * SPINOR_BYTES + LINK_BYTES / 2 + HALF_BYTES));
        self.halo.release()?;
        Ok(result)
    }
}
