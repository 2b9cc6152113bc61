#![no_main]

use std::path::Path;

const FOLDER: &str = "rjit";

fn seed() {
    _ = std::fs::remove_dir_all(FOLDER);
    std::fs::write("corpus/intact", rjit_fuzz::cache::intact(Path::new(FOLDER))).unwrap();
}

libfuzzer_sys::fuzz_target!(init: seed(), |input: &[u8]| {
    rjit_fuzz::cache::check(input, Path::new(FOLDER));
});
