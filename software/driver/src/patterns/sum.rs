//! The sum of one number over all ranks: in each torus by its cards, and between tori over the second network.

use toroid_spec::collective::GROUPS;

use super::World;
use super::vigil::Vigil;
use crate::{Error, Group, Memory, Reduction};

/// The order of the additions is fixed, so all ranks and all runs get the same bits.
pub struct Sum<'w> {
    world: &'w World<'w>,
    group: Option<Group>,
    id: u64,
    /// For each step between tori: the ranks whose numbers are added, in order.
    steps: Vec<Vec<usize>>,
    sent: u64,
}

impl<'w> Sum<'w> {
    /// All ranks call this together. It takes the last of the card's groups.
    pub fn new(world: &'w World) -> Result<Self, Error> {
        let (networks, me) = (world.networks(Memory::Host), world.rank());
        let (nodes, costs) = (networks.torus.size(), networks.costs);
        let tori = world.ranks() / nodes;
        // In two steps, fewer messages leave each rank, but the latency counts twice.
        let step_ns = |size: usize| {
            if size > 1 { costs.second_ns + (size - 1) as f64 * costs.second_gap_ns } else { 0.0 }
        };
        let total_ns = |first: &usize| step_ns(*first) + step_ns(tori / first);
        let first = (1..=tori)
            .filter(|&first| tori.is_multiple_of(first))
            .min_by(|a, b| total_ns(a).total_cmp(&total_ns(b)))
            .unwrap_or(1);
        let step = |(size, apart): (usize, usize)| {
            (0..size).map(|place| me - me / apart % size * apart + place * apart).collect()
        };
        let steps = [(first, nodes), (tori / first, first * nodes)].map(step).into();
        let id = world.next_id();
        let members: Vec<_> = networks.torus.nodes().collect();
        let group = (nodes > 1).then(|| world.card().group(GROUPS - 1, id as u16, &members)).transpose()?;
        // No card may hear of the group before it has opened it.
        world.site.share(Vec::new());
        Ok(Self { world, group, id, steps, sent: 0 })
    }

    /// Returns the sum of all ranks' values.
    pub fn run(&mut self, mut value: f64) -> Result<f64, Error> {
        if let Some(group) = &mut self.group {
            group.allreduce(Reduction::Sum, std::slice::from_mut(&mut value))?;
        }
        let (site, me) = (self.world.site, self.world.rank());
        for ranks in &self.steps {
            self.sent += 1;
            let tag = World::tag(self.id, self.sent, 0);
            // Each rank starts with another, so that no adapter gets all first messages.
            let others =
                ranks.iter().filter(|&&rank| rank > me).chain(ranks.iter().filter(|&&rank| rank < me));
            others.for_each(|&to| _ = site.send(to, tag, value.to_le_bytes().into(), 1, Memory::Host));
            let number = |from: usize| {
                let mut vigil = Vigil::new(self.world, from, None);
                loop {
                    match site.receive(from, tag) {
                        Some(bytes) => {
                            return Ok(f64::from_le_bytes(bytes.try_into().expect("a number has 8 bytes")));
                        }
                        None => vigil.pause(format_args!("the number of rank {from}"))?,
                    }
                }
            };
            value = ranks
                .iter()
                .map(|&from| if from == me { Ok(value) } else { number(from) })
                .sum::<Result<_, _>>()?;
        }
        Ok(value)
    }
}
