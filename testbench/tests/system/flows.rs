//! The numbering of flows, on tori that are too large to simulate whole.

use std::collections::BTreeSet;

use toroid_design::rdma::FlowIndex;
use toroid_sim::verilator;

const QUEUES: u64 = 16;

#[test]
fn every_node_has_flows_of_its_own_within_the_table() {
    let design = toroid_design::emit(|| FlowIndex::new(QUEUES as usize)).unwrap();
    let mut dut = verilator::single(&design, 1).unwrap();
    let clock = dut.port("clock_clk").unwrap();
    let sizes = [1u64, 2, 3, 5, 9, 17, 33, 64];
    for rings in sizes.into_iter().flat_map(|size| [[size, 3, 2], [3, size, 2], [2, 3, size]]) {
        let axes = ["x", "y", "z"];
        axes.iter().zip(rings).for_each(|(axis, size)| dut.poke(&format!("corner_{axis}"), size - 1));
        (0..2).for_each(|_| dut.cycle(clock));
        let mut flow = |node: [u64; 3], queue| {
            axes.iter().zip(node).for_each(|(axis, at)| dut.poke(&format!("node_{axis}"), at));
            dut.poke("queue", queue);
            dut.cycle(clock);
            (dut.peek("exists") == 1).then(|| dut.peek("flow"))
        };
        let ([x, y, z], mut found) = (rings, BTreeSet::new());
        for index in 0..x * y * z {
            let node = [index % x, index / x % y, index / x / y];
            found.extend([0, QUEUES - 1].map(|queue| flow(node, queue).unwrap()));
        }
        let room = QUEUES * rings.map(u64::next_power_of_two).iter().product::<u64>();
        assert!(found.len() as u64 == 2 * x * y * z && found.last() < Some(&room), "{rings:?}");
        assert_eq!(flow([0; 3], QUEUES), None);
        for outside in [[x, 0, 0], [0, y, 0], [0, 0, z]].into_iter().filter(|node| !node.contains(&64)) {
            assert_eq!(flow(outside, 0), None, "{rings:?}");
        }
    }
}
