//! Writes `toroid_regs.h` from the catalogue.

use crate::catalogue::{CODE_LISTS, NUMBERS, REGISTER_BLOCKS, all_layouts};
use crate::layout::{CodeList, Layout};
use crate::register::BlockInfo;

const OPENING: &str = r#"/* Toroid's registers and formats. Written by `toroid emit`: edit rtl/spec, not this file.
 *
 * Registers are 64 bits wide, at byte offsets in BAR0. Everything is little-endian. A field F of a layout L
 * has TOROID_L_F_WIDTH bits from bit TOROID_L_F_LSB, and the bits that no field names are zero.
 *
 *     uint8_t descriptor[TOROID_DESCRIPTOR_BYTES] = {0};
 *     TOROID_SET(descriptor, DESCRIPTOR_OP, TOROID_OP_PUT);
 */
#ifndef TOROID_REGS_H
#define TOROID_REGS_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdint.h>
#endif

#define TOROID_GET(bytes, field) toroid_get_bits(bytes, TOROID_##field##_LSB, TOROID_##field##_WIDTH)
#define TOROID_SET(bytes, field, value) toroid_set_bits(bytes, TOROID_##field##_LSB, TOROID_##field##_WIDTH, value)

static inline uint64_t toroid_get_bits(const void *bytes, unsigned lsb, unsigned width)
{
    uint64_t value = 0;
    unsigned done;
    for (done = 0; done < width; done += 8 - (lsb + done) % 8)
        value |= (uint64_t)(((const uint8_t *)bytes)[(lsb + done) / 8] >> (lsb + done) % 8) << done;
    return value & ~(uint64_t)0 >> (64 - width);
}

/* Bits of the value that do not fit are dropped. */
static inline void toroid_set_bits(void *bytes, unsigned lsb, unsigned width, uint64_t value)
{
    unsigned done;
    for (done = 0; done < width; done += 8 - (lsb + done) % 8) {
        uint8_t *byte = (uint8_t *)bytes + (lsb + done) / 8;
        uint64_t mask = ~(uint64_t)0 >> (64 - width + done) << (lsb + done) % 8;
        *byte = (uint8_t)((*byte & ~mask) | (value >> done << (lsb + done) % 8 & mask));
    }
}

"#;

/// The text of `toroid_regs.h`.
pub fn text() -> String {
    let mut text = String::from(OPENING);
    text.extend(NUMBERS.iter().map(|(name, value, doc)| define(name, number(*value), doc)));
    text.extend(REGISTER_BLOCKS.iter().copied().map(block));
    text.extend(all_layouts().into_iter().map(layout));
    text.extend(CODE_LISTS.iter().copied().map(code_list));
    text + "\n#endif\n"
}

fn block(block: &BlockInfo) -> String {
    let name = block.name.to_uppercase();
    let mut text = heading(block.doc);
    if block.count > 1 {
        text += &define(&format!("{name}_BLOCKS"), block.count, "");
    }
    for register in block.registers {
        let (name, address) = (format!("{name}_{}", register.name), block.base + register.offset);
        let value =
            register.layout.map_or(format!("{} bits", register.bits), |layout| upper_snake(layout.name));
        let doc = format!("{:?}, {value}.{}", register.kind, register.doc);
        text += &match block.count {
            1 => define(&name, format!("{address:#x}"), &doc),
            _ => define(&format!("{name}(n)"), format!("({address:#x} + {:#x} * (n))", block.size), &doc),
        };
    }
    text
}

fn layout(layout: &Layout) -> String {
    let name = upper_snake(layout.name);
    let mut text = heading(layout.doc) + &define(&format!("{name}_BITS"), layout.bits(), "");
    for field in layout.placed().iter().filter(|field| !field.name.contains("reserved")) {
        let name = format!("{name}_{}", field.name.to_uppercase());
        text += &define(&format!("{name}_LSB"), field.offset, field.doc);
        text += &define(&format!("{name}_WIDTH"), field.bits, "");
    }
    text
}

fn code_list(list: &CodeList) -> String {
    let name = list.name.to_uppercase();
    let codes = list.codes.iter();
    let codes = codes.map(|code| define(&format!("{name}_{}", code.name), number(code.value), code.doc));
    heading(list.doc) + &codes.collect::<String>()
}

fn heading(doc: &str) -> String {
    format!("\n/* {} */\n", doc.trim())
}

fn define(name: &str, value: impl ToString, doc: &str) -> String {
    let line = format!("#define TOROID_{name} {}", value.to_string());
    if doc.is_empty() { line + "\n" } else { format!("{line:<55} /* {} */\n", doc.trim()) }
}

/// Small numbers in decimal, and the others in hexadecimal.
pub(crate) fn number(value: u64) -> String {
    if value <= 4096 { value.to_string() } else { format!("{value:#x}") }
}

/// `RingPlace` gives `RING_PLACE`.
fn upper_snake(name: &str) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !words.is_empty() {
            words.push('_');
        }
        words.push(letter.to_ascii_uppercase());
    }
    words
}
