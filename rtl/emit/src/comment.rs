//! Doc comments as Verilog comments, which no tool takes for anything but text.

use std::collections::HashSet;

use rust_hdl_core::prelude::TypeDescriptor;

use crate::docs::{Docs, Struct};

/// Tools look for a directive straight after `//`, where the third slash now stands.
const MARK: &str = "///";
/// The words that open a directive. They are quoted as well, for a tool that searches the whole line.
const DIRECTIVES: [&str; 10] = [
    "altera",
    "ambit",
    "cadence",
    "exemplar",
    "pragma",
    "surefire",
    "synopsys",
    "synthesis",
    "verilator",
    "xilinx",
];

/// The comment for `text`, with each line indented and ended.
pub(crate) fn comment(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{MARK} {}", inert(line)).trim_end().to_owned() + "\n").collect()
}

fn inert(line: &str) -> String {
    let line = line.replace(char::is_control, " ").replace("*/", "* /").replace("/*", "/ *");
    // A backslash at the end would join the next line to the comment.
    let words = line.trim_end().trim_end_matches(['\\', ' ']).split(' ').map(|word| {
        let is_directive = DIRECTIVES.contains(&word.trim_start_matches('/').to_lowercase().as_str());
        if is_directive { format!("\"{word}\"") } else { word.to_owned() }
    });
    words.collect::<Vec<_>>().join(" ")
}

/// The lines of a module's text, other than those that came from doc comments.
pub fn without_docs(verilog: &str) -> impl Iterator<Item = &str> {
    // In an edited file, such a line may end a block comment.
    verilog.lines().filter(|line| !line.trim_start().starts_with(MARK) || line.contains("*/"))
}

/// Gives out the comments of one block's fields, each only once: for the first wire that belongs to the field.
pub(crate) struct Comments<'a> {
    docs: &'a Docs,
    block: Option<&'a Struct>,
    given: HashSet<String>,
}

impl<'a> Comments<'a> {
    pub fn new(docs: &'a Docs, block: Option<&'a Struct>) -> Self {
        Self { docs, block, given: HashSet::new() }
    }

    /// For the signal, register or child at `path`.
    pub fn field(&mut self, path: &str) -> String {
        let fields = self.block.map(|block| self.docs.along(block, path));
        self.fresh("", fields.unwrap_or_default())
    }

    /// For the part at `suffix` of the signal or register at `path`, which holds a `kind`.
    pub fn leaf(&mut self, path: &str, kind: &TypeDescriptor, suffix: &str) -> String {
        let row: Vec<&str> = path.split('$').filter(|part| part.parse::<usize>().is_err()).collect();
        self.field(path) + &self.fresh(&row.join("$"), self.docs.within(kind, suffix))
    }

    fn fresh(&mut self, owner: &str, fields: Vec<(String, &str)>) -> String {
        let fresh = fields.into_iter().filter(|(path, _)| self.given.insert(format!("{owner}{path}")));
        fresh.map(|(_, text)| comment(text, "    ")).collect()
    }
}
