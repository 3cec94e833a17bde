//! Draws the faults of a round.

use rand::Rng;
use rand::seq::{IteratorRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;
use toroid_sim::host::{ReadFault, Reset};
use toroid_spec::network::{LINKS, Node};

use super::{Cause, DEAD_US, Fault, kills_links};
use crate::soak::load::GIVEN_UP;
use crate::soak::setting::Setting;
use crate::soak::theme::{Theme, Trouble};
use crate::soak::weighted;

fn draw_read_fault(random: &mut ChaCha8Rng) -> ReadFault {
    use ReadFault::*;
    let delayed = Delayed { first_ns: random.gen_range(0..4000), step_ns: random.gen_range(0..200) };
    let quick = [Unsupported, Abort, Poisoned, Discontinued, ShortCount, LongCount, WrongAddress, ExtraData];
    let quick = *quick.choose(random).expect("there are some");
    weighted(random, &[(24, quick), (3, IdleTag), (3, Duplicate), (3, delayed), (1, Silent)])
}

/// The first node is slow to read, and the others give up their first operations.
fn late_answer(random: &mut ChaCha8Rng, setting: &Setting) -> Vec<Fault> {
    let fault = ReadFault::Delayed { first_ns: random.gen_range(25_000..40_000), step_ns: 0 };
    let slow = Fault { node: 0, after: 0, cause: Cause::Reads { fault, count: 2 } };
    let hasty =
        |node| Fault { node, after: GIVEN_UP * setting.queues.len(), cause: Cause::Haste { ns: 10_000 } };
    [slow].into_iter().chain((1..setting.torus.size()).map(hasty)).collect()
}

/// In the order in which they strike.
pub fn draw(random: &mut ChaCha8Rng, setting: &Setting) -> Vec<Fault> {
    let cabled = (0..LINKS).filter(|&port| setting.torus.neighbour(Node::default(), port).is_some());
    let (port, mut causes) = (cabled.choose(random), Vec::new());
    let mut add = |random: &mut ChaCha8Rng, most: usize, cause: &dyn Fn(&mut ChaCha8Rng) -> Cause| {
        (0..random.gen_range(1..=most)).for_each(|_| causes.push(cause(random)));
    };
    match (setting.trouble, port) {
        (Trouble::LateAnswer, _) => return late_answer(random, setting),
        (Trouble::Losses, _) => add(random, 6, &|random| match port.is_some() && random.gen_ratio(2, 3) {
            true => Cause::Drops { ns: random.gen_range(30..900) },
            false => Cause::Haste { ns: random.gen_range(100..6000) },
        }),
        (Trouble::DeadCable, Some(port)) => add(random, 1, &|random| match random.r#gen() {
            true => Cause::DeadCable { port },
            false => Cause::Outage { port, ns: random.gen_range(DEAD_US..2 * DEAD_US) * 1000 },
        }),
        (Trouble::DeadNode, _) => add(random, 1, &|_| Cause::DeadNode),
        (Trouble::HostReset, _) => add(random, 1, &|random| Cause::HostReset {
            kind: weighted(
                random,
                &[(1, Reset::Fundamental), (1, Reset::FunctionLevel), (1, Reset::BusMasterOff)],
            ),
            restarts: random.r#gen(),
        }),
        _ => {}
    }
    if port.is_some() && random.gen_ratio(1, 3) {
        add(random, 3, &|random| Cause::Noise {
            rate: 10_f64.powf(random.gen_range(-6.5..-4.7)),
            burst_bits: weighted(random, &[(2, 0), (1, 12), (1, 100)]),
        });
    }
    // With the shorter `DEAD_US`, it could kill a second cable.
    if let Some(port) = port.filter(|_| !kills_links(setting) && random.gen_ratio(1, 4)) {
        add(random, 2, &|random| Cause::ShortCut { port, ns: random.gen_range(10..8000) });
    }
    // These shorten the time-out for reads, which a heavy load could exceed. They would also fail a meeting.
    let may_spoil = matches!(setting.theme, Theme::Mixed | Theme::Relay | Theme::Chains);
    if may_spoil && random.gen_ratio(1, 8) {
        add(random, 3, &|_| Cause::FailedFlush);
    }
    let spoils_reads = may_spoil && random.gen_ratio(1, 3);
    if spoils_reads {
        add(random, 8, &|random| Cause::Reads {
            fault: draw_read_fault(random),
            count: random.gen_range(1..4),
        });
    }
    if random.gen_ratio(1, 3) {
        add(random, 4, &|_| Cause::TlbFlush);
    }
    // A stall would outlast the shorter time-out for reads.
    if !spoils_reads && random.gen_ratio(1, 6) {
        add(random, 2, &|random| Cause::Stall { ns: random.gen_range(100..40_000) });
    }
    let place = |cause| Fault {
        node: random.gen_range(0..setting.torus.size()),
        after: random.gen_range(1..=setting.steps().div_ceil(2)),
        cause,
    };
    let mut faults: Vec<Fault> = causes.into_iter().map(place).collect();
    faults.sort_by_key(|fault| fault.after);
    faults
}
