//! Chooses where each stream is checked: once, in the module whose logic drives it.

use std::collections::HashSet;

use rust_hdl_core::prelude::{AtomKind, Verilog};

use crate::elaborate::Netlist;
use crate::graph::{NodeId, Op};
use crate::scope::Scope;

/// A port of a module, or of the child with this number.
pub(crate) struct PortOf<'a> {
    pub child: Option<usize>,
    pub port: &'a str,
}

/// The streams to check in a module, each with its clock domain. A stream that only passes through is left to
/// the module where it starts, or to the nearest one above that has a clock.
pub(crate) fn checked_streams<'a>(netlist: &Netlist<'a>) -> Vec<[PortOf<'a>; 2]> {
    let scope = netlist.scope;
    let children = scope.children.iter().enumerate().map(|(number, child)| (Some(number), child));
    let (mut checked, mut candidates) = (HashSet::new(), Vec::new());
    for (child, owner) in [(None, scope)].into_iter().chain(children) {
        for port in &owner.streams {
            let wires = wires(netlist, &child.map_or(port.clone(), |_| format!("{}${port}", owner.name)));
            let valid = format!("{port}$valid");
            let is_sink = owner.ports().any(|its| its.path == valid && its.kind == AtomKind::InputParameter);
            let own_domain = domain(owner, port);
            let checks_itself = own_domain.is_some() && matches!(owner.body, Verilog::Combinatorial(_));
            match child {
                None if is_sink => drop(checked.insert(wires)),
                Some(_) if !is_sink && checks_itself => drop(checked.insert(wires)),
                _ => {
                    let outer_domain = || Some(PortOf { child: None, port: domain(scope, port)? });
                    let domain = own_domain.map(|port| PortOf { child, port }).or_else(outer_domain);
                    candidates.extend(domain.map(|domain| (wires, [PortOf { child, port }, domain])));
                }
            }
        }
    }
    let never_stalls = |wires: &[NodeId]| netlist.graph.value(wires[0]).is_some_and(|ready| ready.bit(0));
    candidates.retain(|(wires, _)| !never_stalls(wires) && checked.insert(wires.clone()));
    candidates.into_iter().map(|(_, stream)| stream).collect()
}

/// The domain of a block's stream `name`: `name_clock`, or else `clock`, or else the only one.
fn domain<'a>(scope: &'a Scope, stream: &str) -> Option<&'a str> {
    let domains = scope.ports().filter(|port| port.descriptor.name == "Domain");
    let domains: Vec<&str> = domains.map(|port| port.path.as_str()).collect();
    let named = |name: &str| domains.iter().copied().find(|&domain| domain == name);
    let only = domains.first().copied().filter(|_| domains.len() == 1);
    named(&format!("{stream}_clock")).or(named("clock")).or(only)
}

/// What drives a stream's `ready`, `valid` and `beat`, through any nets that only pass a value on.
fn wires(netlist: &Netlist, stream: &str) -> Vec<NodeId> {
    let nets = ["ready", "valid", "beat"]
        .iter()
        .flat_map(|part| netlist.places[&format!("{stream}${part}")].clone());
    nets.map(|net| driver(netlist, net)).collect()
}

fn driver(netlist: &Netlist, net: usize) -> NodeId {
    let node = netlist.values[net];
    match netlist.graph.nodes[node].op {
        Op::Net(other) if other != net => driver(netlist, other),
        _ => node,
    }
}
