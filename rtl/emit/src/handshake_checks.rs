//! Writes the SystemVerilog that checks a design's streams in a simulator.

use std::collections::BTreeMap;

use crate::Design;
use crate::handshake::read_comment;

/// A SystemVerilog file that binds a checker to each stream that the modules' comments name. A stream whose
/// ports an edit has removed goes unchecked. The simulator must provide two C functions:
///
/// - `void* stream_named(const char* path)` gives a handle for a checker's instance path.
/// - `void stream_broke(void* stream, svBit withdrawn)` reports that `valid` fell, or else that `beat` changed.
pub fn handshake_checks(design: &Design) -> String {
    let (mut checkers, mut binds) = (BTreeMap::new(), String::new());
    for (name, module) in &design.modules {
        for (stream, domain) in module.verilog.lines().filter_map(read_comment) {
            let Some(wires) = wires(design, &module.verilog, stream, domain) else { continue };
            let (names, ranges): (Vec<String>, Vec<&str>) = wires.into_iter().unzip();
            let number = checkers.len();
            let number = *checkers.entry(ranges).or_insert(number);
            let instance = stream.replace('.', "_");
            binds += &format!(
                "bind {name} handshake_check_{number} {instance}_handshake ({});\n",
                names.join(", ")
            );
        }
    }
    let checkers = checkers.iter().map(|(ranges, &number)| checker(number, &ranges[CONTROL_WIRES..]));
    checkers.collect::<String>() + &binds
}

/// Clock, reset, `valid` and `ready`.
const CONTROL_WIRES: usize = 4;

/// The control wires and then the beat's, each with its range.
fn wires<'a>(
    design: &'a Design,
    verilog: &'a str,
    stream: &str,
    domain: &str,
) -> Option<Vec<(String, &'a str)>> {
    let (domain_ports, stream_ports) =
        (ports_beside(design, verilog, domain)?, ports_beside(design, verilog, stream)?);
    let all = || domain_ports.iter().chain(&stream_ports).cloned();
    let control = [(domain, "clk"), (domain, "rst"), (stream, "valid"), (stream, "ready")];
    let control = control.map(|(owner, part)| all().find(|(name, _)| *name == format!("{owner}_{part}")));
    let beat =
        stream_ports.iter().filter(|(name, _)| format!("{name}_").starts_with(&format!("{stream}_beat_")));
    control.into_iter().chain(beat.cloned().map(Some)).collect()
}

/// All ports of the module or child that has port `path`, each by its path and with its range.
fn ports_beside<'a>(design: &'a Design, verilog: &'a str, path: &str) -> Option<Vec<(String, &'a str)>> {
    let (owner, prefix) = match path.split_once('.') {
        None => (verilog, String::new()),
        Some((instance, _)) => {
            let module = verilog
                .lines()
                .find_map(|line| line.strip_suffix(" (")?.strip_suffix(instance)?.strip_suffix(' '))?;
            (design.modules.get(module.trim())?.verilog.as_str(), format!("{instance}."))
        }
    };
    let port = |line: &'a str| match line.trim_end_matches(',').split_whitespace().collect::<Vec<_>>()[..] {
        ["input" | "output", _, name] => Some((format!("{prefix}{name}"), "")),
        ["input" | "output", _, range, name] => Some((format!("{prefix}{name}"), range)),
        _ => None,
    };
    Some(owner.lines().take_while(|&line| line != ");").filter_map(port).collect())
}

/// It is silent until the first reset has ended the random start. A stream that does not stall costs one test a
/// cycle: the beat's fields are separate ports and the assignments block, so that nothing is copied.
fn checker(number: usize, ranges: &[&str]) -> String {
    let each = |text: &dyn Fn(usize, &str) -> String| -> String {
        ranges.iter().enumerate().map(|(field, range)| text(field, range)).collect()
    };
    let ports = each(&|field, range| format!(", input {range} beat{field}"));
    let copies = each(&|field, range| format!(" reg {range} held{field};"));
    let differs = each(&|field, _| format!(" || beat{field} != held{field}"));
    let hold = each(&|field, _| format!(" held{field} = beat{field};"));
    format!(
        r#"/*verilator tracing_off*/ /*verilator coverage_off*/
module handshake_check_{number} (input clk, input rst, input valid, input ready{ports});
    import "DPI-C" function chandle stream_named(input string path);
    import "DPI-C" function void stream_broke(input chandle stream, input bit withdrawn);
    chandle stream = stream_named($sformatf("%m"));
    reg was_reset = 0, stalled = 0;{copies}
    always @(posedge clk)
        if (rst) begin
            was_reset = 1;
            stalled = 0;
        end else if (stalled) begin
            if (!valid{differs}) stream_broke(stream, !valid);
            stalled = valid && !ready;
        end else if (valid && !ready && was_reset) begin
            stalled = 1;{hold}
        end
endmodule
"#
    )
}
