//! Writes the reference page, `docs/registers.md`, from the catalogue.

use crate::c_header::number;
use crate::catalogue::{CODE_LISTS, NUMBERS, REGISTER_BLOCKS, all_layouts};
use crate::layout::{CodeList, Layout};
use crate::register::{BlockInfo, Kind};

const OPENING: &str = "# Registers and formats

<!-- Written from rtl/spec by `cargo run -p toroid-spec --example reference > docs/registers.md`. -->

Registers are 64 bits wide, at byte offsets in BAR0, and bits above a register's width read as zero. Everything is
little-endian: bit 0 is the lowest bit of the first byte. Write reserved fields as zero. `toroid emit` writes the same
names, after `TOROID_`, to `include/toroid_regs.h`.

| Kind | Access |
|---|---|
| Setting | Read and written by software |
| Command | Writing its lowest byte makes the card act. It has at most 32 bits, and reads as last written |
| Status | Read-only, and live |
| Sticky | The card sets bits, and software clears them by writing 1 |
| Counter | Read-only. It counts from reset and wraps |

## Versions and sizes

| Name | Value | Meaning |
|---|--:|---|
";

/// The page, in Markdown.
pub fn text() -> String {
    let mut text = String::from(OPENING);
    text.extend(NUMBERS.iter().map(|(name, value, doc)| row(&[&code(name), &number(*value), doc])));
    text += "\n## Registers\n";
    text.extend(REGISTER_BLOCKS.iter().copied().map(block));
    text += "\n## Layouts\n";
    text.extend(all_layouts().into_iter().map(layout));
    text += "\n## Codes\n";
    text.extend(CODE_LISTS.iter().copied().map(code_list));
    text
}

fn block(block: &BlockInfo) -> String {
    let copies = match block.count {
        1 => String::new(),
        count => format!(
            " There are {count} such blocks, {:#x} bytes apart; the offsets are the first's.",
            block.size
        ),
    };
    let columns = ["Offset", "Register", "Kind", "Holds", "Reset", "Meaning"];
    let mut text = section(block.name, &format!("{}{copies}", block.doc), &columns);
    for register in block.registers {
        let offset = format!("{:#06x}", block.base + register.offset);
        let holds = register.layout.map_or(width(register.bits), link);
        let reset = if register.kind == Kind::Status { String::new() } else { register.reset.to_string() };
        let kind = format!("{:?}", register.kind);
        text += &row(&[&offset, &code(register.name), &kind, &holds, &reset, register.doc]);
    }
    text
}

fn layout(layout: &Layout) -> String {
    let doc = format!("{} It has {}.", layout.doc, width(layout.bits()));
    let mut text = section(layout.name, &doc, &["Bits", "Field", "Meaning"]);
    let mut lowest = 0;
    for field in layout.fields {
        let highest = lowest + field.bits - 1;
        let bits = if field.bits == 1 { lowest.to_string() } else { format!("{highest}:{lowest}") };
        let nested = field.nested.map_or(String::new(), |inner| format!("{}.", link(inner)));
        text += &row(&[&bits, &code(field.name), &format!("{nested}{}", field.doc)]);
        lowest = highest + 1;
    }
    text
}

fn code_list(list: &CodeList) -> String {
    let rows = list.codes.iter().map(|each| row(&[&number(each.value), &code(each.name), each.doc]));
    section(list.name, list.doc, &["Value", "Name", "Meaning"]) + &rows.collect::<String>()
}

/// A heading, a paragraph and the head of a table.
fn section(name: &str, doc: &str, columns: &[&str]) -> String {
    format!("\n### {name}\n\n{}\n\n{}{}|\n", doc.trim(), row(columns), "|---".repeat(columns.len()))
}

fn row(cells: &[&str]) -> String {
    cells.iter().map(|cell| format!("| {} ", cell.trim().replace('|', "\\|"))).collect::<String>() + "|\n"
}

fn code(name: &str) -> String {
    format!("`{name}`")
}

fn link(layout: &Layout) -> String {
    format!("[{}](#{})", layout.name, layout.name.to_lowercase())
}

fn width(bits: usize) -> String {
    if bits == 1 { "1 bit".into() } else { format!("{bits} bits") }
}
