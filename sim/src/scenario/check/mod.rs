//! Checks a scenario file against itself, its card and its torus, before anything is built.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toroid_driver::{Access, BufferOptions};
use toroid_spec::config::Config;
use toroid_spec::input::{BadInput, in_range, one_of, read_file};
use toroid_spec::network::{LINK_NAMES, Node};
use toroid_spec::rdma::{MAX_OPERATION_BYTES, PAGE_SHIFTS};
use toroid_spec::torus::Torus;

use super::file::*;
use super::*;

const MAX_BUFFER_BYTES: u64 = 1 << 30;
/// Of all buffers together. With their partly used pages, they fit any node's page table.
const MAX_TOTAL_BYTES: u64 = 3 << 30;
const MAX_OPS: usize = 100_000;
const MAX_BLOCKS: u64 = 1 << 20;
/// A millisecond of one node takes seconds to simulate.
const MAX_TIME_NS: f64 = 1e8;
const MAX_BIT_ERROR_RATE: f64 = 0.01;

type Checked<T> = Result<T, BadInput>;

struct Checker<'a> {
    path: &'a Path,
    config: Config,
    torus: Torus,
    names: HashMap<String, usize>,
    plan: Plan,
}

fn refuse<T>(message: String) -> Checked<T> {
    Err(BadInput(message))
}

fn needed<T>(key: &str, value: Option<T>) -> Checked<T> {
    value.ok_or_else(|| BadInput(format!("this kind needs the key `{key}`")))
}

/// Refuses any of the keys that is present and not `allowed`.
fn only(allowed: &[&str], present: &[(&str, bool)]) -> Checked<()> {
    match present.iter().find(|(key, is_there)| *is_there && !allowed.contains(key)) {
        Some((key, _)) => {
            refuse(format!("this kind has no key `{key}`; its own are `{}`", allowed.join("`, `")))
        }
        None => Ok(()),
    }
}

fn time_ps(key: &str, ns: f64) -> Checked<u64> {
    Ok((in_range(key, ns, 0.0..=MAX_TIME_NS)? * 1000.0).round() as u64)
}

/// A negative number stands for its two's complement.
fn word(key: &str, value: Option<i128>) -> Checked<u64> {
    Ok(in_range(key, needed(key, value)?, i64::MIN.into()..=u64::MAX.into())? as u64)
}

/// A word of a list, in any case.
fn choice(key: &str, value: Option<String>, allowed: &[&str]) -> Checked<usize> {
    let value = value.map_or(allowed[0].into(), |value| value.to_lowercase());
    one_of(key, value.as_str(), allowed)
        .map(|value| allowed.iter().take_while(|&&other| other != value).count())
}

pub(super) fn check(file: ScenarioFile, path: &Path) -> Checked<Scenario> {
    let config = match (file.preset, file.config) {
        (Some(_), Some(_)) => return refuse("give `preset` or `config`, not both".into()),
        (Some(name), None) => Config::preset(&name)?,
        (None, Some(config)) => Config::load(&path.with_file_name("").join(config))?,
        (None, None) => Config::default(),
    };
    let torus = match file.torus {
        Some(Shape::Rings(rings)) => Torus::new(rings),
        Some(Shape::Text(text)) => text.parse(),
        None => Ok(config.default_torus),
    };
    let torus = torus.map_err(|error| BadInput(error.to_string()).within("`torus`"))?;
    config.check_torus(torus)?;
    if file.buffer.is_empty() && file.op.is_empty() && file.fault.is_empty() {
        return refuse("it has no [[buffer]], [[op]] or [[fault]]".into());
    }
    in_range("the number of [[op]]", file.op.len(), 0..=MAX_OPS)?;

    let plan = Plan { buffers: Vec::new(), ops: Vec::new(), faults: Vec::new() };
    let mut checker = Checker { path, config, torus, names: HashMap::new(), plan };
    checker.buffers(file.buffer)?;
    for (index, entry) in file.op.into_iter().enumerate() {
        let op = checker.op(entry).map_err(|error| error.within(format!("op {index}")))?;
        for &earlier in &op.after {
            checker.plan.ops[earlier].awaited = checker.plan.ops[earlier].node.is_some();
        }
        checker.plan.ops.push(op);
    }
    for (index, entry) in file.fault.into_iter().enumerate() {
        let fault = checker.fault(entry).map_err(|error| error.within(format!("fault {index}")))?;
        checker.plan.faults.push(fault);
    }
    add_fences(&mut checker.plan.ops);
    Ok(Scenario { config: checker.config, torus, seed: file.seed.unwrap_or(1), plan: Arc::new(checker.plan) })
}

impl Checker<'_> {
    fn node(&self, coordinates: Option<Vec<usize>>) -> Checked<usize> {
        let coordinates = needed("node", coordinates)?;
        match coordinates.clone().try_into().map(Node::at) {
            Ok(node) if self.torus.contains(node) => Ok(self.torus.index(node)),
            _ => refuse(format!(
                "`node` is {coordinates:?}, but must be three coordinates, from 0, within the {} torus",
                self.torus
            )),
        }
    }

    fn relative(&self, file: &Path) -> PathBuf {
        self.path.with_file_name("").join(file)
    }

    fn buffers(&mut self, entries: Vec<BufferEntry>) -> Checked<()> {
        let (mut per_node, mut total_bytes, mut saved) = (vec![0; self.torus.size()], 0, HashSet::new());
        saved.extend(self.path.canonicalize());
        for entry in entries {
            let name = entry.name.clone();
            let within = |error: BadInput| error.within(format!("buffer {name:?}"));
            total_bytes += in_range("size", entry.size, 0..=MAX_BUFFER_BYTES).map_err(within)?;
            in_range("the sum of all sizes", total_bytes, 0..=MAX_TOTAL_BYTES).map_err(within)?;
            let buffer = self.buffer(entry, &mut saved).map_err(within)?;
            per_node[buffer.node] += 1;
            in_range("the number of buffers on its node", per_node[buffer.node], 0..=self.config.regions)
                .map_err(within)?;
            if self.names.insert(name.clone(), self.plan.buffers.len()).is_some() {
                return Err(within(BadInput("an earlier buffer has the same `name`".into())));
            }
            self.plan.buffers.push(buffer);
        }
        Ok(())
    }

    fn buffer(&self, entry: BufferEntry, saved: &mut HashSet<PathBuf>) -> Checked<BufferPlan> {
        let on_gpu = choice("memory", entry.memory, &["host", "gpu"])? == 1;
        let page_size = entry.page_size.unwrap_or(1 << PAGE_SHIFTS[usize::from(on_gpu)]);
        let page_size = one_of("page_size", page_size, &PAGE_SHIFTS.map(|shift| 1 << shift))?;
        let options = if on_gpu { BufferOptions::gpu(entry.size) } else { BufferOptions::host(entry.size) };
        let contents = entry.load.map(|file| read_file(&self.relative(&file), entry.size)).transpose();
        let save = entry.save.map(|file| self.relative(&file));
        if let Some(path) = &save {
            let folder = path.with_file_name(".").canonicalize();
            let whole = folder
                .ok()
                .zip(path.file_name())
                .map(|(folder, name)| folder.join(name))
                .filter(|whole| !whole.is_dir());
            let Some(whole) = whole else {
                return refuse(format!("`save`: {} is not a file in a folder that exists", path.display()));
            };
            if !saved.insert(whole) {
                return refuse(format!(
                    "`save`: {} is this scenario, or another buffer's file",
                    path.display()
                ));
            }
        }
        Ok(BufferPlan {
            node: self.node(Some(entry.node))?,
            size: entry.size,
            options: options.page_bytes(page_size).page_offset(in_range(
                "page_offset",
                entry.page_offset,
                0..=page_size - 1,
            )?),
            access: [Access::READ_WRITE, Access::READ, Access::NONE]
                [choice("access", entry.access, &["read-write", "read", "none"])?],
            contents: contents.map_err(|error| error.within("`load`"))?.unwrap_or_default(),
            save,
        })
    }

    fn place(&self, key: &str, name: &str, offset: u64, stride: u64) -> Checked<Place> {
        match self.names.get(name) {
            Some(&buffer) => Ok(Place { buffer, offset, stride }),
            None => refuse(format!("`{key}` is {name:?}, but no buffer has that name")),
        }
    }

    fn op(&self, entry: OpEntry) -> Checked<Op> {
        let own_keys: &[&str] = match entry.kind {
            Kind::Put | Kind::Get => &["from", "from_offset", "len", "count", "from_stride", "to_stride"],
            Kind::Send => &["from", "from_offset", "len"],
            Kind::FetchAdd | Kind::Swap => &["node", "value"],
            Kind::CompareSwap => &["node", "value", "compare"],
            Kind::Barrier => &[],
        };
        let present = [
            ("node", entry.node.is_some()),
            ("from", entry.from.is_some()),
            ("from_offset", entry.from_offset.is_some()),
            ("from_stride", entry.from_stride.is_some()),
            ("to_stride", entry.to_stride.is_some()),
            ("len", entry.len.is_some()),
            ("count", entry.count.is_some()),
            ("value", entry.value.is_some()),
            ("compare", entry.compare.is_some()),
        ];
        if entry.kind == Kind::Barrier {
            let common = [
                ("to", entry.to.is_some()),
                ("to_offset", entry.to_offset.is_some()),
                ("at_ns", entry.at_ns.is_some()),
                ("queue", entry.queue.is_some()),
                ("after", entry.after.is_some()),
            ];
            return match present.iter().chain(&common).find(|(_, is_there)| *is_there) {
                Some((key, _)) => refuse(format!("a barrier has no key `{key}`, only `kind`")),
                None => Ok(Op::barrier()),
            };
        }
        only(own_keys, &present)?;
        let after = entry.after.unwrap_or_default();
        if let Some(later) = after.iter().find(|&&index| index >= self.plan.ops.len()) {
            return refuse(format!(
                "`after` names op {later}, but may name only earlier ones, counted from 0"
            ));
        }
        let is_transfer = own_keys.contains(&"len");
        let len = if is_transfer {
            in_range("len", needed("len", entry.len)?, 0..=MAX_OPERATION_BYTES)?
        } else {
            8
        };
        let to = self.place(
            "to",
            &needed("to", entry.to)?,
            entry.to_offset.unwrap_or(0),
            entry.to_stride.unwrap_or(len),
        )?;
        let from = match is_transfer {
            true => self.place(
                "from",
                &needed("from", entry.from)?,
                entry.from_offset.unwrap_or(0),
                entry.from_stride.unwrap_or(len),
            )?,
            false => to,
        };
        let (own_key, own) = if entry.kind == Kind::Get { ("to", to) } else { ("from", from) };
        let op = Op {
            kind: entry.kind,
            node: Some(if is_transfer { self.plan.buffers[own.buffer].node } else { self.node(entry.node)? }),
            queue: in_range("queue", entry.queue.unwrap_or(0), 0..=self.config.queues - 1)?,
            from,
            to,
            len,
            count: in_range("count", entry.count.unwrap_or(1), 1..=MAX_BLOCKS)?,
            value: if is_transfer { 0 } else { word("value", entry.value)? },
            compare: if entry.kind == Kind::CompareSwap { word("compare", entry.compare)? } else { 0 },
            at_ps: time_ps("at_ns", entry.at_ns.unwrap_or(0.0))?,
            after,
            awaited: false,
            fence: false,
        };
        let (size, extent) = (self.plan.buffers[own.buffer].size, op.extent(own));
        if is_transfer && own.offset.saturating_add(extent) > size {
            return refuse(format!(
                "`len` and `{own_key}_offset`: {extent} bytes at {} overrun the poster's own buffer of {size}",
                own.offset
            ));
        }
        if op.kind == Kind::Send {
            in_range("to_offset", to.offset, 0..=self.plan.buffers[to.buffer].size)?;
        }
        in_range("the span of `count` blocks", op.extent(from).max(op.extent(to)), 0..=u32::MAX.into())?;
        Ok(op)
    }

    fn fault(&self, entry: FaultEntry) -> Checked<Fault> {
        let present = [
            ("rate", entry.rate.is_some()),
            ("node", entry.node.is_some()),
            ("link", entry.link.is_some()),
            ("at_ns", entry.at_ns.is_some()),
            ("for_ns", entry.for_ns.is_some()),
            ("count", entry.count.is_some()),
        ];
        let at_ps = time_ps("at_ns", entry.at_ns.unwrap_or(0.0))?;
        match entry.kind {
            FaultKind::BitErrors => {
                only(&["rate"], &present)?;
                if self.plan.faults.iter().any(|fault| matches!(fault, Fault::BitErrors { .. })) {
                    return refuse("an earlier fault already sets the `rate` of every lane".into());
                }
                Ok(Fault::BitErrors {
                    rate: in_range("rate", needed("rate", entry.rate)?, 0.0..=MAX_BIT_ERROR_RATE)?,
                })
            }
            FaultKind::Cut => {
                only(&["node", "link", "at_ns", "for_ns"], &present)?;
                let (node, port) =
                    (self.node(entry.node)?, choice("link", Some(needed("link", entry.link)?), &LINK_NAMES)?);
                if self.torus.neighbour(self.torus.node(node), port).is_none() {
                    return refuse(format!(
                        "`link` is {}, but a {} torus has no such cable",
                        LINK_NAMES[port], self.torus
                    ));
                }
                let for_ps = entry.for_ns.map(|ns| time_ps("for_ns", ns)).transpose()?;
                Ok(Fault::Cut {
                    node,
                    port,
                    from_ps: at_ps,
                    until_ps: for_ps.map_or(u64::MAX, |for_ps| at_ps + for_ps),
                })
            }
            FaultKind::NodeDown | FaultKind::HostReset => {
                only(&["node", "at_ns"], &present)?;
                Ok(Fault::HostReset {
                    node: self.node(entry.node)?,
                    at_ps,
                    with_card: entry.kind == FaultKind::NodeDown,
                })
            }
            FaultKind::HostStall => {
                only(&["node", "at_ns", "for_ns"], &present)?;
                Ok(Fault::HostStall {
                    node: self.node(entry.node)?,
                    from_ps: at_ps,
                    until_ps: at_ps + time_ps("for_ns", needed("for_ns", entry.for_ns)?)?,
                })
            }
            FaultKind::PcieReadError => {
                only(&["node", "count"], &present)?;
                Ok(Fault::PcieReadError {
                    node: self.node(entry.node)?,
                    count: needed("count", entry.count)?,
                })
            }
        }
    }
}

/// The card reads a GET's data some time after it has passed later operations on, and writes it later still.
/// So an operation that would disturb either is fenced, and the order of the file holds.
fn add_fences(ops: &mut [Op]) {
    /// The span that a queue's unfenced GETs read or write in each buffer.
    type Spans = HashMap<(usize, bool), Range<u64>>;
    let mut queues: HashMap<(Option<usize>, usize), Spans> = HashMap::new();
    for op in ops {
        let spans = queues.entry((op.node, op.queue)).or_default();
        let [from, to] = [op.from, op.to]
            .map(|place| (place.buffer, place.offset..place.offset.saturating_add(op.extent(place))));
        let meets = |(buffer, span): &(usize, Range<u64>), written| {
            spans
                .get(&(*buffer, written))
                .is_some_and(|other| other.start < span.end && span.start < other.end)
        };
        op.fence = meets(&to, false) || meets(&from, true) || (op.kind != Kind::Get && meets(&to, true));
        if op.fence {
            spans.clear();
        }
        for ((buffer, span), written) in
            [(from, false), (to, true)].into_iter().filter(|_| op.kind == Kind::Get)
        {
            let known = spans.entry((buffer, written)).or_insert(span.clone());
            *known = known.start.min(span.start)..known.end.max(span.end);
        }
    }
}
