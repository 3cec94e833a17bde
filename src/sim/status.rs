//! `toroid sim`'s view of each node at the end of a run: its links, their counters, and the faults that it knows.

use serde_json::{Value, json};
use toroid_runs::scenario::{NodeStatus, Outcome};
use toroid_sim::cluster::Counters;
use toroid_spec::link::{LinkState, link_phase, refusal};
use toroid_spec::network::{LINK_NAMES, Node};
use toroid_spec::torus::Torus;

const LINK_COLUMNS: [&str; 6] =
    ["packets_out", "packets_in", "packets_dropped", "crc_errors", "replays", "retrains"];
/// The pairs that the text lists.
const SHOWN_PAIRS: usize = 16;

fn state(link: &LinkState) -> &'static str {
    match link {
        LinkState { up: true, .. } => "up",
        LinkState { phase: link_phase::OPEN, .. } => "interrupted",
        LinkState { refusal: refusal::NONE, .. } => "down",
        _ => "refused",
    }
}

fn nodes(torus: Torus, outcome: &Outcome) -> impl Iterator<Item = (Node, Option<(&NodeStatus, &Counters)>)> {
    let found = outcome
        .nodes
        .iter()
        .zip(&outcome.counters)
        .map(|(status, counters)| status.as_ref().zip(counters.as_ref()));
    torus.nodes().zip(found)
}

pub fn json(torus: Torus, outcome: &Outcome) -> Value {
    let node = |(node, found): (Node, Option<(&NodeStatus, &Counters)>)| {
        let Some((status, _)) = found else {
            return json!({ "node": node.coordinates(), "readable": false });
        };
        json!({
            "node": node.coordinates(),
            "readable": true,
            "links": status.links.iter().map(|(port, link)| (LINK_NAMES[*port], state(link))).collect::<Value>(),
            "faults": status.faults.iter().map(ToString::to_string).collect::<Value>(),
            "unserved": status.unserved.iter().map(|node| json!(node.coordinates())).collect::<Value>(),
        })
    };
    nodes(torus, outcome).map(node).collect()
}

pub fn text(torus: Torus, outcome: &Outcome) -> String {
    let mut text = String::new();
    for (node, found) in nodes(torus, outcome) {
        let Some((status, counters)) = found else {
            text += &format!("\nnode {node}: its host cannot read the card\n");
            continue;
        };
        let counted = counters
            .card
            .iter()
            .filter(|(_, value)| *value > 0)
            .map(|(name, value)| format!("{name} {value}"));
        text += &format!("\nnode {node}: {}\n", counted.collect::<Vec<_>>().join(", "));
        text += &format!(
            "  {:<6}{:<12}{}\n",
            "link",
            "state",
            LINK_COLUMNS.map(|name| format!("{name:>17}")).concat()
        );
        for ((port, link), (_, named)) in status.links.iter().zip(&counters.links) {
            let value = |column| named.iter().find(|(name, _)| name == column).map_or(0, |&(_, value)| value);
            let cells = LINK_COLUMNS.map(|column| format!("{:>17}", value(column))).concat();
            text += &format!("  {:<6}{:<12}{cells}\n", LINK_NAMES[*port], state(link));
        }
        text.extend(status.faults.iter().map(|fault| format!("  fault: {fault}\n")));
        if !status.unserved.is_empty() {
            let shown: Vec<_> = status.unserved.iter().take(SHOWN_PAIRS).map(Node::to_string).collect();
            text += &format!("  cannot serve {} live nodes: {}\n", status.unserved.len(), shown.join("  "));
        }
    }
    text
}
