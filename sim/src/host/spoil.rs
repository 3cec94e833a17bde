//! Turns the right answer to a read into a faulty one.

use super::options::ReadFault;
use super::packet::{COMPLETER_ABORT, HostCompletion, UNSUPPORTED_REQUEST};

/// A tag that no card uses.
const IDLE_TAG: u8 = 0xC0;

pub(super) fn spoil(completions: &mut Vec<HostCompletion>, fault: ReadFault) {
    let last = completions.len() - 1;
    match fault {
        ReadFault::Unsupported => {
            completions.truncate(1);
            completions[0].status = UNSUPPORTED_REQUEST;
            completions[0].data.clear();
        }
        ReadFault::Abort => {
            completions[last].status = COMPLETER_ABORT;
            completions[last].data.clear();
        }
        ReadFault::Poisoned => completions[0].poisoned = true,
        ReadFault::Discontinued => completions[last].discontinued = true,
        ReadFault::ShortCount => {
            completions[0].byte_count = completions[0].data.len().min(completions[0].byte_count - 1);
        }
        ReadFault::LongCount => completions[0].byte_count += 128,
        ReadFault::WrongAddress => completions[0].address ^= 64,
        ReadFault::ExtraData => completions[last].data.extend([0xEE; 64]),
        ReadFault::IdleTag => {
            // Its low bits name this read, for a card that looks at nothing else.
            let mut stray = HostCompletion { tag: IDLE_TAG | completions[0].tag, ..completions[0].clone() };
            stray.data.fill(0xEE);
            completions.insert(0, stray);
        }
        ReadFault::Duplicate => completions.insert(0, completions[0].clone()),
        ReadFault::Silent => completions.clear(),
        ReadFault::Delayed { .. } => {}
    }
}
