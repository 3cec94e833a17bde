//! A node's buffers: where they lie, and what they hold at first.

use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::mix::LONGEST;
use crate::soak::setting::Setting;
use crate::soak::step::{INBOX, SHORT};
use crate::soak::theme::Theme;
use crate::soak::weighted;

#[derive(Clone, Copy)]
pub struct Area {
    pub is_gpu: bool,
    pub page_bytes: usize,
    pub page_offset: usize,
    pub len: usize,
    seed: u64,
}

/// The chance in percent that an end is in GPU memory.
pub fn draw_gpu_share(random: &mut ChaCha8Rng, setting: &Setting) -> u32 {
    // A write to the host waits for those to the GPU before it, so a heavy load seldom changes between them.
    match setting.theme {
        Theme::SlowGpu => weighted(random, &[(1, 50), (2, 90)]),
        Theme::Wrap => 0,
        theme if setting.is_flood || theme.is_incast() => {
            weighted(random, &[(3, 0), (4, 1), (1, 10), (2, 100)])
        }
        _ => weighted(random, &[(1, 0), (3, 10), (2, 50), (1, 90)]),
    }
}

impl Area {
    /// All but the sources grow as steps are placed.
    pub fn draw(random: &mut ChaCha8Rng, setting: &Setting, gpu_share: u32, buffer: usize) -> Self {
        let (page_bytes, source_bytes) = match setting.theme {
            Theme::Long => (1 << 12, LONGEST.end),
            _ => (weighted(random, &[(4, 1 << 12), (2, 1 << 16), (1, 1 << 21)]), 60_000),
        };
        Self {
            is_gpu: if buffer == INBOX { random.gen_ratio(gpu_share, 100) } else { buffer % 2 == 1 },
            page_bytes,
            page_offset: page_bytes - random.gen_range(1..=page_bytes.min(20_000)),
            len: [source_bytes, 0, 3 * SHORT.end, 0][buffer / 2],
            seed: random.r#gen(),
        }
    }
}

/// What a buffer holds at first.
pub fn contents(area: &Area) -> Vec<u8> {
    let mut bytes = vec![0; area.len];
    ChaCha8Rng::seed_from_u64(area.seed).fill_bytes(&mut bytes);
    bytes
}
