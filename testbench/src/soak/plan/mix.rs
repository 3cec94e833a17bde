//! The habits of one round's programs: what they post, to whom, and how long it is.

use std::ops::Range;

use rand::Rng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use toroid_spec::rdma::{MAX_INLINE_BYTES, MAX_QUEUES};

use crate::soak::load::GIVEN_UP;
use crate::soak::setting::Setting;
use crate::soak::step::*;
use crate::soak::theme::Theme;
use crate::soak::weighted;

/// A little more than the 1 MiB that a TLB reaches with pages of 4 KiB.
pub const LONGEST: Range<usize> = 1_100_000..1_300_000;
/// A queue's ids on the card have come round after this many operations.
const IDS: usize = 256;

/// Chances are per thousand.
pub struct Mix<'a> {
    setting: &'a Setting,
    kinds: Vec<(u32, Kind)>,
    lengths: Vec<(u32, Range<usize>)>,
    refusals: u32,
    fences: u32,
    signals: u32,
    longest_batch: u32,
}

fn lengths(setting: &Setting) -> Vec<(u32, Range<usize>)> {
    let short = [(60, 0..1), (600, 1..9), (760, 9..65), (480, 65..300), (92, 300..2600)];
    let long = match setting.theme {
        Theme::Incast | Theme::WideIncast => vec![(900, 4000..18_000)],
        Theme::Long => vec![(150, 2600..40_000), (60, 40_000..200_000)],
        Theme::SlowGpu => vec![(400, 300..2600), (100, 2600..12_000)],
        Theme::Wrap => vec![],
        _ => vec![(6, 2600..9000), (1, 9000..40_000)],
    };
    short.into_iter().chain(long).collect()
}

impl<'a> Mix<'a> {
    pub fn draw(random: &mut ChaCha8Rng, setting: &'a Setting) -> Self {
        use Kind::*;
        // An atomic operation, a fence and a refusal each take a round trip, so long rounds have few.
        let slow = if setting.steps() < 600 && !setting.theme.is_incast() { 4 } else { 1 };
        let usual = match setting.theme {
            Theme::Incast | Theme::WideIncast if random.gen_ratio(2, 3) => [4, 2, 1, 70, 2, 2],
            Theme::Incast | Theme::WideIncast => [60, 2, 10, 4, 2, 2],
            Theme::Relay => [40, 10, 2, 30, 14, 2],
            _ if setting.is_flood => [60, 48, 12, 44, 16, 12],
            _ => [30, 24, 6, 22, 8, 6],
        };
        let usual = usual.into_iter().zip([Put, InlinePut, NotifiedPut, Get, Send, Notify]);
        let kinds = usual.chain([FetchAdd, Swap, CompareSwap].map(|kind| (slow, kind)));
        Self {
            setting,
            kinds: kinds.map(|(weight, kind)| (weight * random.gen_range(1..5), kind)).collect(),
            lengths: lengths(setting),
            refusals: slow * slow * weighted(random, &[(2, 0), (2, 1), (1, 4)]),
            fences: slow * random.gen_range(0..8),
            signals: weighted(random, &[(1, 100), (2, 500), (1, 1000)]),
            longest_batch: weighted(random, &[(1, 1), (2, 4), (2, 24)]),
        }
    }

    fn kind(&self, random: &mut ChaCha8Rng, [node, queue, number]: [usize; 3]) -> (Kind, Option<Refusal>) {
        use Kind::*;
        let atomic = weighted(random, &[(4, FetchAdd), (1, Swap), (1, CompareSwap)]);
        let (kind, chance) = match self.setting.theme {
            Theme::Long if [node, queue, number] == [0, 0, 0] => {
                (weighted(random, &[(1, Put), (1, NotifiedPut), (2, Get)]), 0)
            }
            // The first waits for its read, so the refusals behind it come late too.
            Theme::Wrap if number < GIVEN_UP => (atomic, if number == 0 { 0 } else { 400 }),
            Theme::Wrap if number < IDS - GIVEN_UP => (weighted(random, &[(3, InlinePut), (1, Put)]), 0),
            Theme::Wrap if random.gen_ratio(1, 3) => (atomic, 0),
            _ if self.setting.queues[queue].chain.is_some() => (weighted(random, &self.kinds), 0),
            _ => (weighted(random, &self.kinds), self.refusals),
        };
        (kind, kind.refusals().choose(random).copied().filter(|_| random.gen_ratio(chance, 1000)))
    }

    fn peer(&self, random: &mut ChaCha8Rng, node: usize, number: usize) -> usize {
        let nodes = self.setting.torus.size();
        match self.setting.theme {
            Theme::Incast | Theme::WideIncast if node != 0 => 0,
            // It uses up ids on itself, and turns to the late node again just before they wrap.
            Theme::Wrap if (GIVEN_UP..IDS - GIVEN_UP).contains(&number) => node,
            Theme::Wrap => 0,
            _ if random.gen_ratio(1, 10) => node,
            _ => (node + random.gen_range(1..nodes.max(2))) % nodes,
        }
    }

    fn len(&self, random: &mut ChaCha8Rng, kind: Kind, refusal: Option<Refusal>) -> usize {
        let len = weighted(random, &self.lengths);
        let len = random.gen_range(len);
        match (kind, refusal) {
            (Kind::InlinePut, _) => len % (MAX_INLINE_BYTES + 1),
            (Kind::Put | Kind::NotifiedPut | Kind::Get, None) => len,
            (Kind::Put | Kind::NotifiedPut | Kind::Get, Some(_)) => random.gen_range(1..=len % 1000 * 3 + 1),
            (Kind::Send, Some(Refusal::TooLong)) => self.setting.slot_bytes + 1 + len % 9,
            (Kind::Send, _) => len.min(self.setting.slot_bytes),
            _ => 8,
        }
    }

    /// A step without its places. `at` is its node, its queue and its number there.
    pub fn step(&self, random: &mut ChaCha8Rng, at: [usize; 3]) -> Step {
        let (setting, [node, queue, number]) = (self.setting, at);
        let (kind, refusal) = self.kind(random, at);
        let len = match setting.theme {
            Theme::Long if at == [0, 0, 0] => random.gen_range(LONGEST),
            _ => self.len(random, kind, refusal),
        };
        let can_stride = matches!(kind, Kind::Put | Kind::NotifiedPut | Kind::Get) && len < 1300;
        let (blocks, gap) = match can_stride && random.gen_ratio(1, 12) {
            // Each block has a page to itself.
            true if setting.theme == Theme::Long && refusal.is_none() && len < 65 => {
                (random.gen_range(260..290), 4096)
            }
            true => (random.gen_range(2..=3 + 40 / (len + 4)), 0),
            false => (1, 0),
        };
        let (value, is_chain) = (random.r#gen::<u64>(), setting.queues[queue].chain.is_some());
        Step {
            kind,
            refusal,
            peer: self.peer(random, node, number),
            queue: match refusal {
                Some(Refusal::NoBuffer) => setting.queues.len(),
                // The library opens queues of its own for collectives and halos.
                Some(Refusal::NoQueue) if matches!(setting.theme, Theme::Collectives | Theme::Halo) => {
                    MAX_QUEUES - 1
                }
                Some(Refusal::NoQueue) => random.gen_range(setting.queues.len() + 1..MAX_QUEUES),
                _ => random.gen_range(0..setting.receivers()),
            },
            local: Place { stride: gap, ..Place::default() },
            remote: Place { stride: gap, ..Place::default() },
            len,
            blocks,
            value: if kind.has_event() { value << 32 | number as u64 } else { value },
            compare: random.r#gen(),
            contended: kind.is_atomic() && refusal.is_none() && !is_chain && random.r#gen(),
            signalled: random.gen_ratio(self.signals, 1000) || (kind.is_atomic() && random.gen_ratio(7, 8)),
            fenced: random.gen_ratio(self.fences, 1000),
            relays: false,
            ends_batch: random.gen_ratio(1, self.longest_batch),
            waits: setting.theme == Theme::Wrap && number == GIVEN_UP,
        }
    }
}
