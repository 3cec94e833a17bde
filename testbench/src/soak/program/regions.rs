//! A node's buffers and regions, and the driver's operation for each step.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use toroid_driver::{
    Access, Buffer, BufferOptions, Event, EventKind, Local, Node, Operation, Region, Remote,
};
use toroid_sim::cluster::Rank;

use crate::soak::Round;
use crate::soak::plan::{Area, contents};
use crate::soak::step::*;

/// Which of a buffer's regions a step goes through.
type View = (usize, Option<Refusal>);

pub struct Regions {
    pub buffers: Vec<Buffer>,
    /// Those of all nodes are registered in the same order.
    views: Vec<View>,
    /// `None` once it is stale.
    regions: Vec<Option<Region>>,
    /// The places that GETs with a stale key are to fill, by buffer and offset.
    stale: HashMap<(usize, usize), Local>,
    /// By node.
    remotes: Vec<Vec<Remote>>,
}

fn view(step: &Step, is_local: bool) -> View {
    use Refusal::*;
    let matters = |refusal: &Refusal| match is_local {
        true => matches!(refusal, StaleLocalKey | LocalRights),
        false => matches!(refusal, Bounds | StaleKey | OtherOwner | Rights),
    };
    (if is_local { step.local.buffer } else { step.remote.buffer }, step.refusal.filter(matters))
}

fn allocate(rank: &Rank, area: &Area) -> Result<Buffer> {
    let options = if area.is_gpu { BufferOptions::gpu } else { BufferOptions::host };
    let options =
        options(area.len as u64).page_bytes(area.page_bytes as u64).page_offset(area.page_offset as u64);
    let buffer = rank.card().allocate(options)?;
    buffer.write(0, &contents(area))?;
    Ok(buffer)
}

impl Regions {
    pub fn new(round: &Round, rank: &Rank) -> Result<Self> {
        let buffers = round.plan.areas[rank.index()].iter().map(|area| allocate(rank, area));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        // Each takes a round trip to register, so there are only those that the round needs.
        let mut views = vec![(INBOX, None)];
        for step in round.plan.steps.iter().flatten().flatten() {
            for view in [view(step, true), view(step, false)] {
                if !views.contains(&view) {
                    views.push(view);
                }
            }
        }
        let (card, mut regions, mut remotes, mut stale) =
            (rank.card(), Vec::new(), Vec::new(), HashMap::new());
        for &(number, refusal) in &views {
            let (buffer, short) = (&buffers[number], SHORT.start as u64..SHORT.end as u64);
            let region = match refusal {
                Some(Refusal::Bounds) => card.register(buffer, short, Access::READ_WRITE),
                Some(Refusal::OtherOwner) => card.with_owner(1).register(buffer, .., Access::READ_WRITE),
                Some(Refusal::Rights) => card.register(buffer, .., Access::NONE),
                Some(Refusal::LocalRights) => {
                    card.register(buffer, .., Access::READ_WRITE.without_local_write())
                }
                _ => card.register(buffer, .., Access::READ_WRITE),
            }?;
            let start = if refusal == Some(Refusal::Bounds) { SHORT.start as u64 } else { 0 };
            remotes.push(Remote { address: region.remote().address - start, ..region.remote() });
            if refusal == Some(Refusal::StaleLocalKey) {
                let own = round.plan.steps[rank.index()].iter().flatten();
                for step in own.filter(|step| view(step, true) == (number, refusal)) {
                    stale.insert((number, step.local.offset), region.at(step.local.offset as u64));
                }
            }
            regions.push(
                (!matches!(refusal, Some(Refusal::StaleKey | Refusal::StaleLocalKey))).then_some(region),
            );
        }
        Ok(Self { buffers, views, regions, stale, remotes: rank.exchange(remotes) })
    }

    fn index(&self, view: View) -> usize {
        self.views.iter().position(|&known| known == view).expect("every step's regions are registered")
    }

    pub fn local(&self, view: View, offset: usize) -> Local {
        match &self.regions[self.index(view)] {
            Some(region) => region.at(offset as u64),
            None => self.stale[&(view.0, offset)].clone(),
        }
    }

    pub fn read(&self, buffer: usize, range: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        self.buffers[buffer].read(range.start as u64, &mut bytes)?;
        Ok(bytes)
    }

    /// The bytes that an event at this node's queue announces, or none if it makes no sense.
    pub fn announced(&self, round: &Round, [node, queue]: [usize; 2], event: Event) -> Option<Vec<u8>> {
        match event.kind {
            EventKind::Message { buffer, len_bytes } => {
                let slot = round.plan.inboxes[node].get(queue)?.slot(buffer as usize);
                self.read(INBOX, slot.start..slot.start + slot.len().min(len_bytes as usize)).ok()
            }
            EventKind::Notification { value } => {
                let steps =
                    round.plan.steps.get(round.setting.torus.index(event.source))?.get(event.source_queue)?;
                let step = steps.get(value as u32 as usize).filter(|step| step.kind == Kind::NotifiedPut)?;
                let blocks = step.ranges(step.remote).map(|block| self.read(step.remote.buffer, block));
                Some(blocks.collect::<Result<Vec<_>>>().ok()?.concat())
            }
            _ => None,
        }
    }

    pub fn operation(&self, step: &Step) -> Result<Operation> {
        let (local, len) = (self.local(view(step, true), step.local.offset), step.len as u64);
        let mut remote = self.remotes[step.peer][self.index(view(step, false))].at(step.remote.offset as u64);
        if step.refusal == Some(Refusal::NoNode) {
            remote.node = Node { x: 9, ..remote.node };
        }
        let mut operation = match step.kind {
            Kind::Put => Operation::put(local, remote, len),
            Kind::InlinePut => {
                let Place { buffer, offset, .. } = step.local;
                Operation::put_bytes(&self.read(buffer, offset..offset + step.len)?, remote)
            }
            Kind::NotifiedPut => Operation::put(local, remote, len).then_notify(step.queue, step.value),
            Kind::Get => Operation::get(remote, local, len),
            Kind::Send => Operation::send(local, remote.node, step.queue, len),
            Kind::Notify => Operation::notify(remote.node, step.queue, step.value),
            Kind::FetchAdd => Operation::fetch_add(remote, step.value),
            Kind::Swap => Operation::swap(remote, step.value),
            Kind::CompareSwap => Operation::compare_swap(remote, step.compare, step.value),
        };
        if step.blocks > 1 {
            operation =
                operation.strided(step.blocks as u64, step.local.stride as u64, step.remote.stride as u64);
        }
        if step.fenced {
            operation = operation.fenced();
        }
        Ok(if step.signalled { operation } else { operation.unsignalled() })
    }
}
