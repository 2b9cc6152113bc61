#![no_main]

use std::sync::LazyLock;

use rjit_fuzz::classes::{Classes, JDK};

static CLASSES: LazyLock<Classes> = LazyLock::new(|| Classes::new(&*JDK));

fn seed() {
    LazyLock::force(&CLASSES);
    for (index, bytes) in JDK.iter().filter(|bytes| (600..3000).contains(&bytes.len())).step_by(8).enumerate() {
        std::fs::write(format!("corpus/{index}.class"), bytes).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: seed(), |input: &[u8]| {
    _ = rjit_fuzz::class_file::check_and_compile(input, &CLASSES);
});
