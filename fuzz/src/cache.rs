//! Whatever a pack's files hold, an entry is read back as it was written or not at all, and new ones can be saved.
//!
//! Entries hold machine code, so rjit trusts what passes its checksum, and only the way there is fuzzed.

use std::fs;
use std::path::Path;

use rjit_cache::pack::{Index, Pack};

const KEYS: [u64; 4] = [0, 1 << 62, 3 << 62, u64::MAX];
const NEW_KEY: u64 = 1 << 63;

fn entry(key: u64) -> Vec<u8> {
    format!("the entry of {key}").into()
}

fn save(pack: &Pack, keys: &[u64]) {
    keys.iter().for_each(|&key| pack.add(key, 1, key % 2 == 0, &entry(key)).unwrap());
    assert_eq!(pack.save(true).unwrap(), keys.len());
}

fn open(folder: &Path) -> Pack {
    Pack::open(folder.join("pack"), "Main".into()).0
}

/// Makes a pack in an empty folder, and gives it as an input of [`check`].
pub fn intact(folder: &Path) -> Vec<u8> {
    save(&open(folder), &KEYS);
    let [code, index] = ["pack.code", "pack.index"].map(|name| fs::read(folder.join(name)).unwrap());
    [&[code.len() as u8], &*code, &*index].concat()
}

/// The input is the length of the code file, that file, and the index. `folder` has had [`intact`].
/// Gives the number of entries that survived.
pub fn check(input: &[u8], folder: &Path) -> usize {
    let Some((code, index)) = input.split_first().and_then(|(&length, rest)| rest.split_at_checked(length.into()))
    else {
        return 0;
    };
    crate::write_anew(&folder.join("pack.code"), code);
    crate::write_anew(&folder.join("pack.index"), index);
    // A damaged index would never get past its checksum, so one that decodes is given a new one.
    if let Some(index) = index.get(8..).and_then(|body| postcard::from_bytes::<Index>(body).ok()) {
        index.write(&folder.join("pack")).unwrap();
    }
    let entries = |pack: &Pack, key| pack.find(key).filter_map(|position| pack.read(position)).collect::<Vec<_>>();
    let pack = open(folder);
    let survivors =
        KEYS.map(|key| entries(&pack, key).into_iter().filter(|bytes| !bytes.is_empty()).collect::<Vec<_>>());
    for (key, survivors) in KEYS.into_iter().zip(&survivors) {
        assert!(survivors.iter().all(|bytes| *bytes == entry(key)));
    }
    let had_rival = !pack.find(NEW_KEY).is_empty();
    save(&pack, &[NEW_KEY]);
    assert!(had_rival || entries(&open(folder), NEW_KEY).contains(&entry(NEW_KEY)));
    survivors.iter().map(Vec::len).sum()
}
