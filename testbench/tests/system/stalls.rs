//! A host that stalls takes nothing from its card, and loses nothing.

use toroid_driver::{BufferOptions, Operation, Status};

use crate::harness::*;

const STALL_PS: u64 = 20_000_000;

#[test]
fn nothing_touches_a_stalled_host_or_its_gpu_and_all_arrives_afterwards() {
    let program = |rank: &Rank| {
        let (host, gpu) = (Area::host(rank, 8000, 1)?, Area::new(rank, BufferOptions::gpu(8000), 2)?);
        let (far_host, far_gpu, mut queue) = (host.of_next(rank), gpu.of_next(rank), queue(rank)?);
        queue.post(Operation::put(host.region.at(0), far_gpu.at(4000), 4000))?;
        queue.post(Operation::get(far_gpu, host.region.at(4000), 4000))?;
        // Some of the bytes have arrived by then, and others are on their way.
        rank.sleep_ns(3500);
        let from_ps = rank.now_ps();
        rank.stall_host(if rank.index() == 0 { STALL_PS } else { 0 });
        assert_eq!([queue.wait()?.status, queue.wait()?.status], [Status::OK; 2]);
        let add = Operation::fetch_add(far_host, 0);
        assert_eq!(statuses(&mut queue, &[add])?, [Status::OK]);
        rank.finish()?;
        let [from_host, from_gpu] = [1, 2].map(|seed| pattern(seed, 4000));
        host.assert_holds(&[&from_host[..], &from_gpu].concat());
        gpu.assert_holds(&[from_gpu, from_host].concat());
        Ok(from_ps)
    };
    let stalled = &cluster("2x1x1").run(program).unwrap().nodes[0];
    let times = || stalled.accesses.iter().map(|access| access.time_ps);
    let (from_ps, until_ps) = (stalled.result, stalled.result + STALL_PS);
    assert!(times().any(|time_ps| time_ps < from_ps) && times().any(|time_ps| time_ps >= until_ps));
    assert_eq!(times().find(|time_ps| (from_ps + 1..until_ps).contains(time_ps)), None);
}
