#![no_main]

fn seed() {
    for (index, word) in rjit_fuzz::command_line::words().iter().enumerate() {
        std::fs::write(format!("corpus/{index}"), format!("{word}\0\0{word}1\0@file")).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: seed(), |input: &[u8]| {
    rjit_fuzz::command_line::check(input);
});
