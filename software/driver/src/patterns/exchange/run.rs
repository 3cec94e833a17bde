//! One run of an exchange.

use super::*;
use crate::patterns::vigil::Vigil;
use crate::{Completion, Status};

impl Exchange<'_> {
    /// Whether one of a rank's 32-bit counts, which wrap, has reached `run`.
    fn has_flag(&self, rank: usize, flag: u64, half: bool, run: u64) -> Result<bool, Error> {
        let mut count = [0; 4];
        self.flags.read((rank as u64 * FLAGS + flag) * WORD_BYTES + 4 * u64::from(half), &mut count)?;
        Ok(u32::from_le_bytes(count).wrapping_sub(run as u32) < 1 << 31)
    }

    /// Waits until `rank` has done its part. Fails if it is dead, or if this rank's own transfers have failed, for
    /// which it may be waiting in turn.
    fn await_rank(
        &self,
        rank: usize,
        region: Option<Remote>,
        reason: std::fmt::Arguments,
        is_done: impl Fn() -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let mut vigil = Vigil::new(self.world, rank, region);
        while !is_done()? {
            self.chains.borrow_mut().iter_mut().flatten().try_for_each(Chain::check)?;
            for queue in self.world.queues.borrow_mut().iter_mut() {
                if let Some(Completion { id, status, .. }) =
                    std::iter::from_fn(|| queue.poll()).find(|end| end.status != Status::OK)
                {
                    return Err(Error::Failed { id, status });
                }
            }
            vigil.pause(reason)?;
        }
        Ok(())
    }

    /// Lets the other ranks overwrite what they sent in the last run. `start` does so if this has not, but
    /// then they have to wait for the word to reach them.
    pub fn release(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.released, self.started + 1) > self.started {
            return Ok(());
        }
        let senders: BTreeSet<usize> = self
            .incoming
            .iter()
            .filter(|(.., piece)| piece.way != Way::Second)
            .map(|&(from, ..)| from)
            .collect();
        let offset = (self.world.rank() as u64 * FLAGS + RELEASED) * WORD_BYTES;
        let mut releases = self.world.releases.borrow_mut();
        while releases.poll().is_some() {}
        for from in senders {
            releases.release(self.released as u32, self.inlets[from].flags.at(offset))?;
            self.world.traffic.update(|traffic| Traffic { flag_bytes: traffic.flag_bytes + 4, ..traffic });
        }
        Ok(())
    }

    /// Sends this rank's transfers.
    pub fn start(&mut self) -> Result<(), Error> {
        self.finish()?;
        self.release()?;
        self.started += 1;
        self.counter.write(0, &self.started.to_le_bytes())?;
        self.send(false)?;
        for &(pack, staged) in &self.plan.packs {
            self.staging[SOURCE].write(staged[SOURCE], &pack.gather(&self.source)?)?;
        }
        for copy in &self.plan.copies {
            copy.scatter(&copy.gather(&self.source)?, &self.target)?;
        }
        let copied =
            self.staging[SOURCE].len_bytes() + self.plan.copies.iter().map(Transfer::bytes).sum::<u64>();
        if copied > 0 {
            self.world.site.compute(self.source.memory(), 2 * copied);
        }
        self.send(true)
    }

    fn send(&mut self, packed: bool) -> Result<(), Error> {
        let source = if packed { &self.staging[SOURCE] } else { &self.source };
        let (mut traffic, mut flagged) = (self.world.traffic(), BTreeSet::new());
        for (place, Piece { transfer, way, .. }) in
            self.plan.pieces.iter().enumerate().filter(|(_, piece)| piece.packed == packed)
        {
            if let Way::Torus { queue } = way {
                traffic.torus_bytes += transfer.bytes();
                traffic.flag_bytes += 4 * u64::from(flagged.insert((transfer.to, queue)));
            } else {
                let data = transfer.gather(source)?;
                self.sent_ps = self.world.site.send(
                    transfer.to,
                    World::tag(self.id, self.started, place),
                    data,
                    transfer.count,
                    source.memory(),
                );
                traffic.second_network_bytes += transfer.bytes();
            }
        }
        self.world.traffic.set(traffic);
        for (to, _) in flagged {
            let is_released = || self.has_flag(to, RELEASED, false, self.started);
            self.await_rank(
                to,
                Some(self.inlets[to].flags),
                format_args!("rank {to} to release exchange {}", self.id),
                is_released,
            )?;
        }
        let (chains, operations) =
            (&mut self.chains.get_mut()[usize::from(packed)], &self.operations[usize::from(packed)]);
        chains.iter_mut().try_for_each(Chain::start)?;
        for (queue, operations) in
            self.world.queues.borrow_mut().iter_mut().zip(operations).filter(|_| chains.is_empty())
        {
            queue.post_all(operations)?;
        }
        Ok(())
    }

    /// Waits until all that the other ranks send in this run is in the target. Call it once for each `start`.
    pub fn wait(&mut self) -> Result<(), Error> {
        for &(from, place, Piece { transfer, way, packed }) in &self.incoming {
            let has_arrived = || match way {
                Way::Torus { queue } => self.has_flag(from, queue as u64, packed, self.started),
                Way::Second => {
                    let (data, target) = (
                        self.world.site.receive(from, World::tag(self.id, self.started, place)),
                        if packed { &self.staging[TARGET] } else { &self.target },
                    );
                    Ok(data.map(|data| transfer.scatter(&data, target)).transpose()?.is_some())
                }
            };
            // A rank may end while what it has sent on the second network is still on its way.
            let flags = (way != Way::Second).then_some(self.inlets[from].flags);
            self.await_rank(from, flags, format_args!("rank {from} in exchange {}", self.id), has_arrived)?;
        }
        for unpack in &self.unpacks {
            unpack.scatter(&unpack.gather(&self.staging[TARGET])?, &self.target)?;
        }
        if !self.unpacks.is_empty() {
            self.world.site.compute(self.target.memory(), 2 * self.staging[TARGET].len_bytes());
        }
        Ok(())
    }

    /// Waits until the source has been read and may change.
    pub fn finish(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.finished, self.started) == self.started {
            return Ok(());
        }
        // A start that has failed may have left some chains idle.
        let chains = self.chains.get_mut().iter_mut().flatten().filter(|chain| chain.is_started());
        let ends: Vec<_> = chains.map(Chain::wait).collect();
        self.world.queues.borrow_mut().iter_mut().try_for_each(|queue| queue.finish())?;
        ends.into_iter().collect::<Result<(), _>>()?;
        while self.world.card().now_ps() < self.sent_ps {
            self.world.card().wait(self.sent_ps, format_args!("the second network"));
        }
        Ok(())
    }
}

impl Drop for Exchange<'_> {
    /// Other ranks may still wait for what is under way.
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
