//! Seven nodes read from an eighth until their requests wait for hundreds of microseconds. No fault is injected.

use serde_json::Value;

use crate::command::*;

const READERS: [&str; 7] =
    ["[0, 0, 1]", "[0, 1, 0]", "[0, 1, 1]", "[1, 0, 0]", "[1, 0, 1]", "[1, 1, 0]", "[1, 1, 1]"];

fn incast(ops: &str) -> (Value, Option<u64>) {
    let buffers = table("buffer", "name = 'source'; node = [0, 0, 0]; size = 32768")
        + &table("buffer", "name = 'word'; node = [0, 0, 0]; size = 64; save = 'word.out'");
    let (result, word) = case("", &format!("torus = [2, 2, 2]\n{buffers}{ops}"));
    assert_undisturbed(&result);
    (result, word)
}

#[test]
fn fetch_adds_wait_their_turn() {
    let of_reader = |node| {
        let add =
            format!("kind = 'fetch-add'; node = {node}; to = 'word'; value = 1; queue = 15; at_ns = 15000");
        gets_of_pieces(node, 15, 4) + &table("op", &add)
    };
    let (result, word) = incast(&READERS.map(of_reader).concat());
    assert_eq!((statuses(&result), word, &result["retries"]), (vec!["ok"; 427], Some(7), &0.into()));
}

/// A refused swap, an addition of 0, so many operations elsewhere that their ids wrap, and then an addition of 1.
/// Only the last one's own answer may end it.
fn a_late_answer_fits_no_later_operation(operations_between: usize) {
    let mut text = table("buffer", "name = 'own'; node = [1, 0, 0]; size = 64");
    for node in READERS {
        text += &table("buffer", &format!("name = '{node}'; node = {node}; size = 524288"));
        for queue in 0..15 {
            let keys = format!("from = 'source'; to = '{node}'; len = 18432; queue = {queue}");
            text += &table("op", &format!("kind = 'get'; {keys}; to_offset = {}", queue * 32768));
        }
    }
    let atomic = |keys| table("op", &format!("node = [1, 0, 0]; to = 'word'; queue = 15; {keys}"));
    let put = "kind = 'put'; from = 'own'; to = 'own'; len = 8; queue = 15; to_offset = 8";
    text += &atomic("kind = 'swap'; to_offset = 64; value = 1; at_ns = 15000");
    text += &atomic("kind = 'fetch-add'; value = 0");
    text += &table("op", &format!("{put}; after = [106]"));
    text += &table("op", put).repeat(operations_between - 1);
    text += &atomic("kind = 'fetch-add'; value = 1");
    let (result, word) = incast(&text);
    let mut expected = vec!["ok"; 108 + operations_between];
    expected[105] = "remote-bounds";
    assert_eq!(statuses(&result), expected);
    assert_eq!((result["ops"][expected.len() - 1]["old"].as_u64(), word), (Some(0), Some(1)));
}

#[test]
fn a_fetch_add_is_not_applied_twice() {
    a_late_answer_fits_no_later_operation(254);
}

#[test]
fn a_fetch_add_is_not_refused_in_place_of_an_earlier_operation() {
    a_late_answer_fits_no_later_operation(253);
}
