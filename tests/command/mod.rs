//! Runs `toroid` as a user does, for several test programs. None of them uses all of it.
#![allow(dead_code)]

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

pub fn toroid(arguments: &[&str], folder: &Path) -> (i32, Value) {
    let output = Command::new(env!("CARGO_BIN_EXE_toroid"))
        .args(arguments)
        .arg("--json")
        .current_dir(folder)
        .output()
        .unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

pub fn in_checkout(arguments: &str) -> Value {
    let (status, result) =
        toroid(&arguments.split(' ').collect::<Vec<_>>(), env!("CARGO_MANIFEST_DIR").as_ref());
    assert_eq!(status, 0, "{result}");
    result
}

pub fn scenario(text: &str, folder: &Path) -> (i32, Value) {
    fs::write(folder.join("my run.toml"), text).unwrap();
    toroid(&["sim", "my run.toml"], folder)
}

pub fn statuses(result: &Value) -> Vec<&str> {
    result["ops"].as_array().unwrap().iter().map(|op| op["status"].as_str().unwrap()).collect()
}

/// Stalls one of two hosts while each reads and writes the other's memory.
pub fn stall_costs_only_time(for_ns: u64) {
    let (folder, data) =
        (tempfile::tempdir().unwrap(), (0..4096).map(|at| (at % 251) as u8).collect::<Vec<_>>());
    fs::write(folder.path().join("in.bin"), &data).unwrap();
    let text = format!(
        r#"torus = [2, 1, 1]
        buffer = [
            {{ name = "a", node = [0, 0, 0], size = 12296, load = "in.bin", save = "a.bin" }},
            {{ name = "b", node = [1, 0, 0], size = 12288, load = "in.bin", save = "b.bin", memory = "gpu" }},
        ]
        op = [
            {{ kind = "put", from = "a", to = "b", to_offset = 4096, len = 4096 }},
            {{ kind = "send", from = "a", to = "b", to_offset = 8192, len = 4096 }},
            {{ kind = "get", from = "b", to = "a", to_offset = 4096, len = 4096 }},
            {{ kind = "put", from = "b", to = "a", to_offset = 8192, len = 4096 }},
            {{ kind = "fetch-add", node = [1, 0, 0], to = "a", to_offset = 12288, value = 1 }},
            {{ kind = "barrier" }},
        ]
        fault = [{{ kind = "host-stall", node = [0, 0, 0], at_ns = 2000, for_ns = {for_ns} }}]"#
    );
    let (status, result) = scenario(&text, folder.path());
    assert_eq!(status, 0, "{result}");
    assert_eq!((statuses(&result), result["retries"].as_u64()), (vec!["ok"; 6], Some(0)));
    assert_undisturbed(&result);
    for op in result["ops"].as_array().unwrap() {
        let after_ns = op["done_ns"].as_f64().unwrap() - (2000 + for_ns) as f64;
        assert!((0.0..20_000.0).contains(&after_ns), "{op}");
    }
    let saved = ["a.bin", "b.bin"].map(|name| fs::read(folder.path().join(name)).unwrap());
    assert!(saved == [[data.repeat(3), 1u64.to_le_bytes().to_vec()].concat(), data.repeat(3)]);
}

/// Runs a scenario that must finish, with `card` as its configuration. Gives its result and `word.out`.
pub fn case(card: &str, text: &str) -> (Value, Option<u64>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("card.toml"), card).unwrap();
    let (status, result) = scenario(&format!("config = \"card.toml\"\n{text}"), folder.path());
    assert_eq!(status, 0, "{result}");
    let word = fs::read(folder.path().join("word.out")).ok();
    (result, word.map(|bytes| u64::from_le_bytes(*bytes.first_chunk().unwrap())))
}

/// `[[buffer]]` or `[[op]]`, from keys with semicolons between them.
pub fn table(kind: &str, keys: &str) -> String {
    format!("[[{kind}]]\n{}\n", keys.replace("; ", "\n"))
}

/// No operation was timed out or sent again by a card.
pub fn assert_undisturbed(result: &Value) {
    for counter in ["timeouts", "repeats", "pcie_timeouts", "pcie_unexpected"] {
        assert_eq!(result["counters"][counter], 0, "{counter}");
    }
}

/// A buffer on `node`, and GETs of `count` pieces of 4 KiB from `source` into it on each of `queues`.
pub fn gets_of_pieces(node: &str, queues: u64, count: u64) -> String {
    let get = |piece| {
        let (queue, from, to) = (piece / count, piece % count * 4096, piece * 4096);
        let keys = format!("from = 'source'; to = '{node}'; len = 4096; queue = {queue}");
        table("op", &format!("kind = 'get'; {keys}; from_offset = {from}; to_offset = {to}"))
    };
    table("buffer", &format!("name = '{node}'; node = {node}; size = {}", 16 * count * 4096))
        + &(0..queues * count).map(get).collect::<String>()
}
