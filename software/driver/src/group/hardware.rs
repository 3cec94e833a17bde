//! One of the card's groups, with its result page in host memory.

use std::rc::Rc;

use toroid_spec::bar::{area, card};
use toroid_spec::collective::*;
use toroid_spec::layout::Packed;

use super::tree::Tree;
use crate::card::Shared;
use crate::error::require;
use crate::{Card, Error, Node, Status};

const RESULT_BYTES: usize = GroupResult::BITS / 8;

pub(super) struct HardwareGroup {
    shared: Rc<Shared>,
    number: u64,
    results: u64,
    /// The traversals that have ended.
    ended: u64,
    under_way: bool,
    /// Each member but the root, with its parent.
    branches: Vec<(Node, Node)>,
    /// The last look at the card that has been acted on.
    looked_ps: u64,
    /// Why no traversal can end any more, if the library has found that and the card has not.
    failure: Option<Status>,
}

/// So that members with different lists, which have different trees, do not hear each other.
fn digest(members: &[Node]) -> u64 {
    let mix = |digest: u64, member: &Node| {
        (digest.rotate_left(5) ^ member.to_word()).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    };
    members.iter().fold(0, mix) >> 48
}

impl HardwareGroup {
    pub fn open(card: &Card, number: usize, key: u16, members: &[Node]) -> Result<Self, Error> {
        let (shared, group) = (card.shared.clone(), number as u64);
        shared.require_own()?;
        require!(
            number < GROUPS && shared.open_groups.get() >> number & 1 == 0,
            "group {number} is open already, or not one of the card's {GROUPS}"
        );
        let results = shared.device.allocate_contiguous((VECTOR_BYTES + RESULT_BYTES) as u64)?;
        let tree = Tree::new(shared.torus, members);
        let own = members.iter().take_while(|&&member| member != shared.node).count();
        if let Some(parent) = tree.parents[own] {
            let far_slot = tree.slot(own) as u64;
            shared.write(groups::PEER_WRITE, PeerSetting { group, slot: 0, node: members[parent], far_slot });
        }
        for (slot, &child) in (1..).zip(&tree.children[own]) {
            shared.write(groups::PEER_WRITE, PeerSetting { group, slot, node: members[child], far_slot: 0 });
        }
        shared.write(groups::RESULT_FRAME, results >> 12);
        let setting = GroupSetting {
            group,
            open: true,
            root: tree.parents[own].is_none(),
            children: tree.children[own].len() as u64,
            key: u64::from(card.owner) << 16 | (u64::from(key) ^ digest(members)),
        };
        shared.write(groups::GROUP_WRITE, setting);
        shared.open_groups.set(shared.open_groups.get() | 1 << number);
        let branches = members
            .iter()
            .zip(&tree.parents)
            .filter_map(|(&member, &parent)| Some((member, members[parent?])));
        let (branches, looked_ps) = (branches.collect(), shared.lookout.looked_ps());
        let opened = Self {
            shared,
            number: group,
            results,
            ended: 0,
            under_way: false,
            branches,
            looked_ps,
            failure: None,
        };
        opened.shared.poll(card::STATE, |_| true)?;
        Ok(opened)
    }

    /// `bytes` are whole words, and set the call's length.
    pub fn start(&mut self, call: Call, bytes: &[u8]) -> Result<(), Error> {
        require!(
            !self.under_way,
            "group {} is in a barrier that has not been polled to its end",
            self.number
        );
        self.under_way = true;
        if self.failure.is_some() || self.shared.is_lost() {
            return Ok(());
        }
        self.shared.lookout.note_news();
        let (device, page) = (&self.shared.device, area::GROUP_PAGES + self.number * GROUP_PAGE_BYTES);
        for (offset, word) in (page + group_page::OPERAND..).step_by(8).zip(bytes.chunks(8)) {
            device.store(offset, word);
        }
        device
            .store(page + group_page::START, &Call { words: bytes.len() as u64 / 8, ..call }.to_bytes::<8>());
        Ok(())
    }

    /// The traversal's status, if the card has written it.
    fn take_result(&self, bytes: &mut [u8]) -> Option<Status> {
        // `done` is in the last byte, which the card writes last.
        let (device, at, mut entry) =
            (&self.shared.device, self.results + VECTOR_BYTES as u64, [0; RESULT_BYTES]);
        device.read(at + RESULT_BYTES as u64 - 1, &mut entry[RESULT_BYTES - 1..]);
        GroupResult::from_bytes(&entry).done.then(|| {
            device.read(at, &mut entry);
            device.read(if bytes.len() > 8 { self.results } else { at }, bytes);
            device.write(at, &[0; RESULT_BYTES]);
            self.shared.lookout.note_news();
            Status(GroupResult::from_bytes(&entry).status)
        })
    }

    /// A dead card cannot pass its failure along the tree, so each member finds it in the list of faults.
    fn look_out(&mut self) -> Option<Status> {
        self.shared.look_out();
        let looked_ps = self.shared.lookout.looked_ps();
        if std::mem::replace(&mut self.looked_ps, looked_ps) == looked_ps && !self.shared.is_lost() {
            return None;
        }
        self.shared.lost_touch(|known| {
            let statuses =
                self.branches.iter().filter_map(|&(member, parent)| known.card_status(member, parent));
            statuses.min_by_key(|&status| status != Status::REMOTE_DOWN)
        })
    }

    pub fn poll(&mut self, bytes: &mut [u8]) -> Option<Result<(), Error>> {
        if !self.under_way {
            return None;
        }
        let status = self.failure.or_else(|| self.take_result(bytes)).or_else(|| {
            self.failure = Some(self.look_out()?);
            self.take_result(bytes).or(self.failure)
        })?;
        let id = self.ended;
        (self.ended, self.under_way) = (id + 1, false);
        Some(if status == Status::OK { Ok(()) } else { Err(Error::Failed { id, status }) })
    }

    pub fn round(&mut self, call: Call, bytes: &mut [u8]) -> Result<(), Error> {
        self.start(call, bytes)?;
        loop {
            if let Some(outcome) = self.poll(bytes) {
                return outcome;
            }
            self.shared.wait(u64::MAX, None, format_args!("round {} of group {}", self.ended, self.number));
        }
    }

    pub fn rounds(&mut self, call: Call, bytes: &mut [u8]) -> Result<(), Error> {
        bytes.chunks_mut(VECTOR_BYTES).try_for_each(|vector| self.round(call, vector))
    }

    /// The failure of the traversal that has just ended.
    pub fn failure(&self, status: Status) -> Error {
        Error::Failed { id: self.ended - 1, status }
    }
}

impl Drop for HardwareGroup {
    fn drop(&mut self) {
        let shared = &self.shared;
        if shared.is_own() {
            shared.write(groups::GROUP_WRITE, GroupSetting { group: self.number, ..GroupSetting::default() });
            // A card that is gone touches no memory either.
            let _ = shared.drain();
        }
        shared.device.release(self.results);
        shared.open_groups.set(shared.open_groups.get() & !(1 << self.number));
    }
}
