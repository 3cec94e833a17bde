//! Each collective and halo exchange gives every member the right values, unless a member is gone.

use anyhow::{Result, bail, ensure};
use toroid_driver::{Reduction, Status};

use crate::soak::Round;
use crate::soak::history::{Attendance, History};
use crate::soak::meetings::{Call, Meeting, Meetings};

fn combine(reduction: Reduction, a: i64, b: i64) -> i64 {
    match reduction {
        Reduction::Sum => a.wrapping_add(b),
        Reduction::Min => a.min(b),
        Reduction::Max => a.max(b),
        Reduction::And => a & b,
        Reduction::Or => a | b,
        Reduction::Xor => a ^ b,
        _ => unreachable!("no round draws {reduction:?}"),
    }
}

fn expected(meetings: &Meetings, meeting: &Meeting, rank: usize) -> Vec<i64> {
    let reduced = |reduction| {
        let vectors = meetings.groups[meeting.group].iter().map(|&member| meeting.vector(member));
        let pair = |a: Vec<i64>, b| a.into_iter().zip(b).map(|(a, b)| combine(reduction, a, b)).collect();
        vectors.reduce(pair).expect("a group has a member")
    };
    match meeting.call {
        Call::Barrier => Vec::new(),
        Call::Broadcast { root } => meeting.vector(root),
        Call::Integers(reduction) => reduced(reduction),
        Call::Floats(reduction) => {
            reduced(reduction).iter().map(|&whole| (whole as f64).to_bits() as i64).collect()
        }
        Call::Reflect => {
            let halo = meetings.halo.expect("the round has a halo");
            halo.elements(rank, meeting.seed).map(|element| element.value).collect()
        }
    }
}

fn explains(round: &Round, history: &History, members: &[usize], status: Status) -> bool {
    let members = || members.iter().map(|&member| &history.nodes[member]);
    match status {
        Status::TIMEOUT | Status::LOST => round.setting.timeout_us.is_some(),
        Status::UNREACHABLE => members().any(|member| member.is_down()),
        Status::REMOTE_DOWN => members().any(|member| member.is_down() || member.was_reset()),
        Status::REMOTE_KEY | Status::REMOTE_PCIE => members().any(|member| member.was_reset()),
        _ => false,
    }
}

fn check_one(round: &Round, history: &History, place: usize, rank: usize) -> Result<()> {
    let (meetings, seen) = (&round.meetings, &history.nodes[rank]);
    let (meeting, members) = (&meetings.list[place], &meetings.groups[meetings.list[place].group]);
    let attendance = |rank: usize| -> Option<&Attendance> {
        history.nodes[rank].attendances.get(meetings.of(rank).position(|(own, _)| own == place)?)
    };
    match attendance(rank) {
        None => {
            let has_left =
                meetings.halo.is_some() && seen.attendances.iter().any(|past| past.outcome.is_err());
            ensure!(has_left || seen.was_reset(), "it has no end");
        }
        Some(&Attendance { outcome: Err(status), .. }) => {
            ensure!(explains(round, history, members, status), "nothing explains the status {status}")
        }
        Some(Attendance { outcome: Ok(found), until_ps, .. }) => {
            let expected = expected(meetings, meeting, rank);
            if let Some(at) =
                (0..found.len().max(expected.len())).find(|&at| found.get(at) != expected.get(at))
            {
                bail!("element {at} is {:x?} and not {:x?}", found.get(at), expected.get(at));
            }
            let is_late =
                |&&member: &&usize| attendance(member).is_none_or(|other| other.from_ps > *until_ps);
            if let Some(late) = members.iter().find(is_late).filter(|_| meeting.call != Call::Reflect) {
                bail!("it ends before rank {late} has come");
            }
        }
    }
    Ok(())
}

pub fn check(round: &Round, history: &History) -> Result<()> {
    for (place, meeting) in round.meetings.list.iter().enumerate() {
        let members = &round.meetings.groups[meeting.group];
        for &rank in members {
            let context = || format!("at rank {rank}, in meeting {place} of ranks {members:?}, {meeting:?}");
            check_one(round, history, place, rank).map_err(|error| error.context(context()))?;
        }
    }
    Ok(())
}
