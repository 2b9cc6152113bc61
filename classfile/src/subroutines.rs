//! Rewrites a method with `jsr` and `ret` into one without, so that no tier has to know of them.
//!
//! A subroutine is the code that its entry reaches without following a `jsr` into another. Each call gets a
//! copy of it, less whatever belongs to a routine that it was called from: a jump there leaves the subroutine.
//! `jsr` becomes `aconst_null; goto`, and `ret` a `goto` back to the caller whose address is in its local.

use std::collections::HashMap;

use crate::code::Code;
use crate::decode::{DecodeError, Decoded, decode};
use crate::descriptor::Kind;
use crate::instruction::{Bci, Instruction, Switch};
use crate::pool::ConstantPool;

const ACONST_NULL: u8 = 1;
const IFEQ: u8 = 153;
const GOTO: u8 = 167;
const JSR: u8 = 168;
const RET: u8 = 169;
const IFNULL: u8 = 198;
const GOTO_W: u8 = 200;
const JSR_W: u8 = 201;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SubroutineError {
    #[error("{0}")]
    Decode(#[from] DecodeError),
    #[error("Illegal target of jump or branch, or falling off the end of the code")]
    BadTarget,
    #[error("Recursive call to jsr entry")]
    Recursive,
    #[error("Illegal return from subroutine")]
    ReturnOutsideSubroutine,
    #[error("Method has more than 65535 bytes or handlers once its subroutines are inlined")]
    TooLarge,
}

type Result<T> = std::result::Result<T, SubroutineError>;

/// What an instruction of the new code stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Linkage {
    /// The `aconst_null` of a `jsr`.
    Call { returns_to: Bci },
    /// The `goto` of a `ret`.
    Return { local: u16 },
}

/// A method body without subroutines. Its handlers, line numbers and local variables are adjusted.
#[derive(Clone, Debug)]
pub struct InlinedCode {
    attribute: Vec<u8>,
    linkage: Vec<(Bci, Linkage)>,
}

impl InlinedCode {
    pub fn code(&self) -> Code<'_> {
        Code::parse(&self.attribute).expect("the attribute was written whole")
    }

    pub(crate) fn linkage_at(&self, bci: Bci) -> Option<Linkage> {
        self.linkage.binary_search_by_key(&bci, |entry| entry.0).ok().map(|index| self.linkage[index].1)
    }
}

/// `None` if the method has no subroutine.
pub fn inline_subroutines(code: &Code, pool: &ConstantPool) -> Result<Option<InlinedCode>> {
    let is_linkage = |at: Decoded| matches!(at.instruction, Instruction::Jsr(_) | Instruction::Ret(_));
    if !code.bytecode.iter().any(|byte| matches!(*byte, JSR | RET | JSR_W)) || !code.instructions().any(is_linkage) {
        return Ok(None);
    }
    let instructions: Vec<_> = code.instructions().collect();
    if let Some(last) = instructions.last().filter(|last| usize::from(last.next) < code.bytecode.len()) {
        decode(code.bytecode, last.next)?;
    }
    let mut plan = Plan { code, instructions, routines: HashMap::new(), copies: Vec::new(), calls: HashMap::new() };
    plan.find_copies()?;
    let mut writer = Writer::new(&plan, false);
    if !writer.write_all()? {
        writer = Writer::new(&plan, true);
        writer.write_all()?;
    }
    writer.finish(pool).map(Some)
}

/// A copy of the main routine or of a subroutine.
struct Instance {
    entry: Bci,
    /// The copy that calls it, and where that continues.
    caller: Option<Label>,
}

/// An instance, and an old place in it.
type Label = (usize, Bci);

struct Plan<'p> {
    code: &'p Code<'p>,
    instructions: Vec<Decoded<'p>>,
    /// For each entry, the sorted places of its instructions.
    routines: HashMap<Bci, Vec<Bci>>,
    copies: Vec<Instance>,
    /// The copy that each `jsr` enters.
    calls: HashMap<Label, usize>,
}

impl<'p> Plan<'p> {
    fn index_of(&self, bci: Bci) -> Result<usize> {
        self.instructions.binary_search_by_key(&bci, |at| at.bci).map_err(|_| SubroutineError::BadTarget)
    }

    fn reached_from(&self, entry: Bci) -> Result<Vec<Bci>> {
        let (mut is_reached, mut pending) = (vec![false; self.instructions.len()], vec![entry]);
        let mut handlers: Vec<_> = self.code.handlers.iter().collect();
        while let Some(bci) = pending.pop() {
            let index = self.index_of(bci)?;
            if std::mem::replace(&mut is_reached[index], true) {
                continue;
            }
            let Decoded { instruction, next, .. } = self.instructions[index];
            match instruction {
                Instruction::Jsr(_) => pending.extend(self.index_of(next).map(|_| next)),
                _ => pending.extend(instruction.targets().chain(instruction.falls_through().then_some(next))),
            }
            pending.extend(handlers.extract_if(.., |handler| handler.covers(bci)).map(|handler| handler.target));
        }
        Ok(self
            .instructions
            .iter()
            .zip(is_reached)
            .filter(|(_, is_reached)| *is_reached)
            .map(|(at, _)| at.bci)
            .collect())
    }

    /// A copy and those that it was called from, innermost first.
    fn callers(&self, copy: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(copy), |&copy| self.copies[copy].caller.map(|caller| caller.0))
    }

    /// Where a jump from a copy to an old place leads: to the outermost routine that has that place.
    fn resolve(&self, copy: usize, bci: Bci) -> Label {
        let has_place = |&copy: &usize| self.routines[&self.copies[copy].entry].binary_search(&bci).is_ok();
        (self.callers(copy).filter(has_place).last().unwrap_or(copy), bci)
    }

    fn instructions_of(&self, copy: usize) -> impl Iterator<Item = Decoded<'p>> {
        let own = self.routines[&self.copies[copy].entry].iter().filter(move |&&bci| self.resolve(copy, bci).0 == copy);
        own.filter_map(|&bci| self.index_of(bci).ok()).map(|index| self.instructions[index])
    }

    fn find_copies(&mut self) -> Result<()> {
        self.copies.push(Instance { entry: 0, caller: None });
        let (mut copy, mut size) = (0, 0);
        while let Some(&Instance { entry, .. }) = self.copies.get(copy) {
            if !self.routines.contains_key(&entry) {
                self.routines.insert(entry, self.reached_from(entry)?);
            }
            for at in self.instructions_of(copy).collect::<Vec<_>>() {
                size += usize::from(at.next - at.bci);
                let Instruction::Jsr(entry) = at.instruction else { continue };
                if self.callers(copy).any(|caller| self.copies[caller].entry == entry) {
                    return Err(SubroutineError::Recursive);
                }
                self.calls.insert((copy, at.bci), self.copies.len());
                self.copies.push(Instance { entry, caller: Some((copy, at.next)) });
            }
            narrow(size)?;
            copy += 1;
        }
        Ok(())
    }

    /// Where a `ret` continues. It may leave several subroutines at once.
    fn return_label(&self, copy: usize, local: u16) -> Result<Label> {
        let saves_address_there = |&copy: &usize| {
            let first = decode(self.code.bytecode, self.copies[copy].entry).map(|(first, _)| first);
            copy != 0 && first == Ok(Instruction::Store(Kind::Reference, local))
        };
        let leaving = self.callers(copy).find(saves_address_there).unwrap_or(copy);
        let (caller, bci) = self.copies[leaving].caller.ok_or(SubroutineError::ReturnOutsideSubroutine)?;
        Ok(self.resolve(caller, bci))
    }
}

fn narrow(number: usize) -> Result<u16> {
    number.try_into().map_err(|_| SubroutineError::TooLarge)
}

/// An offset to fill in once every label has its place.
struct Jump {
    instruction: usize,
    operand: usize,
    is_far: bool,
    to: Label,
}

struct Writer<'w> {
    plan: &'w Plan<'w>,
    /// Whether branches take the forms that reach the whole method.
    is_far: bool,
    bytes: Vec<u8>,
    places: HashMap<Label, Bci>,
    /// For each copy: its instructions' new and old places, and its end.
    layout: Vec<(Vec<(Bci, Bci)>, Bci)>,
    jumps: Vec<Jump>,
    calls: Vec<(Bci, Label)>,
    linkage: Vec<(Bci, Linkage)>,
}

impl<'w> Writer<'w> {
    fn new(plan: &'w Plan, is_far: bool) -> Self {
        let (places, layout) = Default::default();
        Self {
            plan,
            is_far,
            bytes: Vec::new(),
            places,
            layout,
            jumps: Vec::new(),
            calls: Vec::new(),
            linkage: Vec::new(),
        }
    }

    /// Returns whether every branch reaches its target.
    fn write_all(&mut self) -> Result<bool> {
        for copy in 0..self.plan.copies.len() {
            let mut origins = Vec::new();
            for at in self.plan.instructions_of(copy) {
                let place = narrow(self.bytes.len())?;
                self.places.insert((copy, at.bci), place);
                origins.push((place, at.bci));
                self.write(copy, at, place)?;
            }
            self.layout.push((origins, narrow(self.bytes.len())?));
        }
        for jump in &self.jumps {
            let target = *self.places.get(&jump.to).ok_or(SubroutineError::BadTarget)?;
            let offset = i32::from(target) - jump.instruction as i32;
            if !jump.is_far && i16::try_from(offset).is_err() {
                return Ok(false);
            }
            let encoded = &offset.to_be_bytes()[if jump.is_far { 0 } else { 2 }..];
            self.bytes[jump.operand..][..encoded.len()].copy_from_slice(encoded);
        }
        Ok(true)
    }

    fn write(&mut self, copy: usize, at: Decoded, place: Bci) -> Result<()> {
        let plan = self.plan;
        let original = &plan.code.bytecode[at.bci.into()..at.next.into()];
        match (at.instruction, at.instruction.branch_target()) {
            (Instruction::Jsr(entry), _) => {
                self.calls.push((place, plan.resolve(copy, at.next)));
                self.bytes.push(ACONST_NULL);
                self.goto(plan.resolve(plan.calls[&(copy, at.bci)], entry));
            }
            (Instruction::Ret(local), _) => {
                self.linkage.push((place, Linkage::Return { local }));
                self.goto(plan.return_label(copy, local)?);
            }
            (Instruction::Switch(switch), _) => self.switch(copy, original[0], switch),
            (Instruction::Goto(target), _) => self.goto(plan.resolve(copy, target)),
            (_, Some(target)) if self.is_far => {
                // Opposite conditions are neighbours among the opcodes.
                let first = if original[0] >= IFNULL { IFNULL } else { IFEQ };
                self.bytes.extend([first + ((original[0] - first) ^ 1), 0, 8]);
                self.goto(plan.resolve(copy, target));
            }
            (_, Some(target)) => self.branch(original[0], false, plan.resolve(copy, target)),
            (_, None) => self.bytes.extend(original),
        }
        if at.instruction.falls_through() && plan.resolve(copy, at.next).0 != copy {
            self.goto(plan.resolve(copy, at.next));
        }
        Ok(())
    }

    fn offset(&mut self, instruction: usize, is_far: bool, to: Label) {
        self.jumps.push(Jump { instruction, operand: self.bytes.len(), is_far, to });
        self.bytes.extend(&[0; 4][..if is_far { 4 } else { 2 }]);
    }

    fn branch(&mut self, opcode: u8, is_far: bool, to: Label) {
        self.bytes.push(opcode);
        self.offset(self.bytes.len() - 1, is_far, to);
    }

    fn goto(&mut self, to: Label) {
        self.branch(if self.is_far { GOTO_W } else { GOTO }, self.is_far, to);
    }

    fn switch(&mut self, copy: usize, opcode: u8, switch: Switch) {
        let (start, count) = (self.bytes.len(), switch.case_count() as i32);
        self.bytes.push(opcode);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self.offset(start, true, self.plan.resolve(copy, switch.default));
        match switch.low {
            Some(low) => self.bytes.extend([low, low + (count - 1)].into_iter().flat_map(i32::to_be_bytes)),
            None => self.bytes.extend(count.to_be_bytes()),
        }
        for (key, target) in switch.cases() {
            self.bytes.extend(key.to_be_bytes().into_iter().filter(|_| switch.low.is_none()));
            self.offset(start, true, self.plan.resolve(copy, target));
        }
    }

    /// Each copy that has part of the old `start..end`, with the new start and end of that part.
    fn ranges(&self, start: Bci, end: Bci) -> impl Iterator<Item = (usize, Bci, Bci)> {
        self.layout.iter().enumerate().filter_map(move |(copy, (origins, copy_end))| {
            let place = |bci| origins.get(origins.partition_point(|it| it.1 < bci)).map_or(*copy_end, |it| it.0);
            Some((copy, place(start), place(end))).filter(|(_, start, end)| start < end)
        })
    }

    fn finish(mut self, pool: &ConstantPool) -> Result<InlinedCode> {
        let code = self.plan.code;
        let origins: Vec<_> = self.layout.iter().flat_map(|(origins, _)| origins).copied().collect();
        let mut handlers = Vec::new();
        for handler in code.handlers {
            for (copy, start, end) in self.ranges(handler.start, handler.end) {
                let target =
                    self.places.get(&self.plan.resolve(copy, handler.target)).ok_or(SubroutineError::BadTarget)?;
                handlers.push([start, end, *target, handler.catch_type]);
            }
            narrow(handlers.len())?;
        }
        let mut lines: Vec<_> =
            origins.iter().filter_map(|&(new, old)| Some([new, code.line_of(pool, old)?])).collect();
        lines.dedup_by_key(|entry| entry[1]);
        let variables = code.local_variables(pool).flat_map(|it| {
            let ranges = self.ranges(it.start, it.start.saturating_add(it.length));
            ranges.map(move |(_, start, end)| [start, end - start, it.name, it.descriptor, it.slot])
        });
        let variables: Vec<_> = variables.take(u16::MAX.into()).collect();

        let mut attribute =
            [code.max_stack, code.max_locals, 0, narrow(self.bytes.len())?].map(u16::to_be_bytes).concat();
        attribute.extend(&self.bytes);
        attribute.extend(table(&handlers));
        let tables = [(&b"LineNumberTable"[..], table(&lines)), (b"LocalVariableTable", table(&variables))];
        let index_of = |name| code.attributes.iter().map(|it| it.name_index).find(|&it| pool.utf8(it) == Some(name));
        let tables: Vec<_> = tables.iter().filter_map(|(name, table)| Some((index_of(*name)?, table))).collect();
        attribute.extend((tables.len() as u16).to_be_bytes());
        for (name, table) in tables {
            attribute.extend([&name.to_be_bytes()[..], &(table.len() as u32).to_be_bytes(), table].concat());
        }

        for (place, label) in self.calls {
            // A `jsr` at the very end has no place to return to, and no `ret` matches this one.
            let returns_to = self.places.get(&label).copied().unwrap_or(Bci::MAX);
            self.linkage.push((place, Linkage::Call { returns_to }));
        }
        self.linkage.sort_unstable_by_key(|entry| entry.0);
        Ok(InlinedCode { attribute, linkage: self.linkage })
    }
}

/// Rows after their count.
fn table<const N: usize>(rows: &[[u16; N]]) -> Vec<u8> {
    [rows.len() as u16].iter().chain(rows.as_flattened()).flat_map(|word| word.to_be_bytes()).collect()
}
