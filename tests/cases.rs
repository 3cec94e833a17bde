//! Scenarios in which load, a slow host or a dead one must not lead to a wrong result. `long` has the larger ones.

mod command;

use std::process::Command;

use command::*;
use serde_json::Value;

#[test]
fn a_barrier_has_the_status_that_the_live_nodes_see() {
    let text = r#"torus = [3, 1, 1]
    op = [{ kind = "barrier" }, { kind = "barrier" }, { kind = "barrier" }, { kind = "barrier" }]
    fault = [{ kind = "node-down", node = [2, 0, 0], at_ns = 2000 }]"#;
    let (result, _) = case("", text);
    assert_eq!(statuses(&result), ["ok", "ok", "remote-down", "remote-down"]);
    assert_eq!(result["ops"][2]["done_ns"], result["ops"][3]["done_ns"]);
}

#[test]
fn the_library_ends_all_that_a_reset_host_had_begun_or_was_to_begin() {
    let text = r#"torus = [1, 1, 1]
    buffer = [{ name = "a", node = [0, 0, 0], size = 65536 }]
    op = [
        { kind = "put", from = "a", to = "a", to_offset = 8, len = 8 },
        { kind = "put", from = "a", to = "a", to_offset = 32768, len = 32768 },
        { kind = "get", from = "a", to = "a", to_offset = 8, len = 8, queue = 1, at_ns = 1e8 },
        { kind = "barrier" },
        { kind = "swap", node = [0, 0, 0], to = "a", value = 1 },
    ]
    fault = [{ kind = "host-reset", node = [0, 0, 0], at_ns = 4000 }]"#;
    let (result, _) = case("", text);
    assert_eq!(statuses(&result), ["ok", "aborted", "aborted", "aborted", "aborted"]);
    let ops = result["ops"].as_array().unwrap();
    assert!(ops[1]["start_ns"] == 0.0 && ops[2..].iter().all(|op| op["start_ns"].is_null()), "{result}");
    assert!(
        ops[1..].iter().all(|op| (4000.0..30_000.0).contains(&op["done_ns"].as_f64().unwrap())),
        "{result}"
    );
}

#[test]
fn sixteen_million_blocks_cost_the_checker_no_memory() {
    let text = r#"torus = [2, 1, 1]
    buffer = [{ name = "a", node = [0, 0, 0], size = 1048576 }, { name = "b", node = [1, 0, 0], size = 4096 }]
    "#;
    let (folder, put) =
        (tempfile::tempdir().unwrap(), "kind = 'put'; from = 'a'; to = 'b'; len = 1; count = 1048576");
    std::fs::write(folder.path().join("run.toml"), format!("{text}{}", table("op", put).repeat(16))).unwrap();
    // The limit is not meant for the compiler.
    in_checkout("sim examples/put.toml");
    let limited = ["-c", "ulimit -v 4000000; exec $0 sim run.toml --json", env!("CARGO_BIN_EXE_toroid")];
    let output = Command::new("sh").args(limited).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(statuses(&serde_json::from_slice::<Value>(&output.stdout).unwrap()), ["remote-bounds"; 16]);
}

#[test]
fn operations_to_a_reset_host_cost_about_one_request_each() {
    let text = r#"torus = [2, 1, 1]
    buffer = [{ name = "a", node = [0, 0, 0], size = 64 }, { name = "b", node = [1, 0, 0], size = 64 }]
    fault = [{ kind = "host-reset", node = [1, 0, 0], at_ns = 0 }]
    "#;
    let (result, _) = case(
        "",
        &format!("{text}{}", table("op", "kind = 'put'; from = 'a'; to = 'b'; len = 8").repeat(200)),
    );
    assert_eq!(statuses(&result), ["remote-down"; 200]);
    assert!(result["counters"]["requests_sent"].as_u64().unwrap() <= 220, "{}", result["counters"]);
}

#[test]
fn the_slowest_gpu_is_waited_for() {
    let text = r#"torus = [2, 1, 1]
    buffer = [{ name = "a", node = [0, 0, 0], size = 32768, memory = "gpu" }, { name = "b", node = [1, 0, 0], size = 32768 }]
    op = [{ kind = "put", from = "a", to = "b", len = 32768 }]"#;
    let (result, _) = case("model.gpu_read_gb_s = 0.1", text);
    assert_eq!(statuses(&result), ["ok"]);
    assert_undisturbed(&result);
    assert!((320e3..340e3).contains(&result["ops"][0]["done_ns"].as_f64().unwrap()), "{}", result["ops"]);
}

#[test]
fn small_puts_pass_on_what_an_earlier_get_has_brought() {
    let text = r#"torus = [2, 1, 1]
    buffer = [
        { name = "remote", node = [1, 0, 0], size = 64 },
        { name = "local", node = [0, 0, 0], size = 64 },
        { name = "first", node = [1, 0, 0], size = 64 },
        { name = "second", node = [1, 0, 0], size = 64 },
    ]
    op = [
        { kind = "swap", node = [0, 0, 0], to = "remote", value = 12345 },
        { kind = "get", from = "remote", to = "local", len = 64 },
        { kind = "put", from = "local", to = "first", len = 32 },
        { kind = "put", from = "local", to = "second", len = 32 },
        { kind = "fetch-add", node = [0, 0, 0], to = "first", value = 0 },
        { kind = "fetch-add", node = [0, 0, 0], to = "second", value = 0 },
    ]"#;
    let (result, _) = case("", text);
    assert_eq!(statuses(&result), ["ok"; 6]);
    assert!(result["ops"][4]["old"] == 12345 && result["ops"][5]["old"] == 12345, "{}", result["ops"]);
}

#[test]
fn a_backlog_of_gets_from_an_old_gpu_drains_at_its_rate() {
    let text = table("buffer", "name = 'source'; node = [0, 0, 0]; size = 32768; memory = 'gpu'")
        + &["[1, 0, 0]", "[2, 0, 0]"].map(|node| gets_of_pieces(node, 16, 8)).concat();
    let (result, _) = case("host = '2013'", &format!("torus = [3, 1, 1]\n{text}"));
    assert_eq!(statuses(&result), ["ok"; 256]);
    assert_undisturbed(&result);
    assert_eq!(result["counters"]["bytes_sent"], 1 << 20);
    assert!(result["ops"].as_array().unwrap().iter().all(|op| op["done_ns"].as_f64().unwrap() < 750e3));
}
