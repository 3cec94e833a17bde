//! Checks a `[[fault]]`.

use toroid_spec::network::LINK_NAMES;

use super::*;

const MAX_BIT_ERROR_RATE: f64 = 0.01;

pub fn check(entries: Vec<FaultEntry>, torus: Torus) -> Checked<Vec<Fault>> {
    let mut faults = Vec::new();
    for (index, entry) in entries.into_iter().enumerate() {
        faults.push(fault(entry, torus, &faults).map_err(|error| error.within(format!("fault {index}")))?);
    }
    Ok(faults)
}

fn fault(entry: FaultEntry, torus: Torus, earlier: &[Fault]) -> Checked<Fault> {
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
            if earlier.iter().any(|fault| matches!(fault, Fault::BitErrors { .. })) {
                return refuse("an earlier fault already sets the `rate` of every lane".into());
            }
            Ok(Fault::BitErrors {
                rate: in_range("rate", needed("rate", entry.rate)?, 0.0..=MAX_BIT_ERROR_RATE)?,
            })
        }
        FaultKind::Cut => {
            only(&["node", "link", "at_ns", "for_ns"], &present)?;
            let (node, port) =
                (node(torus, entry.node)?, choice("link", Some(needed("link", entry.link)?), &LINK_NAMES)?);
            if torus.neighbour(torus.node(node), port).is_none() {
                return refuse(format!(
                    "`link` is {}, but a {} torus has no such cable",
                    LINK_NAMES[port], torus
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
                node: node(torus, entry.node)?,
                at_ps,
                with_card: entry.kind == FaultKind::NodeDown,
            })
        }
        FaultKind::HostStall => {
            only(&["node", "at_ns", "for_ns"], &present)?;
            Ok(Fault::HostStall {
                node: node(torus, entry.node)?,
                from_ps: at_ps,
                until_ps: at_ps + time_ps("for_ns", needed("for_ns", entry.for_ns)?)?,
            })
        }
        FaultKind::PcieReadError => {
            only(&["node", "count"], &present)?;
            Ok(Fault::PcieReadError { node: node(torus, entry.node)?, count: needed("count", entry.count)? })
        }
    }
}
