use std::fs;

use super::*;

/// Uses an entry of 1,000 bytes. Also says whether it had to be built.
fn fetch(cache: &Cache, name: &str) -> (Entry, bool) {
    let (entry, mut is_built) = (cache.entry(&digest(["group"]), &digest([name])).unwrap(), false);
    let build = |_: &Reprieve| {
        is_built = true;
        Ok(fs::write(entry.folder.join("product"), [0; 1000])?)
    };
    entry.fill(build).unwrap();
    (entry, is_built)
}

fn cache_in(folder: &Path, limit_bytes: u64) -> Cache {
    Cache { folder: folder.into(), limit_bytes }
}

#[test]
fn the_least_recently_used_entry_goes_first() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path(), 2500);
    let built = ["a", "b", "a", "c", "a", "b"].map(|name| fetch(&cache, name).1);
    assert_eq!(built, [true, true, false, true, false, true]);
}

#[test]
fn entries_in_use_and_foreign_files_stay_whatever_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, foreign) = (cache_in(folder.path(), 0), folder.path().join("notes").join(digest(["mine"])));
    fs::create_dir_all(&foreign).unwrap();
    fs::write(foreign.join("file"), "mine").unwrap();
    std::os::unix::fs::symlink("notes", folder.path().join(digest(["link"]))).unwrap();
    let (held, unused) = (fetch(&cache, "held").0, fetch(&cache, "unused").0.folder);
    fetch(&cache, "last");
    assert!(held.folder.join("product").exists() && foreign.join("file").exists() && !unused.exists());
}

#[test]
fn runs_that_evict_each_others_entries_always_find_their_own_whole() {
    let folder = tempfile::tempdir().unwrap();
    let cache = &cache_in(folder.path(), 0);
    std::thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || {
                for name in (first..first + 100).map(|number| (number % 3).to_string()) {
                    let (entry, _) = fetch(cache, &name);
                    assert_eq!(fs::read(entry.folder.join("product")).unwrap().len(), 1000);
                }
            });
        }
    });
}

#[test]
fn a_build_that_fails_leaves_nothing_that_counts() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path(), u64::MAX);
    let entry = cache.entry(&digest(["group"]), &digest(["a"])).unwrap();
    let half = entry.folder.join("half");
    assert!(
        entry.fill(|_| fs::write(&half, "").map_err(Into::into).and(Err(anyhow::anyhow!("no")))).is_err()
    );
    assert!(!half.exists() && fetch(&cache, "a").1);
}
