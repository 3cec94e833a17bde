//! A rank's part in the collectives and halo exchanges of its round.

use anyhow::{Context, Result};
use toroid_driver::patterns::{Array, World};
use toroid_driver::{Error, Group};
use toroid_sim::cluster::Rank;

use crate::soak::history::Attendance;
use crate::soak::meetings::{Call, Meeting, Meetings};

pub struct Attendee<'a> {
    rank: &'a Rank,
    meetings: &'a Meetings,
    /// `None` for a group that it is not in.
    groups: Vec<Option<Group>>,
    array: Option<Array<'a>>,
}

fn words(bytes: &[u8]) -> Vec<i64> {
    bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect()
}

impl<'a> Attendee<'a> {
    /// All ranks call this together. A round with a halo has a world.
    pub fn new(rank: &'a Rank, meetings: &'a Meetings, world: Option<&'a World<'a>>) -> Result<Self> {
        let array =
            meetings.halo.zip(world).map(|(halo, world)| Array::new(world, halo.memory, &halo.partition));
        let groups = meetings.groups.iter().enumerate().map(|(number, ranks)| {
            let members: Vec<_> = ranks.iter().map(|&member| rank.torus().node(member)).collect();
            let joins = world.is_none() && ranks.contains(&rank.index());
            joins.then(|| rank.card().group(number, 1, &members)).transpose()
        });
        Ok(Self { rank, meetings, groups: groups.collect::<Result<_, _>>()?, array: array.transpose()? })
    }

    fn reflect(&mut self, seed: u64) -> Result<Vec<i64>, Error> {
        let (array, halo) = self.array.as_mut().zip(self.meetings.halo).expect("the round has a halo");
        for (element, offset) in halo.elements(self.rank.index(), seed).zip((0..).step_by(8)) {
            if element.is_own {
                array.buffer().write(offset, &element.value.to_le_bytes())?;
            }
        }
        array.reflect()?;
        Ok(words(&array.buffer().to_vec()))
    }

    fn call(&mut self, meeting: &Meeting) -> Result<Vec<i64>, Error> {
        let mut vector = meeting.vector(self.rank.index());
        let Some(group) = &mut self.groups[meeting.group] else { return self.reflect(meeting.seed) };
        match meeting.call {
            Call::Broadcast { root } => {
                let mut bytes: Vec<u8> = vector.iter().flat_map(|word| word.to_le_bytes()).collect();
                group.broadcast(self.rank.torus().node(root), &mut bytes)?;
                vector = words(&bytes);
            }
            Call::Integers(reduction) => group.allreduce(reduction, &mut vector)?,
            Call::Floats(reduction) => {
                let mut floats: Vec<f64> = vector.iter().map(|&whole| whole as f64).collect();
                group.allreduce(reduction, &mut floats)?;
                vector = floats.iter().map(|float| float.to_bits() as i64).collect();
            }
            Call::Barrier | Call::Reflect => group.barrier()?,
        }
        Ok(vector)
    }

    pub fn attend(&mut self, meeting: &Meeting) -> Result<Attendance> {
        let from_ps = self.rank.now_ps();
        let outcome = match self.call(meeting) {
            Err(Error::Failed { status, .. }) => Err(status),
            other => Ok(other.with_context(|| format!("{meeting:?}"))?),
        };
        Ok(Attendance { from_ps, until_ps: self.rank.now_ps(), outcome })
    }
}
