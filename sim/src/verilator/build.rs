//! Verilates a design and compiles it into a shared library, under a lock, in a cache keyed by content.
//! Doc comments are no part of the key.

use std::collections::HashMap;
use std::fs;
use std::iter::once;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use anyhow::{Result, anyhow, bail, ensure};
use toroid_emit::{Design, handshake_checks, without_docs};
use toroid_spec::input::BadInput;

use super::model::{Library, PortInfo};
use crate::tools::{self, Cache, Entry, Reprieve, digest};

const SHIM: &str = include_str!("shim.cpp");
const VISIBLE: &str = include_str!("visible.vlt");
/// The oldest Verilator that compiles the shim.
const OLDEST_VERILATOR: f64 = 5.006;
const VERILATE: &str = "--cc --exe -O3 --x-assign fast --x-initial unique --timescale 1ps/1ps --prefix Vdut \
    -Wno-fatal -Werror-SELRANGE --output-split 30000 --output-split-cfuncs 2000 -CFLAGS -fPIC \
    -CFLAGS -fvisibility-inlines-hidden -CFLAGS -fno-semantic-interposition -LDFLAGS -shared -o libdut.so";
/// conda-forge's makefile names a compiler that is not on `PATH`.
const MAKE: &str = "-f Vdut.mk CXX=c++ LINK=c++ AR=ar OPT_SLOW=-O0 OPT_GLOBAL=-O1";

/// The card runs faster with `-Os` than with `-O1` or `-O2`. Other designs run too briefly to repay its longer compilation.
fn optimisation(design: &Design) -> &'static str {
    if design.top == "toroid_nic" { "OPT_FAST=-Os" } else { "OPT_FAST=-O1" }
}

#[derive(Clone, Copy)]
pub enum WaveFormat {
    Fst,
    Vcd,
}

impl WaveFormat {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "fst" => Ok(Self::Fst),
            Some(extension) if extension == "vcd" => Ok(Self::Vcd),
            _ => bail!(BadInput(format!("{}: a waveform's name ends in .fst or .vcd", path.display()))),
        }
    }
}

struct Verilator {
    version: String,
    /// Where it is installed, with the compression libraries that FST needs.
    prefix: PathBuf,
}

static VERILATOR: LazyLock<Result<Verilator>> = LazyLock::new(|| {
    let version = tools::run(tools::command("verilator").arg("--version"))?;
    let number = version.split_whitespace().nth(1).and_then(|number| number.parse::<f64>().ok());
    ensure!(
        number.is_some_and(|number| number >= OLDEST_VERILATOR),
        "Toroid needs Verilator {OLDEST_VERILATOR} or later, and found `{}`: run scripts/setup",
        version.trim()
    );
    let root = tools::run(tools::command("verilator").args(["--getenv", "VERILATOR_ROOT"]))?;
    Ok(Verilator { version, prefix: Path::new(root.trim()).join("../..") })
});

pub fn library(design: &Design, wave: Option<WaveFormat>) -> Result<&'static Library> {
    // A library stays loaded: Verilator's runtime has thread-local destructors.
    static LOADED: LazyLock<Mutex<HashMap<String, (&'static Library, Entry)>>> =
        LazyLock::new(Mutex::default);

    let verilator = VERILATOR.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    let trace = wave.map(|format| match format {
        WaveFormat::Fst => "--trace-fst",
        WaveFormat::Vcd => "--trace",
    });
    let flavour = digest([&verilator.version, VERILATE, MAKE, SHIM, VISIBLE, trace.unwrap_or("")]);
    let sources = design.modules.iter();
    let sources = sources.flat_map(|(name, module)| once(name.as_str()).chain(without_docs(&module.verilog)));
    let checks = handshake_checks(design);
    let name = digest(sources.chain([design.top.as_str(), optimisation(design), &checks]));
    let (key, loaded) = (format!("{flavour}/{name}"), || LOADED.lock().expect("loading does not panic"));
    if let Some((library, _)) = loaded().get(&key) {
        return Ok(library);
    }

    let cache = Cache::of_user()?;
    let entry = cache.entry(&flavour, &name)?;
    let folder = entry.folder.clone();
    entry.fill(|reprieve| {
        eprintln!("Compiling {} with Verilator; the result is cached in {}", design.top, folder.display());
        let runtime = cache.entry(&flavour, &digest(["runtime"]))?;
        compile(design, &checks, verilator, trace, &runtime.folder, &folder, reprieve)
    })?;
    let mut loaded = loaded();
    if !loaded.contains_key(&key) {
        let ports = ports(&fs::read_to_string(folder.join("Vdut.h"))?);
        let library = Box::leak(Box::new(Library::load(&folder.join("libdut.so"), ports)?));
        loaded.insert(key.clone(), (library, entry));
    }
    Ok(loaded[&key].0)
}

/// Builds in the temporary folder, because Verilator's makefiles refuse a path with spaces.
fn compile(
    design: &Design,
    checks: &str,
    verilator: &Verilator,
    trace: Option<&str>,
    runtime: &Path,
    folder: &Path,
    reprieve: &Reprieve,
) -> Result<()> {
    let work = tempfile::tempdir()?;
    let work = work.path();
    fs::write(work.join("visible.vlt"), VISIBLE)?;
    fs::write(work.join("handshake_checks.sv"), checks)?;
    // `scripts/coverage` and `scripts/mutants` step in here.
    let mut verilate = tools::command(&std::env::var("TOROID_VERILATOR").unwrap_or("verilator".into()));
    verilate.args(VERILATE.split_whitespace()).args(trace);
    verilate.args(["--Mdir", ".", "--top-module", &design.top, "shim.cpp", "visible.vlt"]);
    for (name, module) in &design.modules {
        fs::write(work.join(format!("{name}.v")), &module.verilog)?;
        verilate.arg(format!("./{name}.v"));
    }
    verilate.arg("handshake_checks.sv");
    if trace.is_some() {
        let prefix = verilator.prefix.display();
        verilate.args(["-CFLAGS", &format!("-idirafter '{prefix}/include'")]);
        verilate.args(["-LDFLAGS", &format!("-L'{prefix}/lib' -Wl,-rpath,'{prefix}/lib'")]);
    }
    tools::compile(&mut verilate, work, reprieve)?;

    let list: String = ports(&fs::read_to_string(work.join("Vdut.h"))?)
        .iter()
        .map(|port| format!("*at++ = &dut->{};\n", port.name))
        .collect();
    fs::write(
        work.join("shim.cpp"),
        format!("{SHIM}extern \"C\" void dut_ports(Vdut* dut, void** at) {{\n{list}}}\n"),
    )?;

    // Verilator's runtime takes longer to compile than a small design, and is the same for all.
    copy_runtime(runtime, work)?;
    let jobs = std::thread::available_parallelism()?.to_string();
    let mut make = tools::command("make");
    tools::compile(make.args(MAKE.split(' ')).args([optimisation(design), "-j", &jobs]), work, reprieve)?;
    copy_runtime(work, runtime)?;
    for product in ["Vdut.h", "libdut.so"] {
        copy_whole(&work.join(product), folder)?;
    }
    Ok(())
}

fn copy_runtime(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with("verilated") && name.ends_with(".o"))
        {
            copy_whole(&entry.path(), to)?;
        }
    }
    Ok(())
}

/// Copies a file into a folder so that no reader sees a part of it.
fn copy_whole(file: &Path, folder: &Path) -> Result<()> {
    let copy = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(file, copy.path())?;
    copy.persist(folder.join(file.file_name().expect("it is a file")))?;
    Ok(())
}

/// Reads lines such as `VL_IN8(&clock_clk,0,0);` from the model's header.
fn ports(header: &str) -> Vec<PortInfo> {
    let port = |line: &str| {
        let (kind, arguments) = line.trim().strip_prefix("VL_")?.split_once("(&")?;
        let mut arguments = arguments.split([',', ')']);
        let name = arguments.next()?.to_owned();
        let [top, bottom] = [arguments.next()?.parse::<u32>().ok()?, arguments.next()?.parse().ok()?];
        Some(PortInfo { name, width: top - bottom + 1, is_input: kind.starts_with("IN") })
    };
    header.lines().filter_map(port).collect()
}
