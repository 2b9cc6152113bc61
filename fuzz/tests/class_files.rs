//! The JDK's own classes pass every check and analysis, and damaged copies never cause a panic.
//!
//! `RJIT_MORE_CLASSES` names a folder of further class files. They share one namespace, and may name missing classes.

use rjit_classfile::{ClassFile, VerifyError, mutf8};
use rjit_fuzz::class_file::{check, check_and_compile};
use rjit_fuzz::classes::{Classes, JDK, class_files_in};

/// Without the constants of later versions, a class can pass for one whose types must be inferred.
fn as_version_49(bytes: &[u8]) -> Vec<u8> {
    [&bytes[..6], &[0, 49], &bytes[8..]].concat()
}

#[test]
fn every_class_is_accepted() {
    let more = std::env::var_os("RJIT_MORE_CLASSES").map(|folder| class_files_in(folder.as_ref())).unwrap_or_default();
    let classes = Classes::new(more.iter().chain(&*JDK));
    assert!(JDK.len() > 20_000);
    for bytes in &*JDK {
        assert_eq!(check(bytes, &classes), Ok(()), "{}", mutf8::to_str(ClassFile::parse(bytes).unwrap().name));
    }
    let errors = more.iter().filter_map(|bytes| check(bytes, &classes).err());
    assert_eq!(errors.filter(|error| *error != VerifyError::LoadFailed).collect::<Vec<_>>(), []);
}

#[test]
fn inference_accepts_what_stack_maps_prove() {
    let (classes, mut inferred) = (Classes::new(&*JDK), 0);
    for bytes in &*JDK {
        match check(&as_version_49(bytes), &classes) {
            Ok(()) => inferred += 1,
            Err(VerifyError::Rejected(message)) => assert!(message.contains("constant pool entry"), "{message}"),
            Err(error) => assert!(matches!(error, VerifyError::Malformed(_)), "{error:?}"),
        }
    }
    assert!(inferred > 15_000, "only {inferred} classes were old enough");
}

#[test]
fn damaged_classes_are_refused_or_sound() {
    let classes = Classes::new(&*JDK);
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(1), [0; 3]);
    for (original, round) in JDK.iter().filter(|bytes| (1000..6000).contains(&bytes.len())).cycle().zip(0..200_000) {
        let mut bytes = if random.bool() { original.clone() } else { as_version_49(original) };
        for _ in 0..random.usize(1..4) {
            // Code lies late in the file, and 168 and 169 are `jsr` and `ret`.
            let place = random.usize(8..bytes.len()).max(random.usize(8..bytes.len()));
            bytes[place] = [random.u8(..), random.u8(168..170), bytes[place].wrapping_add(1)][random.usize(..3)];
        }
        let check = if round % 10 == 0 { check_and_compile } else { check };
        outcomes[match check(&bytes, &classes) {
            Ok(()) => 0,
            Err(VerifyError::Malformed(_)) => 1,
            Err(_) => 2,
        }] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 5000), "{outcomes:?}");
}
