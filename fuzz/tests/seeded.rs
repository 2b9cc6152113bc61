//! The checks of the fuzzers for the cache and for command lines, on random inputs with a fixed seed.

use rjit_fuzz::{cache, command_line};

#[test]
fn a_damaged_pack_loses_entries_and_changes_none() {
    let base = tempfile::tempdir().unwrap();
    let folder = base.path().join("rjit");
    let (intact, mut random, mut outcomes) = (cache::intact(&folder), fastrand::Rng::with_seed(1), [0; 5]);
    for _ in 0..5000 {
        let mut input = intact.clone();
        for _ in 0..random.usize(..4) {
            input[random.usize(..intact.len())] = [random.u8(..), 0, 255][random.usize(..3)];
        }
        outcomes[cache::check(&input, &folder).min(4)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 20), "{outcomes:?}");
}

#[test]
fn any_command_line_gives_options_or_a_message() {
    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    let values = ["", "0", "-1", "3", "18446744073709551615", "99999999999g", "1e999", "NaN", "a/b=c", "é", ",", "*"];
    let (words, mut random, mut outcomes) = (command_line::words(), fastrand::Rng::with_seed(1), [0; 2]);
    for _ in 0..20_000 {
        let word = |random: &mut fastrand::Rng| {
            let word = random.choice(&words).unwrap();
            let takes_value = word.ends_with(['=', ':']) || random.usize(..8) == 0;
            format!("{word}{}", if takes_value { random.choice(values).unwrap() } else { "" })
        };
        let parts: Vec<_> = (0..random.usize(2..6)).map(|_| word(&mut random)).collect();
        outcomes[usize::from(command_line::check(parts.join("\0").as_bytes()))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}
