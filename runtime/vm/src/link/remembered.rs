//! Skips the checks of a class file that an earlier run has passed.
//!
//! The format depends on the bytes alone. Verification also depends on what it learnt about other classes,
//! so those questions are asked again, in their order: the same classes load, and if any answer differs the
//! verifier runs after all.

use rjit_classfile::{ClassFile, FormatError, Hierarchy, LoadFailed, MemberRef, VerifyError};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::verify::Loading;
use crate::{Thread, Tiers, vm};

/// Checking a smaller file is as quick as looking it up.
const MIN_SIZE: usize = 1024;

/// The cache, and the key of one check of this file.
fn place(thread: &Thread, file: &ClassFile, check: &[u8]) -> Option<(&'static dyn Tiers, u64)> {
    let tiers = vm().tiers().filter(|tiers| file.bytes().len() >= MIN_SIZE && tiers.remembers(thread))?;
    Some((tiers, xxh3_64_with_seed(check, xxh3_64(file.bytes()))))
}

pub(super) fn check_format(thread: &Thread, file: &ClassFile<'static>) -> Result<(), FormatError> {
    let place = place(thread, file, b"format");
    if place.is_none_or(|(tiers, key)| tiers.recall(key).is_none()) {
        rjit_classfile::check_format(file)?;
        place.inspect(|&(tiers, key)| tiers.remember(key, &[]));
    }
    Ok(())
}

/// A question of the verifier, and last its answer.
#[derive(Serialize, Deserialize)]
enum Answered<'a> {
    IsInterface(&'a [u8], bool),
    IsSubclass(&'a [u8], &'a [u8], bool),
    CommonSuperclass(&'a [u8], &'a [u8], &'a [u8]),
    /// With the index of the member's class, its name, the member's name and descriptor, and its kind.
    IsForeignProtected((u16, &'a [u8], &'a [u8], &'a [u8], bool), bool),
}

impl Answered<'_> {
    fn still_holds(&self, hierarchy: &mut impl Hierarchy<'static>) -> Result<bool, LoadFailed> {
        Ok(match *self {
            Self::IsInterface(name, answer) => hierarchy.is_interface(name)? == answer,
            Self::IsSubclass(name, superclass, answer) => hierarchy.is_subclass(name, superclass)? == answer,
            Self::CommonSuperclass(first, second, answer) => hierarchy.common_superclass(first, second)? == answer,
            Self::IsForeignProtected((class_index, class_name, name, descriptor, is_interface), answer) => {
                hierarchy.is_foreign_protected(&MemberRef { class_index, class_name, name, descriptor, is_interface })
                    == answer
            }
        })
    }
}

struct Recording<'h, H> {
    hierarchy: &'h mut H,
    /// Each different question, encoded.
    bytes: Vec<u8>,
    seen: hashbrown::HashSet<u64>,
}

impl<H> Recording<'_, H> {
    fn note(&mut self, answered: Answered) {
        let start = self.bytes.len();
        postcard::to_extend(&answered, &mut self.bytes).expect("a vector has room");
        if !self.seen.insert(xxh3_64(&self.bytes[start..])) {
            self.bytes.truncate(start);
        }
    }
}

impl<H: Hierarchy<'static>> Hierarchy<'static> for Recording<'_, H> {
    fn is_interface(&mut self, name: &[u8]) -> Result<bool, LoadFailed> {
        self.hierarchy.is_interface(name).inspect(|&answer| self.note(Answered::IsInterface(name, answer)))
    }

    fn is_subclass(&mut self, name: &[u8], superclass: &[u8]) -> Result<bool, LoadFailed> {
        self.hierarchy
            .is_subclass(name, superclass)
            .inspect(|&answer| self.note(Answered::IsSubclass(name, superclass, answer)))
    }

    fn common_superclass(&mut self, first: &[u8], second: &[u8]) -> Result<&'static [u8], LoadFailed> {
        self.hierarchy
            .common_superclass(first, second)
            .inspect(|answer| self.note(Answered::CommonSuperclass(first, second, answer)))
    }

    fn is_foreign_protected(&mut self, member: &MemberRef) -> bool {
        let MemberRef { class_index, class_name, name, descriptor, is_interface } = *member;
        let answer = self.hierarchy.is_foreign_protected(member);
        self.note(Answered::IsForeignProtected((class_index, class_name, name, descriptor, is_interface), answer));
        answer
    }
}

fn all_hold(mut bytes: &[u8], hierarchy: &mut impl Hierarchy<'static>) -> Result<bool, LoadFailed> {
    while let Ok((answered, rest)) = postcard::take_from_bytes::<Answered>(bytes) {
        if !answered.still_holds(hierarchy)? {
            return Ok(false);
        }
        bytes = rest;
    }
    Ok(bytes.is_empty())
}

pub(super) fn verify(file: &'static ClassFile<'static>, hierarchy: &mut Loading) -> Result<(), VerifyError> {
    let Some((tiers, key)) = place(hierarchy.thread, file, b"verified") else {
        return rjit_classfile::verify(file, hierarchy);
    };
    let known = tiers.recall(key).map(|bytes| all_hold(&bytes, hierarchy)).transpose();
    if known.map_err(|LoadFailed| VerifyError::LoadFailed)? != Some(true) {
        let mut recording = Recording { hierarchy, bytes: Vec::new(), seen: Default::default() };
        rjit_classfile::verify(file, &mut recording)?;
        tiers.remember(key, &recording.bytes);
    }
    Ok(())
}
