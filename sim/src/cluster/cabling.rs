//! The oscillators of all nodes, and the cables between them.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Cluster;
use crate::cable::{self, Plug, Wire};
use crate::clocks::{FS_PER_PS, Oscillator};

const PCIE_MHZ: f64 = 250.0;
const MOST_PPM: f64 = 100.0;
const MOST_SKEW_FS: u64 = 10_000_000;

/// What surrounds one card.
pub struct Socket {
    pub pcie: Oscillator,
    pub core: Oscillator,
    pub lanes: Oscillator,
    /// By port.
    pub plugs: Vec<Plug>,
}

/// A wire, and the nodes that it joins.
pub struct Span {
    pub wire: Wire,
    pub from: usize,
    pub to: usize,
}

/// In the order of the nodes. Half of all wires are inverted. The spans are those before any cable is crossed.
pub fn sockets(cluster: &Cluster) -> (Vec<Socket>, Vec<Span>) {
    let Cluster { config, torus, free_clocks, .. } = cluster;
    let mut random = ChaCha8Rng::seed_from_u64(cluster.seed);
    random.set_stream(u64::MAX);
    let mut oscillator = |mhz| match free_clocks {
        true => Oscillator::new(mhz, random.gen_range(-MOST_PPM..=MOST_PPM), random.r#gen()),
        false => Oscillator::new(mhz, 0.0, 0.0),
    };
    let socket = |_| Socket {
        pcie: oscillator(PCIE_MHZ),
        core: oscillator(config.core_mhz),
        lanes: oscillator(cable::block_mhz(config)),
        plugs: vec![Plug::default(); config.links],
    };
    let mut sockets: Vec<Socket> = (0..cluster.ranks()).map(socket).collect();

    let (least_fs, mut spans) = (cable::delay_ps(&cluster.profile, config.cable_m) * FS_PER_PS, Vec::new());
    for (near, node) in (0..cluster.ranks()).zip(torus.nodes().cycle()) {
        for port in 0..config.links {
            let Some(far) =
                torus.neighbour(node, port).map(|far| near - torus.index(node) + torus.index(far))
            else {
                continue;
            };
            for lane in 0..config.lanes {
                let sender = sockets[near].lanes;
                let delay_fs = match free_clocks {
                    true if lane == 0 => least_fs,
                    true => least_fs + random.gen_range(0..MOST_SKEW_FS),
                    // The recovered clock then shares the edges of the receiving card's own.
                    false => least_fs.next_multiple_of(sender.period_fs),
                };
                let wire = Wire::new(sender, delay_fs, random.r#gen());
                sockets[near].plugs[port].outgoing.push(wire.clone());
                sockets[far].plugs[port ^ 1].incoming.push(wire.clone());
                spans.push(Span { wire, from: near, to: far });
            }
        }
    }
    for &[(first, first_port), (second, second_port)] in &cluster.crossed_cables {
        let plug = std::mem::take(&mut sockets[torus.index(first)].plugs[first_port]);
        let plug = std::mem::replace(&mut sockets[torus.index(second)].plugs[second_port], plug);
        sockets[torus.index(first)].plugs[first_port] = plug;
    }
    (sockets, spans)
}
