//! Opens a node's queues and chains, and offers its receive buffers.

use anyhow::Result;
use toroid_driver::QueueOptions;
use toroid_sim::cluster::Rank;

use super::poster::Poster;
use super::regions::Regions;
use crate::soak::Round;
use crate::soak::step::INBOX;

/// Each gets its place in the setting as its number on the card.
pub fn open(round: &Round, rank: &Rank, regions: &Regions) -> Result<Vec<Poster>> {
    let (setting, card, mut posters) = (&round.setting, rank.card(), Vec::new());
    let options = if setting.interrupts { QueueOptions::default().interrupts() } else { Default::default() };
    let (steps, inboxes) = (&round.plan.steps[rank.index()], &round.plan.inboxes[rank.index()]);
    for ((own, steps), inbox) in setting.queues.iter().zip(steps).zip(inboxes) {
        posters.push(if let Some(len) = own.chain {
            let operations = steps[..len].iter().map(|step| regions.operation(step));
            Poster::Chain { chain: card.chain(&operations.collect::<Result<Vec<_>>>()?)?, len, ended: 0 }
        } else {
            let mut queue = card.queue(options.entries(own.entries))?;
            for slot in (0..inbox.messages).map(|buffer| inbox.slot(buffer)) {
                queue.post_receive(regions.local((INBOX, None), slot.start), slot.len() as u64)?;
            }
            Poster::Queue(queue)
        });
    }
    posters.push(Poster::Queue(card.queue(options.entries(4))?));
    Ok(posters)
}
