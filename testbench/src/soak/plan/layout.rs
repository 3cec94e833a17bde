//! Gives each operation its bytes: new ones beside another flow's, or some that its own flow has just used.

use std::collections::{HashMap, VecDeque};

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::area::{Area, draw_gpu_share};
use crate::soak::setting::Setting;
use crate::soak::step::*;
use crate::soak::theme::Theme;

/// The patches that a flow comes back to.
const RECENT: usize = 4;
/// The model tries the orders of a contended word's operations one by one.
const USES_OF_A_WORD: usize = 8;

/// Bytes that belong to one flow.
struct Patch {
    start: Place,
    len: usize,
    /// Its queue's count of fences when it was last read. Until the next fence, that read may still be to come.
    read_at: Option<usize>,
    /// The same for its last write.
    written_at: usize,
}

/// A word, and the value that it was last planned to get.
#[derive(Clone, Copy, Default)]
struct Word {
    place: Place,
    value: u64,
    uses_left: usize,
}

pub struct Layout {
    pub areas: Vec<Vec<Area>>,
    /// The chance in percent that an end is in GPU memory.
    gpu: u32,
    /// The chance in percent that a PUT or SEND passes on what a GET has fetched.
    relays: u32,
    /// By node, queue, peer and pair of buffers.
    recent: HashMap<[usize; 4], VecDeque<Patch>>,
    /// By node and queue.
    fences: HashMap<[usize; 2], usize>,
    /// By node.
    contended: Vec<Word>,
}

impl Layout {
    pub fn draw(random: &mut ChaCha8Rng, setting: &Setting) -> Self {
        let (gpu, nodes) = (draw_gpu_share(random, setting), setting.torus.size());
        let mut area = |buffer| Area::draw(random, setting, gpu, buffer);
        Self {
            areas: (0..nodes).map(|_| (0..=INBOX).map(&mut area).collect()).collect(),
            gpu,
            relays: if setting.theme == Theme::Relay { 60 } else { 1 },
            recent: HashMap::new(),
            fences: HashMap::new(),
            contended: vec![Word::default(); nodes],
        }
    }

    fn either(&self, random: &mut ChaCha8Rng, pair: usize) -> usize {
        pair + usize::from(random.gen_ratio(self.gpu, 100))
    }

    /// Bytes that nothing has used, now and then across the end of a page.
    fn fresh(&mut self, random: &mut ChaCha8Rng, node: usize, pair: usize, len: usize) -> Place {
        let buffer = self.either(random, pair);
        let area = &mut self.areas[node][buffer];
        let mut offset = area.len + random.gen_range(0..3);
        if random.gen_ratio(1, 30) {
            offset += 4095 - (area.page_offset + offset + random.gen_range(0..=len)) % 4096;
        }
        area.len = offset + len;
        Place { buffer, offset, stride: 0 }
    }

    /// `len` bytes of one of the flow's patches. Sets the fence that this needs.
    fn patch(&mut self, random: &mut ChaCha8Rng, key: [usize; 4], len: usize, step: &mut Step) -> Place {
        let [node, queue, peer, pair] = key;
        let (reads, fences) = (pair == SHARED && step.kind == Kind::Get, self.fences[&[node, queue]]);
        let (reuses, may_fence) = (random.gen_ratio(2, 5) || step.kind.is_atomic(), random.gen_ratio(1, 16));
        let fits = |patch: &Patch| {
            reuses && patch.len >= len && (reads || may_fence || patch.read_at != Some(fences))
        };
        let found = self.recent.entry(key).or_default().iter().position(fits);
        let new = found.is_none().then(|| {
            let start = self.fresh(random, if pair == SHARED { peer } else { node }, pair, len);
            Patch { start, len, read_at: None, written_at: 0 }
        });
        let recent = self.recent.entry(key).or_default();
        if let Some(new) = new {
            recent.truncate(RECENT - 1);
            recent.push_front(new);
        }
        let patch = &mut recent[found.unwrap_or(0)];
        step.fenced |= !reads && patch.read_at == Some(fences);
        if reads {
            patch.read_at = Some(fences + usize::from(step.fenced));
        } else {
            patch.written_at = fences + usize::from(step.fenced);
        }
        Place { offset: patch.start.offset + random.gen_range(0..=patch.len - len), ..patch.start }
    }

    /// Bytes that one of the queue's GETs has filled. The step gets a fence unless one has come in between.
    fn fetched(&mut self, key: [usize; 4], len: usize, step: &mut Step) -> Option<Place> {
        let fences = self.fences[&[key[0], key[1]]];
        let patch = self.recent.get_mut(&key)?.iter_mut().find(|patch| patch.len >= len)?;
        step.fenced |= patch.written_at == fences;
        (step.relays, patch.read_at) = (true, Some(fences + usize::from(step.fenced)));
        Some(patch.start)
    }

    fn place_source(
        &mut self,
        random: &mut ChaCha8Rng,
        [node, queue]: [usize; 2],
        len: usize,
        step: &mut Step,
    ) {
        let relays = matches!(step.kind, Kind::Put | Kind::Send) && random.gen_ratio(self.relays, 100);
        let key = [node, queue, random.gen_range(0..self.areas.len()), FETCHED];
        step.local = relays.then(|| self.fetched(key, len, step)).flatten().unwrap_or_else(|| {
            let buffer = self.either(random, SOURCE);
            Place { buffer, offset: random.gen_range(0..=self.areas[node][buffer].len - len), stride: 0 }
        });
    }

    /// The first aligned word from `place` on.
    fn aligned(&self, node: usize, place: Place) -> Place {
        let page_offset = self.areas[node][place.buffer].page_offset;
        Place { offset: (page_offset + place.offset).next_multiple_of(8) - page_offset, ..place }
    }

    fn place_atomic(&mut self, random: &mut ChaCha8Rng, key: [usize; 4], step: &mut Step) {
        if !step.contended {
            let place = self.patch(random, key, 15, step);
            step.remote = self.aligned(step.peer, place);
            return;
        }
        if self.contended[step.peer].uses_left == 0 {
            let place = self.fresh(random, step.peer, SHARED, 15);
            let place = self.aligned(step.peer, place);
            self.contended[step.peer] = Word { place, value: 0, uses_left: USES_OF_A_WORD };
        }
        let word = &mut self.contended[step.peer];
        (step.remote, step.compare) = (word.place, word.value);
        (word.value, word.uses_left) = (step.applied_to(word.value), word.uses_left - 1);
    }

    pub fn place(&mut self, random: &mut ChaCha8Rng, node: usize, queue: usize, step: &mut Step) {
        let Step { kind, peer, len, blocks, .. } = *step;
        self.fences.entry([node, queue]).or_default();
        // The blocks of a source may overlap, and those of a destination may not.
        let (from, to) =
            (random.gen_range(0..=2 * len + 40), len + random.gen_range(0..2) * random.gen_range(0..200));
        let (local_stride, remote_stride) = if kind == Kind::Get { (to, from) } else { (from, to) };
        // The step comes with the least gap between its blocks.
        let (local_stride, remote_stride) =
            (local_stride + step.local.stride, remote_stride + step.remote.stride);
        let [local_len, remote_len] = [local_stride, remote_stride].map(|stride| (blocks - 1) * stride + len);
        let [fetched, shared] = [FETCHED, SHARED].map(|pair| [node, queue, peer, pair]);

        // The end that is written comes first, because the one that is read must know of the step's fence.
        if kind == Kind::Get {
            step.local = self.patch(random, fetched, local_len, step);
        }
        match kind {
            Kind::Send | Kind::Notify => {}
            // Nothing else writes these, so its event must find them as it left them.
            Kind::NotifiedPut => step.remote = self.fresh(random, peer, SHARED, remote_len),
            Kind::Put | Kind::InlinePut | Kind::Get => {
                step.remote = self.patch(random, shared, remote_len, step)
            }
            _ => self.place_atomic(random, shared, step),
        }
        if kind != Kind::Get {
            self.place_source(random, [node, queue], local_len, step);
        }
        if step.refusal == Some(Refusal::Bounds) {
            let over_the_end = (SHORT.end + random.gen_range(1..3)).saturating_sub(remote_len);
            step.remote.offset = if random.gen_ratio(1, 4) { SHORT.start - 8 } else { over_the_end };
            if kind.is_atomic() {
                step.remote = self.aligned(peer, step.remote);
            }
        } else if step.refusal == Some(Refusal::Misaligned) {
            step.remote.offset += random.gen_range(1..8);
            self.areas[peer][step.remote.buffer].len += 8;
        }
        (step.local.stride, step.remote.stride) = (local_stride, remote_stride);
        *self.fences.entry([node, queue]).or_default() += usize::from(step.fenced);
    }
}
