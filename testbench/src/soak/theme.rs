//! What a round is about, and the tori and troubles that suit it.

use std::fmt;

use clap::ValueEnum;
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use toroid_spec::torus::Torus;

use super::weighted;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Theme {
    /// Short operations of every kind, between all nodes
    Mixed,
    /// Up to 9 nodes turn to one at the same time
    Incast,
    /// The same with 27 nodes
    WideIncast,
    /// Operations of up to 1.3 MB, which is past the TLB's reach
    Long,
    /// GPUs that are slow to read and to write
    SlowGpu,
    /// PUTs and SENDs pass on what GETs have just fetched
    Relay,
    /// A queue's ids wrap while an answer is late
    Wrap,
    /// Chains run beside the queues
    Chains,
    /// Barriers, broadcasts and reductions run beside the queues
    Collectives,
    /// Halo exchanges run beside the queues
    Halo,
}

/// The worst that happens in a round. Faults that lose nothing can join any of these.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Trouble {
    /// No packet is lost
    None,
    /// Switches drop packets, and operations time out while their packets are still under way
    Losses,
    /// Operations are given up long before their answers come
    LateAnswer,
    /// A cable dies, for a while or for good
    DeadCable,
    /// All cables of a node die
    DeadNode,
    /// A host leaves its card
    HostReset,
}

/// How many of any [`CYCLE`] seeds in a row have each theme. The rest are mixed, which checks most in a second.
const SHARES: [(u64, Theme); 9] = [
    (5, Theme::Relay),
    (5, Theme::Chains),
    (5, Theme::Collectives),
    (5, Theme::Halo),
    (3, Theme::Wrap),
    (3, Theme::SlowGpu),
    (3, Theme::Incast),
    (2, Theme::Long),
    (1, Theme::WideIncast),
];
pub const CYCLE: u64 = 128;

impl Theme {
    pub fn of(seed: u64) -> Self {
        // An odd factor spreads each theme's seeds over the cycle.
        let place = seed % CYCLE * 37 % CYCLE;
        let mut themes = SHARES.iter().flat_map(|&(share, theme)| (0..share).map(move |_| theme));
        themes.nth(place as usize).unwrap_or(Self::Mixed)
    }

    pub fn is_incast(self) -> bool {
        matches!(self, Self::Incast | Self::WideIncast)
    }

    pub(super) fn draw_torus(self, random: &mut ChaCha8Rng) -> Torus {
        let small = [(12, [2, 1, 1]), (8, [3, 1, 1]), (4, [2, 2, 1]), (2, [4, 1, 1]), (2, [5, 1, 1])];
        let mut rings = match self {
            Self::Incast => {
                weighted(random, &[(3, [2, 2, 1]), (2, [5, 1, 1]), (2, [2, 2, 2]), (1, [3, 3, 1])])
            }
            Self::WideIncast => [3, 3, 3],
            Self::Long | Self::SlowGpu | Self::Wrap => weighted(random, &[(4, [2, 1, 1]), (1, [3, 1, 1])]),
            _ if random.gen_ratio(1, 12) => {
                weighted(random, &[(2, [3, 2, 1]), (1, [2, 3, 1]), (1, [2, 2, 2])])
            }
            _ if random.gen_ratio(1, 8) => [1, 1, 1],
            _ => weighted(random, &small),
        };
        rings.rotate_right(random.gen_range(0..3));
        Torus::new(rings).expect("the rings are small")
    }

    pub(super) fn draw_trouble(self, random: &mut ChaCha8Rng, torus: Torus) -> Trouble {
        use Trouble::*;
        // A rank whose exchange has failed leaves the others waiting, unless the only other is the dead one.
        let is_pair = u32::from(torus.size() == 2);
        let [none, losses, dead_cable, dead_node, host_reset] = match self {
            Self::Wrap => return LateAnswer,
            Self::Mixed => [12, 5, 3, 1, 2],
            Self::Incast | Self::WideIncast | Self::SlowGpu => [3, 0, 1, 0, 0],
            Self::Long => [4, 1, 3, 1, 1],
            Self::Relay | Self::Chains | Self::Collectives => [4, 2, 4, 1, 1],
            Self::Halo => [4, 0, 4, 2 * is_pair, 2 * is_pair],
        };
        let cabled = u32::from(torus.size() > 1);
        let choices = [
            (none, None),
            (losses, Losses),
            (cabled * dead_cable, DeadCable),
            (cabled * dead_node, DeadNode),
            (host_reset, HostReset),
        ];
        weighted(random, &choices)
    }
}

fn write_name(value: &impl ValueEnum, f: &mut fmt::Formatter) -> fmt::Result {
    f.pad(value.to_possible_value().expect("none is hidden").get_name())
}

impl fmt::Display for Theme {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_name(self, f)
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_name(self, f)
    }
}
