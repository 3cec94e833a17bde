//! What each byte of each buffer must hold.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::{Effect, Fate};
use crate::soak::Round;
use crate::soak::history::History;
use crate::soak::plan::contents;
use crate::soak::step::{Kind, Place};

#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    /// False where a failed operation may have left anything.
    known: Vec<bool>,
}

pub struct Memory {
    /// By node and buffer.
    images: Vec<Vec<Image>>,
    /// What the source of each SEND and notified PUT held in its turn, by node, queue and id.
    sent: HashMap<[usize; 3], Image>,
}

impl Memory {
    pub fn new(round: &Round) -> Self {
        let image = |area| Image { bytes: contents(area), known: vec![true; area.len] };
        let images = round.plan.areas.iter().map(|areas| areas.iter().map(image).collect()).collect();
        Self { images, sent: HashMap::new() }
    }

    pub fn read(&self, node: usize, buffer: usize, range: Range<usize>) -> &[u8] {
        &self.images[node][buffer].bytes[range]
    }

    pub fn write(&mut self, node: usize, buffer: usize, offset: usize, bytes: &[u8]) {
        let image = &mut self.images[node][buffer];
        image.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        image.known[offset..][..bytes.len()].fill(true);
    }

    pub fn forget(&mut self, node: usize, buffer: usize, range: Range<usize>) {
        self.images[node][buffer].known[range].fill(false);
    }

    pub fn word(&self, node: usize, Place { buffer, offset, .. }: Place) -> Option<u64> {
        let image = &self.images[node][buffer];
        (image.known[offset..][..8] == [true; 8]).then(|| word(&image.bytes, offset))
    }

    fn note_source(&mut self, fate: &Fate) {
        let (source, mut sent) = (&self.images[fate.node][fate.step.local.buffer], Image::default());
        for block in fate.step.ranges(fate.step.local) {
            sent.bytes.extend(&source.bytes[block.clone()]);
            sent.known.extend(&source.known[block]);
        }
        self.sent.insert([fate.node, fate.queue, fate.id], sent);
    }

    /// Whether this can be the data of a SEND or notified PUT that has been applied.
    pub fn was_sent(&self, fate: &Fate, data: &[u8]) -> bool {
        let Image { bytes, known } = &self.sent[&[fate.node, fate.queue, fate.id]];
        data.len() == bytes.len() && (0..data.len()).all(|at| !known[at] || data[at] == bytes[at])
    }

    fn apply_atomic(&mut self, fate: &Fate) -> Result<()> {
        let (step, Place { buffer, offset, .. }) = (fate.step, fate.step.remote);
        let expected = self.word(step.peer, step.remote);
        if let (Some(expected), Some(old)) = (expected, fate.old()) {
            ensure!(old == expected, "the old value is {old:#x} and not {expected:#x} for {fate}");
        }
        match (fate.effect, fate.old().or(expected)) {
            (Effect::All, Some(old)) => {
                self.write(step.peer, buffer, offset, &step.applied_to(old).to_le_bytes())
            }
            (Effect::All | Effect::Unknown, _) => self.forget(step.peer, buffer, offset..offset + 8),
            _ => {}
        }
        Ok(())
    }

    /// The steps of one queue must come in their order.
    pub fn apply(&mut self, fate: &Fate) -> Result<()> {
        let step = fate.step;
        if matches!(step.kind, Kind::Send | Kind::NotifiedPut) {
            self.note_source(fate);
        }
        let (local, remote) = ((fate.node, step.local), (step.peer, step.remote));
        let ((source, from), (target, to)) = match step.kind {
            _ if fate.effect == Effect::Nothing => return Ok(()),
            Kind::Send | Kind::Notify => return Ok(()),
            Kind::Put | Kind::InlinePut | Kind::NotifiedPut => (local, remote),
            Kind::Get => (remote, local),
            _ => return self.apply_atomic(fate),
        };
        for (read, written) in step.ranges(from).zip(step.ranges(to)) {
            if matches!(fate.effect, Effect::All | Effect::Data) {
                let image = &self.images[source][from.buffer];
                let (bytes, known) = (image.bytes[read.clone()].to_vec(), image.known[read].to_vec());
                let image = &mut self.images[target][to.buffer];
                image.bytes[written.clone()].copy_from_slice(&bytes);
                image.known[written].copy_from_slice(&known);
            } else {
                self.forget(target, to.buffer, written);
            }
        }
        Ok(())
    }

    pub fn compare(&self, history: &History, fates: &[Fate]) -> Result<()> {
        for (node, (images, seen)) in self.images.iter().zip(&history.nodes).enumerate() {
            for (buffer, (image, found)) in images.iter().zip(&seen.memory).enumerate() {
                if image.bytes == *found {
                    continue;
                }
                if let Some(at) = (0..found.len()).find(|&at| image.known[at] && image.bytes[at] != found[at])
                {
                    let names = |fate: &&Fate| {
                        [(fate.node, fate.step.local), (fate.step.peer, fate.step.remote)].iter().any(
                            |&(owner, end)| {
                                (owner, end.buffer) == (node, buffer)
                                    && fate.step.ranges(end).any(|block| block.contains(&at))
                            },
                        )
                    };
                    let users: String =
                        fates.iter().filter(names).map(|fate| format!("\n  {fate}")).collect();
                    bail!(
                        "byte {at} of rank {node}'s buffer {buffer} is {:#04x} and not {:#04x}{users}",
                        found[at],
                        image.bytes[at]
                    );
                }
            }
        }
        Ok(())
    }
}

pub fn word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().expect("a word is within its buffer"))
}
