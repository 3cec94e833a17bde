//! How many queues and chains a round has, and how much each of them posts.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use toroid_spec::cpu::translation;

use super::setting::Setting;
use super::theme::{Theme, Trouble};
use super::weighted;

/// The mean length of an incast's operations.
const INCAST_STEP_BYTES: usize = 2500;
/// The operations at the start of a `wrap` round, which are given up.
pub const GIVEN_UP: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct QueueSetting {
    pub entries: usize,
    /// The program posts more while fewer operations than this have not ended.
    pub depth: usize,
    pub steps: usize,
    /// It is a chain, and this many steps are one run.
    pub chain: Option<usize>,
}

/// Queues of any size that share `in_flight` operations and about `steps` in all.
fn varied(random: &mut ChaCha8Rng, count: usize, in_flight: usize, steps: usize) -> Vec<QueueSetting> {
    let rings = (0..count).map(|_| {
        let entries = weighted(random, &[(1, 4), (1, 7), (2, 37), (3, 128), (3, 1024), (2, 4096)]);
        (entries, (in_flight * random.gen_range(2..7) / 4 / count).clamp(2, entries + 3))
    });
    let rings: Vec<(usize, usize)> = rings.collect();
    // So that the queues take about equally long, and a round of shallow ones is short.
    let in_flight = in_flight.max(rings.iter().map(|ring| ring.1).sum());
    let queue =
        |(entries, depth)| QueueSetting { entries, depth, steps: steps * depth / in_flight + 1, chain: None };
    rings.into_iter().map(queue).collect()
}

/// Queues whose rings never fill.
fn roomy(count: usize, depth: usize, steps: usize) -> Vec<QueueSetting> {
    vec![QueueSetting { entries: 4096, depth, steps, chain: None }; count]
}

fn mixed(random: &mut ChaCha8Rng, setting: &Setting) -> Vec<QueueSetting> {
    // A failure flushes all that is under way, and a short time-out must outlast the queues.
    let (in_flight, steps) = match setting.trouble {
        _ if setting.translation == translation::FIRMWARE => (8..24, 60..200),
        _ if setting.is_flood => (160..500, 1500..6000),
        Trouble::Losses | Trouble::DeadCable => (32..96, 200..1500),
        Trouble::DeadNode | Trouble::HostReset => (24..64, 150..600),
        _ => (32..100, 150..600),
    };
    let (in_flight, steps) = (random.gen_range(in_flight), random.gen_range(steps));
    let few = if setting.is_flood { 0 } else { 2 };
    let count = weighted(random, &[(few, 1), (few, 2), (3, 3), (4, 5), (4, 8), (2, 15)]);
    varied(random, count, in_flight, steps)
}

/// Chains come last.
pub fn draw(random: &mut ChaCha8Rng, setting: &Setting) -> Vec<QueueSetting> {
    let few = random.gen_range(1..=3);
    match setting.theme {
        Theme::Mixed => mixed(random, setting),
        Theme::Incast | Theme::WideIncast => {
            // All is posted at once. The one node takes about 150 µs for a megabyte.
            let least = if setting.theme == Theme::Incast { 300_000 } else { 1_600_000 };
            let (bytes, count) = (random.gen_range(least..2_000_000), weighted(random, &[(1, 8), (2, 15)]));
            let steps = (bytes / INCAST_STEP_BYTES).div_ceil(count * (setting.torus.size() - 1));
            roomy(count, steps, steps)
        }
        Theme::Long => roomy(few, 6, 60 / few),
        Theme::SlowGpu => roomy(few, 48 / few, 60 / few),
        Theme::Wrap => roomy(few, 64, GIVEN_UP + random.gen_range(260..300)),
        Theme::Relay => varied(random, 2 + 2 * few, 96, 400),
        // The library takes up to seven more queues for these.
        Theme::Collectives | Theme::Halo => varied(random, 2 * few, 96, 500),
        Theme::Chains => {
            let chain = |_| {
                let (len, runs) = (random.gen_range(1..40), random.gen_range(4..12));
                QueueSetting {
                    entries: 0,
                    depth: len * random.gen_range(1..4),
                    steps: len * runs,
                    chain: Some(len),
                }
            };
            // A full ring would end a chain.
            roomy(few, 32, 150).into_iter().chain((0..2 + few).map(chain)).collect()
        }
    }
}
