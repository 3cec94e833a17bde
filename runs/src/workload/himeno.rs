//! The Himeno benchmark: Jacobi iterations of a 19-point stencil for the pressure `p`, in `f32`.

use std::ops::Range;

use anyhow::{Result, ensure};
use toroid_driver::Memory;
use toroid_driver::patterns::{Array, Partition, Site, Sum, World};
use toroid_sim::cluster::Rank;
use toroid_spec::input::BadInput;

use super::{Bytes, Job, longest_us, timed};

pub const XS: [usize; 3] = [32, 32, 64];
pub const S: [usize; 3] = [64, 64, 128];
pub const M: [usize; 3] = [128, 128, 256];

const OMEGA: f32 = 0.8;
/// The benchmark's coefficients: for the upper neighbours and the centre, the diagonals, and the lower neighbours.
const A: [f32; 4] = [1.0, 1.0, 1.0, 1.0 / 6.0];
const B: [f32; 3] = [0.0; 3];
const C: [f32; 3] = [1.0; 3];
/// For each point, the stencil's kernel reads twelve arrays of coefficients and `p`, and writes one. Another copies that back.
const STENCIL_BYTES: u64 = 14 * 4;
const COPY_BYTES: u64 = 2 * 4;

#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The last iteration's residual, summed in `f64`.
    pub gosa: f64,
    pub iteration_us: f64,
    /// The part of an iteration that the slowest rank spends on halos and on the sum.
    pub communication_us: f64,
    pub bytes: Bytes,
}

/// Part of the field: the points `own`, stored with a margin on each side.
struct Block {
    whole: [usize; 3],
    own: [Range<usize>; 3],
    margins: [usize; 3],
    extents: [usize; 3],
}

impl Block {
    fn new(whole: [usize; 3], partition: &Partition, rank: usize) -> Self {
        Self {
            whole,
            own: partition.block(rank),
            margins: partition.margins(),
            extents: partition.local_extents(rank),
        }
    }

    /// Each own point, with its place in the storage.
    fn points(&self) -> impl Iterator<Item = ([usize; 3], usize)> {
        let [is, js, ks] = self.own.clone();
        let points = is
            .flat_map(move |i| js.clone().map(move |j| (i, j)))
            .flat_map(move |(i, j)| ks.clone().map(move |k| [i, j, k]));
        points.map(|point| {
            (
                point,
                (0..3).fold(0, |at, d| at * self.extents[d] + point[d] - self.own[d].start + self.margins[d]),
            )
        })
    }

    fn initial(&self) -> Vec<f32> {
        let mut p = vec![0.0; self.extents.iter().product()];
        self.points().for_each(|([i, ..], at)| p[at] = (i * i) as f32 / ((self.whole[0] - 1).pow(2)) as f32);
        p
    }

    /// One iteration over the own points that are not on the field's border. Returns their residual.
    fn relax(&self, p: &mut [f32]) -> f64 {
        let (old, mut gosa) = (p.to_vec(), 0.0);
        let [i, j, k] = [self.extents[1] * self.extents[2], self.extents[2], 1];
        for (_, at) in
            self.points().filter(|(point, _)| (0..3).all(|d| (1..self.whole[d] - 1).contains(&point[d])))
        {
            let twist =
                |u: usize, v: usize| old[at + u + v] - old[at + u - v] - old[at - u + v] + old[at - u - v];
            let upper = A[0] * old[at + i] + A[1] * old[at + j] + A[2] * old[at + k];
            let diagonal = upper + B[0] * twist(i, j) + B[1] * twist(j, k) + B[2] * twist(i, k);
            let change =
                (diagonal + C[0] * old[at - i] + C[1] * old[at - j] + C[2] * old[at - k]) * A[3] - old[at];
            gosa += f64::from(change * change);
            p[at] = old[at] + OMEGA * change;
        }
        gosa
    }
}

/// One rank's final values, its `gosa`, and its picoseconds in all and in communication.
fn program(
    job: &Job,
    rank: &Rank,
    world: &World,
    block: &Block,
    partition: &Partition,
    iterations: usize,
) -> Result<(Vec<f32>, f64, [u64; 2])> {
    let (mut array, mut sum) = (Array::new(world, Memory::Gpu, partition)?, Sum::new(world)?);
    let (buffer, points) = (array.buffer().clone(), block.points().count() as u64);
    // The halo belongs to the neighbours.
    let store = |p: &[f32]| {
        block.points().filter(|([.., k], _)| *k == block.own[2].start).try_for_each(|(_, at)| {
            buffer.write(
                4 * at as u64,
                &p[at..][..block.own[2].len()]
                    .iter()
                    .flat_map(|value| value.to_le_bytes())
                    .collect::<Vec<_>>(),
            )
        })
    };
    let (mut p, mut gosa, mut communication_ps) = (block.initial(), 0.0, 0);
    store(&p)?;
    let halo = array.halo();
    halo.release()?;
    rank.compute(Memory::Gpu, points * STENCIL_BYTES);
    rank.barrier();
    let start_ps = rank.now_ps();
    for _ in 0..iterations {
        timed(rank, &mut communication_ps, || halo.start().and_then(|()| halo.wait()))?;
        p = buffer.to_vec().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        let residual = block.relax(&mut p);
        rank.compute(Memory::Gpu, points * STENCIL_BYTES);
        timed(rank, &mut communication_ps, || halo.release().and_then(|()| halo.finish()))?;
        store(&p)?;
        rank.compute(Memory::Gpu, points * COPY_BYTES);
        gosa = timed(rank, &mut communication_ps, || sum.run(residual))?;
        job.step(rank);
    }
    let times = [rank.now_ps() - start_ps, communication_ps];
    rank.finish()?;
    Ok((p, gosa, times))
}

/// Fails unless the field equals that of one process, bit for bit.
pub fn run(job: &Job, whole: [usize; 3], iterations: usize) -> Result<Outcome> {
    let grid = job.setting.torus;
    if (0..3).any(|d| grid.rings()[d] > whole[d]) {
        return Err(BadInput(format!("`--torus` is {grid}, but the field has only {whole:?} points")).into());
    }
    let (own, partition) = (job.clone(), Partition::new(whole, grid, 4).with_edges());
    let block = move |rank| Block::new(whole, &partition, rank);
    let (ranks, bytes) =
        job.run(move |rank, world| program(&own, rank, world, &block(world.rank()), &partition, iterations))?;

    let all = Block::new(whole, &Partition::new(whole, "1x1x1".parse()?, 4), 0);
    let mut expected = all.initial();
    (0..iterations).for_each(|_| _ = all.relax(&mut expected));
    for (rank, (p, gosa, _)) in ranks.iter().enumerate() {
        let is_right = |([i, j, k], at): ([usize; 3], usize)| {
            p[at].to_bits() == expected[(i * whole[1] + j) * whole[2] + k].to_bits()
        };
        ensure!(
            block(rank).points().all(is_right) && *gosa == ranks[0].1,
            "rank {rank} differs from one process"
        );
    }
    let [iteration_us, communication_us] =
        [0, 1].map(|time| longest_us(ranks.iter().map(|(.., times)| times[time]), iterations));
    Ok(Outcome { gosa: ranks[0].1, iteration_us, communication_us, bytes })
}
