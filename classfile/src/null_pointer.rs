//! The message of a `NullPointerException` that the VM threw: what failed, and what was null.
//!
//! Programs and tests match on these messages, so they are HotSpot's to the letter. That includes how far
//! the analysis goes: it sweeps the code in order, and stops as soon as it has reached the failing instruction.

use std::collections::BTreeMap;

use crate::access;
use crate::class::Member;
use crate::code::Code;
use crate::decode::decode;
use crate::descriptor::{JavaType, Kind, MethodDescriptor, binary_name, source_name};
use crate::instruction::{Bci, Instruction, InvokeKind};
use crate::mutf8::to_str;
use crate::pool::ConstantPool;

/// How many fields and elements of an access path are named.
const MAX_PATH: u32 = 5;
/// How deeply indices may nest in one another.
const MAX_NESTING: u32 = 64;
/// The analysis gives up past this many stack slots in all.
const MAX_SLOTS: usize = 1_000_000;

/// The state before an instruction.
#[derive(Clone, Default)]
struct State {
    /// The instruction that pushed each slot, where all paths agree.
    sources: Vec<Option<Bci>>,
    /// Which of the first 64 locals have been stored to.
    written: u64,
}

struct Analysis<'n, 'a> {
    pool: &'n ConstantPool<'a>,
    method: &'n Member<'a>,
    code: &'n Code<'a>,
    states: BTreeMap<Bci, State>,
}

/// `None` if the instruction at `bci` dereferences nothing: then the program made the exception itself.
pub fn null_pointer_message<'a>(
    pool: &ConstantPool<'a>,
    method: &Member<'a>,
    code: &Code<'a>,
    bci: Bci,
) -> Option<String> {
    let (instruction, _) = decode(code.bytecode, bci).ok()?;
    let field = |index| pool.member(index).map(|field| to_str(field.name));
    let array = |element: JavaType| if element == JavaType::Byte { "byte/boolean" } else { element.name() };
    let action = match instruction {
        Instruction::ArrayLoad(element) => format!("load from {} array", array(element)),
        Instruction::ArrayStore(element) => format!("store to {} array", array(element)),
        Instruction::ArrayLength => "read the array length".into(),
        Instruction::Throw => "throw exception".into(),
        Instruction::MonitorEnter => "enter synchronized block".into(),
        Instruction::MonitorExit => "exit synchronized block".into(),
        Instruction::GetField(index) => format!("read field \"{}\"", field(index)?),
        Instruction::PutField(index) => format!("assign field \"{}\"", field(index)?),
        Instruction::Invoke(kind, index) if kind != InvokeKind::Static && pool.member(index)?.name != b"<init>" => {
            format!("invoke \"{}\"", method_name(pool, index)?)
        }
        _ => return None,
    };
    let mut analysis = Analysis { pool, method, code, states: BTreeMap::new() };
    analysis.sweep_to(bci);
    // The reference is the deepest operand.
    let depth = usize::from(instruction.stack_effect(pool)?.pops) - 1;
    let is_result = matches!(analysis.source(bci, depth), Some((_, Instruction::Invoke(..))));
    let cause = analysis.describe(bci, depth, MAX_PATH, MAX_NESTING).map(|expression| {
        format!(" because {}\"{expression}\" is null", if is_result { "the return value of " } else { "" })
    });
    Some(format!("Cannot {action}{}", cause.unwrap_or_default()))
}

fn class_name(internal_name: &[u8]) -> String {
    match internal_name {
        b"java/lang/Object" => "Object".into(),
        b"java/lang/String" => "String".into(),
        _ => binary_name(internal_name),
    }
}

fn method_name(pool: &ConstantPool, index: u16) -> Option<String> {
    let method = pool.member(index)?;
    let parameters = MethodDescriptor::new(method.descriptor).parameters().map(source_name).map(|name| {
        let short = name.strip_prefix("java.lang.").filter(|it| it.starts_with("Object") || it.starts_with("String"));
        short.unwrap_or(&name).to_owned()
    });
    let parameters = parameters.collect::<Vec<_>>().join(", ");
    Some(format!("{}.{}({parameters})", class_name(method.class_name), to_str(method.name)))
}

impl<'a> Analysis<'_, 'a> {
    fn sweep_to(&mut self, goal: Bci) {
        self.states.insert(0, State::default());
        for handler in self.code.handlers {
            self.states.entry(handler.target).or_insert(State { sources: vec![None], written: 0 });
        }
        let (mut known, mut slots) = (0, 0);
        while std::mem::replace(&mut known, self.states.len()) != known {
            for at in self.code.instructions() {
                let Some(mut state) = self.states.get(&at.bci).cloned() else { continue };
                slots += state.sources.len();
                if at.bci == goal || slots > MAX_SLOTS {
                    return;
                }
                state.step(at.bci, &at.instruction, self.pool);
                for next in at.instruction.targets().chain(at.instruction.falls_through().then_some(at.next)) {
                    self.states.entry(next).and_modify(|known| known.merge(&state)).or_insert_with(|| state.clone());
                }
            }
        }
    }

    /// The instruction that pushed the slot at this depth, as it is before `bci`.
    fn source(&self, bci: Bci, depth: usize) -> Option<(Bci, Instruction<'a>)> {
        let source = (*self.states.get(&bci)?.sources.iter().nth_back(depth)?)?;
        Some((source, decode(self.code.bytecode, source).ok()?.0))
    }

    /// That slot's value as a Java expression.
    fn describe(&self, bci: Bci, depth: usize, path: u32, nesting: u32) -> Option<String> {
        let (shorter, nesting) = (path.checked_sub(1)?, nesting.checked_sub(1)?);
        let (source, instruction) = self.source(bci, depth)?;
        Some(match instruction {
            Instruction::Load(Kind::Int | Kind::Reference, local) => {
                let is_written = local >= 64 || self.states[&bci].written >> local & 1 != 0;
                self.local_name(source, local, is_written)
            }
            Instruction::NullConst => "null".into(),
            Instruction::NewPrimitiveArray(_) | Instruction::NewReferenceArray(_) | Instruction::NewMultiArray(..) => {
                "<array>".into()
            }
            Instruction::IntConst(value) => value.to_string(),
            Instruction::ArrayLoad(JavaType::Int | JavaType::Reference) => {
                let part = |depth, path| self.describe(source, depth, path, nesting).unwrap_or_else(|| "...".into());
                format!("{}[{}]", part(1, shorter), part(0, path))
            }
            Instruction::GetStatic(index) => {
                let field = self.pool.member(index)?;
                format!("{}.{}", class_name(field.class_name), to_str(field.name))
            }
            Instruction::GetField(index) => {
                let object = self.describe(source, 0, shorter, nesting).map(|object| object + ".");
                object.unwrap_or_default() + &to_str(self.pool.member(index)?.name)
            }
            Instruction::Invoke(_, index) => method_name(self.pool, index)?,
            _ => return None,
        })
    }

    fn local_name(&self, bci: Bci, local: u16, is_written: bool) -> String {
        let mut variables = self.code.local_variables(self.pool);
        let variable = variables.find(|it| it.slot == local && bci >= it.start && bci - it.start <= it.length);
        if let Some(name) = variable.and_then(|variable| self.pool.utf8(variable.name)) {
            return to_str(name).into();
        }
        let receiver = (!self.method.is(access::STATIC)).then_some(0);
        let parameters = MethodDescriptor::new(self.method.descriptor).parameter_types().zip(1..);
        let numbers = parameters.flat_map(|(parameter, number)| std::iter::repeat_n(number, parameter.slots().into()));
        match receiver.into_iter().chain(numbers).nth(local.into()).filter(|_| !is_written) {
            Some(0) => "this".into(),
            Some(number) => format!("<parameter{number}>"),
            None => format!("<local{local}>"),
        }
    }
}

impl State {
    fn step(&mut self, bci: Bci, instruction: &Instruction, pool: &ConstantPool) {
        match (*instruction, instruction.stack_effect(pool)) {
            (Instruction::Shuffle(shuffle), _) => drop(shuffle.apply(&mut self.sources)),
            (Instruction::CheckCast(_), _) | (_, None) => {}
            (_, Some(effect)) => {
                self.sources.truncate(self.sources.len().saturating_sub(effect.pops.into()));
                self.sources.extend((0..effect.pushes).map(|_| Some(bci)));
            }
        }
        if let Instruction::Store(_, local @ 0..64) = *instruction {
            self.written |= 1 << local;
        }
    }

    fn merge(&mut self, other: &Self) {
        for (source, other) in self.sources.iter_mut().zip(&other.sources) {
            *source = source.filter(|_| source == other);
        }
        self.written |= other.written;
    }
}
