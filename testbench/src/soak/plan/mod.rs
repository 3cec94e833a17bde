//! Draws the operations of a round.
//!
//! Each flow, the operations of one queue to one node, keeps to bytes of its own, so that their order decides
//! the outcome. Only the contended words are shared.

mod area;
mod layout;
mod mix;

use std::ops::Range;

pub use area::{Area, contents};
use layout::Layout;
use mix::Mix;
use rand_chacha::ChaCha8Rng;

use super::load::QueueSetting;
use super::setting::Setting;
use super::step::*;
use super::theme::Theme;

pub struct Plan {
    /// By node and queue. A chain has those of all its runs.
    pub steps: Vec<Vec<Vec<Step>>>,
    /// By node and buffer.
    pub areas: Vec<Vec<Area>>,
    /// By node and queue.
    pub inboxes: Vec<Vec<Inbox>>,
}

/// What is planned to arrive at a queue.
#[derive(Clone, Copy, Default)]
pub struct Inbox {
    pub events: usize,
    /// It posts a receive buffer for each.
    pub messages: usize,
    start: usize,
    slot_bytes: usize,
}

impl Inbox {
    /// Where a receive buffer lies in the node's [`INBOX`].
    pub fn slot(&self, buffer: usize) -> Range<usize> {
        self.start + buffer * self.slot_bytes..self.start + (buffer + 1) * self.slot_bytes
    }
}

/// The program learns of progress from completions alone, and can stop after any step that has one and ends a batch.
fn push(planned: &mut Vec<Step>, mut step: Step, own: QueueSetting) {
    let number = planned.len() + 1;
    if let Some(len) = own.chain {
        (step.signalled, step.ends_batch) = (number.is_multiple_of(len), number.is_multiple_of(len));
    } else if number.is_multiple_of(own.depth.div_ceil(2)) || number == own.steps {
        (step.signalled, step.ends_batch) = (true, true);
    }
    if let Some(last) = planned.last_mut().filter(|_| step.waits) {
        (last.signalled, last.ends_batch) = (true, true);
    }
    planned.push(step);
}

impl Plan {
    pub fn draw(random: &mut ChaCha8Rng, setting: &Setting) -> Self {
        let (nodes, queues) = (setting.torus.size(), setting.queues.len());
        let (mix, mut layout) = (Mix::draw(random, setting), Layout::draw(random, setting));
        let mut steps = vec![vec![Vec::<Step>::new(); queues]; nodes];
        let mut inboxes = vec![vec![Inbox::default(); queues]; nodes];
        // The node that answers late posts nothing.
        let posters = usize::from(setting.theme == Theme::Wrap)..nodes;
        // In about the order in which they will run, so that neighbours in memory are neighbours in time.
        let longest = setting.queues.iter().map(|queue| queue.steps).max().unwrap_or(0);
        for turn in 1..=longest {
            for (node, queue) in posters.clone().flat_map(|node| (0..queues).map(move |queue| (node, queue)))
            {
                let (own, planned) = (setting.queues[queue], &mut steps[node][queue]);
                if planned.len() == turn * own.steps / longest {
                    continue;
                }
                let step = match own.chain {
                    Some(len) if planned.len() >= len => planned[planned.len() - len],
                    _ => {
                        let mut step = mix.step(random, [node, queue, planned.len()]);
                        layout.place(random, node, queue, &mut step);
                        step
                    }
                };
                if let Some(inbox) = inboxes[step.peer].get_mut(step.queue) {
                    inbox.events += usize::from(step.kind.has_event());
                    inbox.messages += usize::from(step.kind == Kind::Send);
                }
                push(planned, step, own);
            }
        }
        let mut areas = layout.areas;
        for (areas, inboxes) in areas.iter_mut().zip(&mut inboxes) {
            for inbox in inboxes {
                (inbox.start, inbox.slot_bytes) = (areas[INBOX].len, setting.slot_bytes);
                areas[INBOX].len += inbox.messages * setting.slot_bytes;
            }
        }
        Self { steps, areas, inboxes }
    }
}
