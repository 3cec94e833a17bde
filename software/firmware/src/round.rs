//! How cards agree on what is wrong, by messages between neighbours.
//!
//! A card that sees a change starts an update with a higher number, and every card that hears of it joins. Each
//! sends its neighbours the update's number, then every report that it knows, then its level. A card's level is
//! one more than its neighbours' lowest. So at level `n` it has the reports of all cards up to `n` hops away, and
//! any card `d` hops away has reached level `n - d`.

use toroid_spec::cpu::{LinkSummary, Pending, Report, local, processor, report};
use toroid_spec::link::{Inbox, port};
use toroid_spec::network::LINKS;

use crate::hardware::{each_port, field, get, read, set};
use crate::reports::Reports;

/// Numbers and levels fill the bits of a message below its kind.
const VALUES: u32 = field!(Report.kind = 1);
const LEVEL: u32 = field!(Report.kind = report::LEVEL);
const ALL_PORTS: u32 = (1 << LINKS) - 1;

/// The masks have a bit for each port. Most messages are levels, so those take the fewest instructions.
#[derive(Default)]
pub struct Round {
    /// Odd if the routes are to change. 0 before the first.
    pub number: u32,
    pub level: u32,
    /// The neighbours that take part, and those that have told a level as high as this card's, or higher. None
    /// can be more than one ahead.
    members: u32,
    abreast: u32,
    ahead: u32,
    /// Those that have said that they are in this update.
    joined: u32,
    /// Those that still lack the update's number or a report, and those that lack the level.
    lack_reports: u32,
    lack_level: u32,
    /// How many of the update's number and the reports each has been sent.
    sent: [usize; LINKS],
}

impl Round {
    /// One that has ended, or none.
    pub fn last() -> Self {
        Self { number: get(processor::ROUND), ..Self::default() }
    }

    /// Starts update `number`, or the next if that would not change the routes although they must.
    pub fn start(&mut self, number: u32, reroutes: bool, members: u32) {
        self.number = ((number | u32::from(reroutes)) % VALUES).max(1);
        (self.level, self.members, self.abreast, self.ahead, self.joined) = (0, members, 0, 0, 0);
        (self.lack_reports, self.lack_level) = (ALL_PORTS, ALL_PORTS);
        self.sent = [0; _];
        set(processor::ROUND, self.number);
    }

    pub fn reroutes(&self) -> bool {
        self.number % 2 == 1
    }

    #[inline(always)]
    fn hear_level(&mut self, port: usize, message: u32) {
        if message >= LEVEL | self.level {
            self.abreast |= 1 << port;
            if message != LEVEL | self.level {
                self.ahead |= 1 << port;
            }
        }
    }

    /// Takes in a message. If it tells of a later update, this returns that update's number instead.
    #[inline(always)]
    pub fn hear(&mut self, port: usize, message: u32, reports: &mut Reports) -> Option<u32> {
        let value = message % VALUES;
        match u64::from(field!(message, Report.kind)) {
            report::ROUND if value == self.number => self.joined |= 1 << port,
            report::ROUND if self.number == 0 || value.wrapping_sub(self.number) % VALUES < VALUES / 2 => {
                return Some(value);
            }
            report::LEVEL if self.joined >> port & 1 == 1 => self.hear_level(port, message),
            ..report::ROUND if self.joined >> port & 1 == 1 && reports.add(message) => {
                self.lack_reports = ALL_PORTS;
            }
            _ => {}
        }
        None
    }

    /// Takes the level as far as the neighbours allow, but not past `limit`. Returns whether it is there.
    #[inline(always)]
    pub fn climb(&mut self, limit: u32) -> bool {
        while self.members & !self.abreast == 0 && self.level < limit {
            (self.level, self.lack_level) = (self.level + 1, ALL_PORTS);
            (self.abreast, self.ahead) = (self.ahead, 0);
        }
        self.level == limit
    }

    /// Has the level sent again, which shows whether the neighbours still take messages.
    pub fn probe(&mut self) {
        self.lack_level = ALL_PORTS;
    }

    #[inline(always)]
    fn send_level(&mut self, free: u32) -> u32 {
        let due = free & self.lack_level;
        each_port!(number in due => set(port::MESSAGE_SEND.of(number), LEVEL | self.level));
        self.lack_level &= !due;
        due
    }

    /// Trades levels as fast as it can, until all have been told `limit` or anything else needs the processor.
    /// Returns the ports that got a message.
    #[inline(never)]
    pub fn race(&mut self, limit: u32) -> u32 {
        let (members, mut written) = (self.members, 0);
        let unusual = field!(LinkSummary.ended = ALL_PORTS) | field!(LinkSummary.mail = ALL_PORTS & !members);
        loop {
            let summary = read(local::LINKS);
            if summary & unusual != 0 || read(local::PENDING) & !field!(Pending.links = 1) != 0 {
                return written;
            }
            each_port!(number in field!(summary, LinkSummary.mail) => {
                let message = field!(get(port::MESSAGE.of(number)), Inbox.message);
                if message < LEVEL {
                    return written;
                }
                set(port::MESSAGE_TAKE.of(number), 1);
                self.hear_level(number, message);
            });
            let is_there = self.climb(limit);
            written |= self.send_level(members & !field!(summary, LinkSummary.sending));
            if is_there && self.lack_level & members == 0 {
                return written;
            }
        }
    }

    /// Whether all that is left to trade with the neighbours, as far as this card knows, is levels.
    pub fn can_race(&self) -> bool {
        self.members & (!self.joined | self.lack_reports) == 0
    }

    /// Sends each of the `free` ports the next thing that it lacks. Returns those that got a message.
    #[inline(always)]
    pub fn send(&mut self, free: u32, reports: &Reports) -> u32 {
        let (for_reports, for_level) = (free & self.lack_reports, self.send_level(free & !self.lack_reports));
        each_port!(number in for_reports => {
            let message = match self.sent[number] {
                0 => field!(Report.kind = report::ROUND) | self.number,
                sent => reports.get(sent - 1),
            };
            set(port::MESSAGE_SEND.of(number), message);
            self.sent[number] += 1;
            if self.sent[number] > reports.count() {
                self.lack_reports &= !(1 << number);
            }
        });
        for_reports | for_level
    }
}
