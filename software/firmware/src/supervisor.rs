//! Starts a fault update when something changes, and takes the card through it to new routes.
//!
//! With `d` for a bound on the torus's diameter, an update that reroutes goes:
//!
//! | From level | The card |
//! |---|---|
//! | 0 | sends no new request, so that the old routes drain, and gathers reports |
//! | `d` | sends nothing, drops all that arrives, and writes its new tables |
//! | `d + 2` | knows that its neighbours send nothing either, and takes the new epoch once its links are idle |
//! | `2d + 3` | knows that all cards have their new tables, and sends again |

use toroid_spec::bar::card;
use toroid_spec::cpu::{LinkSummary, Placement, local, processor};
use toroid_spec::link::{Inbox, port};
use toroid_spec::network::{REQUEST, RESPONSE};
use toroid_spec::routing::cuts::coordinate;

use crate::findings::Findings;
use crate::hardware::{each_port, field, get, now_us, read, set, write};
use crate::host::HostWatch;
use crate::log::log;
use crate::neighbours::Neighbours;
use crate::reports::Reports;
use crate::round::Round;
use crate::tables::Tables;

/// No packet has this epoch, so a switch that has it drops them all. Routes take the other three in turn.
const EMPTYING_EPOCH: u32 = 3;
/// The longest wait for idle links. Only a packet that the card itself cannot take yet stays longer.
const IDLE_PATIENCE_US: u32 = 20;
/// An entry takes about 3 µs, and a neighbour waits 100 µs for its message to be taken.
const ENTRIES_PER_STEP: usize = 4;

enum Stage {
    Starting,
    /// Computing the tables of a whole torus, of which a first fault leaves most as they are.
    Preparing,
    Idle,
    Gathering,
    Loading,
    Emptying {
        since_us: u32,
    },
    Awaiting,
}

/// In this order, what each step uses is within reach of one instruction.
#[repr(C)]
pub struct Supervisor {
    stage: Stage,
    /// The level at which the stage ends, or waits.
    limit: u32,
    round: Round,
    node: u32,
    neighbours: Neighbours,
    host: HostWatch,
    host_down: bool,
    reported: Findings,
    /// The ports that the tables use.
    routed: u32,
    /// Packets may have been lost, or the tables may be out of date or half written.
    must_reroute: bool,
    held: u32,
    whole_diameter: u32,
    diameter: u32,
    reports: Reports,
    tables: Tables,
}

impl Supervisor {
    pub fn new() -> Self {
        let (node, corner) = (get(card::NODE), get(card::CORNER));
        let rings = core::array::from_fn(|dimension| coordinate(corner, dimension) + 1);
        let (neighbours, round) = (Neighbours::new(rings, node), Round::last());
        let routed = field!(get(processor::PLACEMENT), Placement.routed_ports);
        Self {
            stage: Stage::Starting,
            limit: 0,
            node,
            host: HostWatch::new(),
            host_down: false,
            reported: Findings { down: neighbours.wired & !routed, ..Findings::default() },
            routed,
            // Earlier firmware has had an update, and may have been stopped in it.
            must_reroute: round.number != 0,
            held: 0,
            whole_diameter: rings.iter().map(|&size| size as u32 / 2).sum(),
            diameter: 0,
            tables: Tables::new(rings, node),
            neighbours,
            round,
            reports: Reports::new(rings),
        }
    }

    /// Does what is due. Returns true if there is more, although nothing may be pending.
    pub fn step(&mut self, is_tick: bool) -> bool {
        write(local::LINKS, 0);
        let summary = read(local::LINKS);
        let (ended, mail) = (field!(summary, LinkSummary.ended), field!(summary, LinkSummary.mail));
        if is_tick || ended | self.neighbours.silent | mail & !self.neighbours.linked != 0 {
            self.inspect(summary, is_tick);
        }

        each_port!(number in mail & self.neighbours.linked & !ended => {
            let message = field!(get(port::MESSAGE.of(number)), Inbox.message);
            if let Some(later) = self.round.hear(number, message, &mut self.reports) {
                self.follow(later, number, message);
            }
            // Only now, so that firmware that is restarted finds either the message or its update in `ROUND`.
            set(port::MESSAGE_TAKE.of(number), 1);
        });
        let is_due = self.round.climb(self.limit) || matches!(self.stage, Stage::Loading);
        let free = self.neighbours.linked & !field!(summary, LinkSummary.sending);
        self.neighbours.written |= self.round.send(free, &self.reports);
        if is_due || !self.round.can_race() {
            return (is_due && self.advance()) || ended != 0;
        }
        self.neighbours.written |= self.round.race(self.limit);
        if self.round.level == self.limit {
            self.advance();
        }
        true
    }

    /// Starts an update if anything has changed at this card.
    #[inline(never)]
    fn inspect(&mut self, summary: u32, is_tick: bool) {
        let ended = field!(summary, LinkSummary.ended);
        if ended != 0 {
            write(local::LINKS, field!(LinkSummary.ended = ended));
        }
        // Messages of this update may have been lost.
        let interrupted = ended & self.neighbours.linked != 0;
        self.neighbours.observe(summary);
        if is_tick {
            self.neighbours.tick(summary);
            self.host_down = self.host.is_down();
            self.round.probe();
        }
        // Senders learn of a loss only from an update that reroutes. A link that has died may be back already.
        let has_lost = core::mem::take(&mut self.neighbours.came_up_late) | (ended & self.routed != 0);
        self.must_reroute |= has_lost;
        if interrupted
            || has_lost
            || self.findings() != self.reported
            || (self.must_reroute && self.held == 0)
        {
            self.join_next();
        }
    }

    fn findings(&self) -> Findings {
        Findings::new(&self.neighbours, self.routed, self.host_down)
    }

    fn hold(&mut self, classes: u32) {
        self.held = classes;
        write(local::HOLD, classes);
    }

    fn join_next(&mut self) {
        self.join((self.round.number | 1) + 1);
    }

    #[inline(never)]
    fn join(&mut self, number: u32) {
        self.neighbours.starting = 0;
        self.reported = self.findings();
        let talking = self.neighbours.talking();
        // Silent firmware stops no packet, so it alone is no reason to reroute.
        self.must_reroute |= self.routed & !self.neighbours.linked != 0 || talking & !self.routed != 0;
        self.round.start(number, self.must_reroute, talking);
        if self.round.reroutes() {
            self.must_reroute = true;
            self.hold(self.held | 1 << REQUEST);
        }
        self.reports.open();
        (self.stage, self.limit) = (Stage::Gathering, self.whole_diameter);
        let unrouted = if self.round.reroutes() { u32::MAX } else { !self.routed };
        self.reported.report(self.node, unrouted, &mut self.reports);
    }

    #[inline(never)]
    fn follow(&mut self, number: u32, port: usize, message: u32) {
        self.join(number);
        self.round.hear(port, message, &mut self.reports);
    }

    /// Does the stage's work, once the level is at `limit` or while loading. Returns true if there is more.
    #[inline(never)]
    fn advance(&mut self) -> bool {
        match self.stage {
            Stage::Idle => return false,
            Stage::Starting => {
                self.tables.change(&self.reports.cuts, self.neighbours.wired);
                self.stage = Stage::Preparing;
            }
            Stage::Preparing if self.tables.compute(1) => self.stage = Stage::Idle,
            Stage::Gathering => self.conclude(),
            Stage::Preparing => {}
            Stage::Loading => self.load(),
            Stage::Emptying { since_us } => self.take_epoch(since_us),
            Stage::Awaiting => {
                (self.routed, self.must_reroute) = (self.neighbours.talking(), false);
                self.hold(0);
                self.finish("round #: # reports, new routes");
            }
        }
        true
    }

    /// Ends gathering, unless the reports show that the torus may now be wider than the level reached.
    fn conclude(&mut self) {
        self.diameter = self.limit.max(self.reports.cuts.diameter());
        if self.round.level < self.diameter {
            self.limit = self.diameter;
        } else if self.round.reroutes() {
            self.hold(1 << REQUEST | 1 << RESPONSE);
            // Without their ways around faults, the routes of a whole torus are still safe.
            if self.reports.has_overflowed() {
                self.reports.cuts.clear();
            }
            self.tables.change(&self.reports.cuts, self.neighbours.talking());
            set(card::EPOCH, EMPTYING_EPOCH);
            (self.stage, self.limit) = (Stage::Loading, self.diameter + 2);
        } else {
            self.finish("round #: # reports");
        }
    }

    fn load(&mut self) {
        if self.tables.compute(ENTRIES_PER_STEP) {
            self.tables.write();
            self.stage = Stage::Emptying { since_us: now_us() };
        }
    }

    fn take_epoch(&mut self, since_us: u32) {
        let is_idle = self.neighbours.talking() & !field!(read(local::LINKS), LinkSummary.idle) == 0;
        if !is_idle && now_us().wrapping_sub(since_us) <= IDLE_PATIENCE_US {
            return;
        }
        set(card::EPOCH, self.round.number.div_ceil(2) % EMPTYING_EPOCH);
        (self.stage, self.limit) = (Stage::Awaiting, 2 * self.diameter + 3);
    }

    fn finish(&mut self, line: &str) {
        self.stage = Stage::Idle;
        log(line, &[self.round.number, self.reports.count() as u32]);
        self.reports.publish();
    }
}
