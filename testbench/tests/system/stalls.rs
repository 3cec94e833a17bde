//! A host that stalls takes nothing from its card, and loses nothing.

use toroid_driver::{BufferOptions, Operation, Status};

use crate::harness::*;

const STALL_PS: u64 = 8_000_000;
/// What has left the card when a stall begins has reached memory by then.
const LANDING_PS: u64 = 500_000;

/// Stalls node 0 this long after both nodes have begun to write and read the other's memory.
fn stall_after(delay_ns: u64) {
    let program = move |rank: &Rank| {
        let (host, gpu) = (Area::host(rank, 12_000, 1)?, Area::new(rank, BufferOptions::gpu(8000), 2)?);
        let (far_host, far_gpu, mut queue) = (host.of_next(rank), gpu.of_next(rank), queue(rank)?);
        rank.record_accesses(|_| true);
        queue.post(Operation::put(gpu.region.at(0), far_host.at(8000), 4000))?;
        queue.post(Operation::put(host.region.at(0), far_gpu.at(4000), 4000))?;
        queue.post(Operation::get(far_gpu, host.region.at(4000), 4000))?;
        rank.sleep_ns(delay_ns);
        let from_ps = rank.now_ps();
        rank.stall_host(if rank.index() == 0 { STALL_PS } else { 0 });
        for _ in 0..3 {
            assert_eq!(queue.wait()?.status, Status::OK);
        }
        rank.finish()?;
        let [from_host, from_gpu] = [1, 2].map(|seed| pattern(seed, 4000));
        host.assert_holds(&[&from_host[..], &from_gpu, &from_gpu].concat());
        gpu.assert_holds(&[from_gpu, from_host].concat());
        Ok(from_ps)
    };
    let stalled = &cluster("2x1x1").run(program).unwrap().nodes[0];
    let times = || stalled.accesses.iter().map(|access| access.time_ps);
    let (from_ps, until_ps) = (stalled.result, stalled.result + STALL_PS);
    assert!(times().any(|time_ps| time_ps < from_ps) && times().any(|time_ps| time_ps >= until_ps));
    assert_eq!(times().find(|time_ps| (from_ps + LANDING_PS..until_ps).contains(time_ps)), None);
}

/// The checker fires if an operation ends before its bytes are in the stalled host's memory.
#[test]
fn nothing_touches_a_stalled_host_or_its_gpu_and_all_arrives_afterwards() {
    (3000..=5400).step_by(300).for_each(stall_after);
}
