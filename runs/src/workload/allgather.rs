//! The time from a common start until every rank has all blocks.

use anyhow::{Result, ensure};
use toroid_driver::Memory;
use toroid_driver::patterns::{Allgather, Levels};

use super::{Job, longest_us, timed};
use crate::bench::pattern;

/// Long enough for the words that release the buffers to arrive.
const SETTLE_NS: u64 = 3000;
/// Larger blocks are sent once, with cold TLBs, which then makes little difference.
const WARMED_BYTES: u64 = 16 << 10;

/// Microseconds for each size of one rank's block.
pub fn measure(job: &Job, memory: Memory, levels: Levels, sizes: Vec<u64>) -> Result<Vec<f64>> {
    let (own, count) = (job.clone(), sizes.len());
    let (times, _) = job.run(move |rank, world| {
        let (mut times, mut kept) = (Vec::new(), Vec::new());
        for &size in &sizes {
            let (mut allgather, mut took_ps) = (Allgather::new(world, memory, size, levels)?, 0);
            for run in u64::from(size > WARMED_BYTES)..2 {
                let block = |owner: usize| pattern(2 * owner as u64 + run, size);
                allgather.release()?;
                rank.sleep_ns(SETTLE_NS);
                rank.barrier();
                took_ps = 0;
                let blocks = timed(rank, &mut took_ps, || allgather.run(&block(world.rank())))?;
                ensure!(
                    blocks.to_vec() == (0..world.ranks()).flat_map(block).collect::<Vec<_>>(),
                    "the blocks arrived wrong"
                );
            }
            times.push(took_ps);
            kept.push(allgather);
            own.step(rank);
        }
        rank.finish()?;
        Ok(times)
    })?;
    Ok((0..count).map(|size| longest_us(times.iter().map(|times| times[size]), 1)).collect())
}
