//! The time that one translation takes, by the cards' own counters.

use anyhow::Result;
use toroid_driver::{Memory, Operation, QueueOptions};
use toroid_sim::cluster::Rank;
use toroid_spec::cpu::processor;

use super::{Area, Setting};

/// It fits one page-table line, so that firmware's copy of that stays valid too.
const LEN_BYTES: u64 = 16 << 10;

/// For each `translation` code: the mean at both ends of a PUT whose pages have just been used.
pub fn warm_ns<const N: usize>(setting: &Setting, modes: [u64; N]) -> Result<[f64; N]> {
    let target = setting.first_neighbour()?;
    let program = move |rank: &Rank| {
        let area = if rank.index() == 0 {
            Area::filled(rank, Memory::Host, LEN_BYTES, 0)
        } else {
            Area::new(rank, Memory::Host, LEN_BYTES)
        }?;
        let (card, remote) = (rank.card(), rank.exchange(area.region.remote())[target]);
        let mut queue = card.queue(QueueOptions::default())?;
        let mut put = || {
            rank.barrier();
            if rank.index() == 0 {
                queue.post(Operation::put(area.region.at(0), remote, LEN_BYTES))?;
                queue.finish()?;
            }
            rank.barrier();
            anyhow::Ok(
                [processor::TRANSLATION_CYCLES, processor::TRANSLATIONS].map(|counter| card.read(counter)),
            )
        };
        let mut counts = Vec::new();
        for mode in modes {
            card.write(processor::TRANSLATION, mode);
            let (cold, warm) = (put()?, put()?);
            counts.push([warm[0] - cold[0], warm[1] - cold[1]]);
        }
        if rank.index() == target {
            area.verify(0)?;
        }
        rank.finish()?;
        Ok(counts)
    };
    let nodes = setting.cluster()?.run(program)?.nodes;
    Ok(std::array::from_fn(|mode| {
        let [cycles, translations] =
            [0, 1].map(|count| nodes.iter().map(|node| node.result[mode][count]).sum::<u64>());
        cycles as f64 / translations as f64 * 1000.0 / setting.config.core_mhz
    }))
}
