//! The library, the network and the faults, around a source and a target.
//!
//! Three things keep the states few, and hide no behaviour. A request reaches the target as it is sent, because the
//! source cannot tell a slow request from a slow answer; so one that waits out a round in the source's pipeline is one
//! that is sent between a loss and the rewind. A packet that is to be lost is lost as it is sent. And an operation is
//! retired as soon as it can be, because the next need not start then.

use std::collections::VecDeque;

use stateright::{Model, Property};

use crate::history::{Broken, History};
use crate::packet::{Answer, Kind, Reply, Status};
use crate::rules::{Planted, Rules, TIMER_REWINDS};
use crate::source::Source;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Answered,
    /// By a dead link or a change of routes, so a rewind will follow.
    RequestLost,
    AnswerLost,
    /// With no rewind but the timer's.
    RequestLostSilently,
    AnswerLostSilently,
    Bounced,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// The card takes the next operation from the ring, and sends its first packet.
    Start {
        id: u8,
        restart: bool,
        fate: Fate,
    },
    Send(Fate),
    HearTarget,
    HearBounce,
    /// A round of rerouting ends.
    Rewind,
    /// Nothing else can happen, and the timer runs out.
    Timer,
    /// The timer or the library gives up on the oldest operation, although answers may still come.
    GiveUp,
    /// After a failure, the library posts the flushed operations again.
    Recover,
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct World {
    pub program: Vec<Kind>,
    /// A bit for each of its operations that waits in the ring, and for each that has ended as flushed.
    waiting: u8,
    flushed: u8,
    has_failed: bool,
    has_timed_out: bool,
    must_restart: bool,
    recoveries: u8,
    source: Source,
    target: Target,
    answers: VecDeque<Answer>,
    bounces: VecDeque<Answer>,
    is_rerouting: bool,
    faults: u8,
    timer_rewinds: u8,
    pub history: History,
}

impl World {
    fn next_operation(&self) -> Option<(u8, Kind)> {
        let operation = self.waiting.trailing_zeros();
        Some((operation as u8, *self.program.get(operation as usize)?))
    }

    fn send(&mut self, rules: &Rules, fate: Fate) -> Option<()> {
        let request = self.source.send(rules);
        match fate {
            Fate::Answered => {}
            Fate::RequestLost | Fate::AnswerLost => {
                self.faults += u8::from(!std::mem::replace(&mut self.is_rerouting, true))
            }
            _ => self.faults += 1,
        }
        match fate {
            Fate::RequestLost | Fate::RequestLostSilently => {}
            Fate::Bounced => {
                let reply = request.first.then_some(Reply::Failure(Status::Unreachable))?;
                self.bounces.push_back(Answer { id: request.id, number: request.sequence, reply });
            }
            Fate::AnswerLost | Fate::AnswerLostSilently => {
                self.target.receive(rules, request, false, &mut self.history)?;
            }
            Fate::Answered | Fate::Refused => {
                self.answers.extend(self.target.receive(
                    rules,
                    request,
                    fate == Fate::Refused,
                    &mut self.history,
                ));
            }
        }
        Some(())
    }

    fn act(&mut self, rules: &Rules, action: Action) -> Option<()> {
        match action {
            Action::Start { id, restart, fate } => {
                let (operation, kind) = self.next_operation()?;
                self.source.start(rules, operation, kind, id, restart);
                (self.waiting, self.must_restart) = (self.waiting & !(1 << operation), false);
                self.send(rules, fate)?;
            }
            Action::Send(fate) => self.send(rules, fate)?,
            Action::HearTarget => self.source.hear(rules, self.answers.pop_front()?, &mut self.history),
            Action::HearBounce => self.source.hear(rules, self.bounces.pop_front()?, &mut self.history),
            Action::Rewind => {
                self.faults += u8::from(!std::mem::take(&mut self.is_rerouting));
                if !rules.has(Planted::NoRewind) {
                    self.source.rewind();
                }
            }
            Action::Timer if self.timer_rewinds < TIMER_REWINDS && !self.has_timed_out => {
                self.history.require(Broken::ReroutesCostNothing, !rules.only_reroutes);
                self.timer_rewinds += 1;
                self.source.rewind();
            }
            Action::Timer | Action::GiveUp => {
                self.faults += u8::from(action == Action::GiveUp && !self.has_timed_out);
                self.has_timed_out = true;
                self.source.expire(rules)?;
            }
            Action::Recover => {
                self.waiting |= std::mem::take(&mut self.flushed);
                (self.has_failed, self.has_timed_out, self.must_restart) = (false, false, true);
                // Every other step uses something up, so this bound leaves no cycle.
                self.recoveries += 1;
                self.history.require(Broken::Ending, self.recoveries <= 2 * rules.faults);
            }
        }
        while let Some(slot) = self.source.retire() {
            let status = slot.status?;
            self.timer_rewinds = 0;
            self.has_failed |= status != Status::Ok;
            self.flushed |= u8::from(status == Status::Flushed) << slot.operation;
            self.history.report(slot.operation, self.program[usize::from(slot.operation)], status);
            self.history.require(Broken::ReroutesCostNothing, status == Status::Ok || !rules.only_reroutes);
        }
        (self.faults <= rules.faults).then_some(())
    }
}

impl Model for Rules {
    type State = World;
    type Action = Action;

    /// Every program, on a new flow and on old ones whose last restart has the number of an operation to come.
    fn init_states(&self) -> Vec<World> {
        let number = self.numbers - 1;
        let programs = (0..self.length).fold(vec![vec![]], |programs: Vec<Vec<Kind>>, _| {
            programs
                .iter()
                .flat_map(|head| self.kinds.iter().map(move |&kind| [head, &[kind][..]].concat()))
                .collect()
        });
        let targets = [None, Some(1), Some(2)]
            .map(|ahead| ahead.map(|ahead| Target::in_use(self.add(number, ahead), number)));
        let world = |program: &Vec<Kind>, target: &Option<Target>| World {
            program: program.clone(),
            waiting: (1 << self.length) - 1,
            must_restart: target.is_none(),
            source: Source::new(self, number, target.is_none()),
            target: target.clone().unwrap_or_default(),
            ..World::default()
        };
        programs.iter().flat_map(|program| targets.iter().map(move |target| world(program, target))).collect()
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        use Fate::*;
        let fates =
            [Answered, RequestLost, AnswerLost, RequestLostSilently, AnswerLostSilently, Bounced, Refused];
        let has_faults_left = world.faults < self.faults;
        let count = match (has_faults_left, world.is_rerouting) {
            (true, _) if !self.only_reroutes => fates.len(),
            (false, false) => 1,
            _ => 3,
        };
        let (fates, is_empty) = (&fates[..count], world.source.is_empty());
        if let Some((_, kind)) = world.next_operation().filter(|_| !world.has_timed_out) {
            // The next run of a chain may begin whenever all before it has ended well.
            let may_restart = world.must_restart || (is_empty && !world.has_failed);
            for restart in [false, true]
                .into_iter()
                .filter(|&restart| if restart { may_restart } else { !world.must_restart })
            {
                // While no id is in use anywhere, one is as good as another.
                let is_quiet = is_empty
                    && world.answers.is_empty()
                    && world.bounces.is_empty()
                    && !world.target.is_tracking();
                for id in world.source.free_ids(self, kind).take(if is_quiet { 1 } else { usize::MAX }) {
                    actions.extend(fates.iter().map(|&fate| Action::Start { id, restart, fate }));
                }
            }
        }
        actions.extend(fates.iter().filter(|_| world.source.has_packet()).map(|&fate| Action::Send(fate)));
        actions.extend(world.answers.front().map(|_| Action::HearTarget));
        actions.extend(world.bounces.front().map(|_| Action::HearBounce));
        actions.extend(world.is_rerouting.then_some(Action::Rewind));
        actions.extend((is_empty && world.has_failed).then_some(Action::Recover));
        actions.extend((actions.is_empty() && !is_empty).then_some(Action::Timer));
        if has_faults_left && !is_empty {
            actions.extend((!world.is_rerouting).then_some(Action::Rewind));
        }
        if !is_empty && !self.only_reroutes && (has_faults_left || world.has_timed_out) {
            actions.push(Action::GiveUp);
        }
    }

    fn next_state(&self, world: &World, action: Action) -> Option<World> {
        let mut world = world.clone();
        world.act(self, action).map(|()| world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("no promise is broken", |rules: &Rules, world: &World| match rules.planted {
            Some((_, promise)) => !world.history.broken.contains(&promise),
            None => world.history.broken.is_empty(),
        })]
    }

    fn within_boundary(&self, world: &World) -> bool {
        world.recoveries <= 2 * self.faults + 1
    }
}
