//! Compiles the C API and the provider against this machine's libfabric, into the cache.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use toroid_provider::{API_SOURCES, HEADERS, INNER_HEADERS, PROVIDER_SOURCES};
use toroid_sim::tools::{self, Cache, Entry, Reprieve, digest};

const COMPILE: &str = "-std=gnu11 -O1 -shared -fPIC -pthread -Wl,-z,nodelete -I ../include";
const LINK_API: &str = "-o ../lib/libtoroid.so -Wl,-soname,libtoroid.so";
const LINK_PROVIDER: &str = "-o ../lib/libtoroid-fi.so -L ../lib -ltoroid -lfabric -Wl,-rpath,$ORIGIN";

fn compile(folder: &Path, reprieve: &Reprieve) -> Result<()> {
    let sources = [INNER_HEADERS, API_SOURCES, PROVIDER_SOURCES].concat();
    for (part, files) in [("include", HEADERS), ("src", &sources), ("lib", &[])] {
        fs::create_dir(folder.join(part))?;
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(part).join(name), text))?;
    }
    for (sources, link) in [(API_SOURCES, LINK_API), (PROVIDER_SOURCES, LINK_PROVIDER)] {
        let mut compiler = tools::command("cc");
        compiler.args(COMPILE.split(' ')).args(sources.iter().map(|(name, _)| name)).args(link.split(' '));
        tools::compile(&mut compiler, &folder.join("src"), reprieve).context(
            "cannot compile the provider: it needs a C compiler and libfabric's headers (Debian: libfabric-dev)",
        )?;
    }
    Ok(())
}

/// Its folder has `include` and `lib`.
pub fn build() -> Result<Entry> {
    let files = [HEADERS, INNER_HEADERS, API_SOURCES, PROVIDER_SOURCES].concat();
    let sources = digest(files.iter().map(|(_, text)| *text));
    let entry = Cache::of_user()?.entry(&digest([COMPILE, LINK_API, LINK_PROVIDER]), &sources)?;
    entry.fill(|reprieve| compile(&entry.folder, reprieve))?;
    Ok(entry)
}
