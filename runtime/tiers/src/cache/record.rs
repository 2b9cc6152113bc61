//! The facts behind a piece of code, in a form that another process can check.
//!
//! Facts that follow from the names of unique classes are left out. For most methods that is nearly all of
//! them, so checking is little more than looking up the classes.

use rjit_classfile::access;
use rjit_jit::{ClassId, Compiled, MethodId, ObjectId, Relocation, Tier};
use rjit_vm::{Class, Method, Thread};
use serde::{Deserialize, Serialize};

use super::names::{Names, TypeName, element_of};
use crate::fact::{Bindings, Fact, Part, Question, Term, Value};
use crate::session::Findings;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ClassRecord {
    pub name: TypeName,
    pub is_initialized: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MethodRecord {
    pub class: u32,
    pub position: u16,
    /// A method that the runtime made. Only a fact can find it.
    pub is_stand_in: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The one that was loaded last comes first, as it is the most likely to be missing.
    pub classes: Vec<ClassRecord>,
    /// The compiled method comes first.
    pub methods: Vec<MethodRecord>,
    pub object_count: u32,
    pub facts: Vec<Fact>,
}

/// What follows a [`Record`] in an entry. Its ids are positions in the record's tables.
#[derive(Serialize, Deserialize)]
pub struct Body<'a> {
    pub tier: Tier,
    pub relocations: Vec<Relocation>,
    pub methods: Vec<MethodId>,
    pub classes: Vec<ClassId>,
    pub objects: Vec<ObjectId>,
    pub code: &'a [u8],
    pub frames: &'a [u8],
}

/// Whether the fact holds in every process in which its classes, all unique, have the same names.
fn follows_from_names(fact: &Fact<Value>) -> bool {
    let is_open = |user: &Method, holder: &Class, flags: u16| flags & access::PRIVATE == 0 || user.class() == holder;
    match (fact.question, fact.operands, fact.answer) {
        (Question::Superclass | Question::Component | Question::ArrayClass, ..) => true,
        (Question::IsSubtype | Question::Select | Question::Knows, ..) => true,
        // Between modules, access depends on the command line and on the program.
        (Question::ClassEntry(_), [Part::Class(user), _], [Part::Class(class), ..]) => user.module() == class.module(),
        // A private member of another class depends on the nest's host too.
        (Question::FieldEntry { .. }, [Part::Method(user), _], [Part::Class(holder), Part::Bits(position), _]) => {
            is_open(user, holder, holder.all_fields()[position as usize].access())
        }
        (
            Question::CallEntry(..),
            [Part::Method(user), _],
            [Part::Method(method), Part::Class(named), Part::Bits(0)],
        ) => is_open(user, method.class(), method.access()) && !named.has_polymorphic_methods(),
        _ => false,
    }
}

/// Which entries of a compilation's tables a record needs.
struct Selection<'a> {
    findings: &'a Findings,
    classes: Vec<Option<u32>>,
    methods: Vec<Option<u32>>,
}

impl Selection<'_> {
    /// The class that a term is or belongs to.
    fn class_of(&self, term: Term) -> Option<usize> {
        match term {
            Part::Class(index) => Some(index as usize),
            Part::Method(index) => {
                Some(self.findings.number_of(self.findings.bindings.methods[index as usize].class()) as usize)
            }
            _ => None,
        }
    }

    fn keep_class_of(&mut self, term: Term) {
        self.class_of(term).inspect(|&index| self.classes[index] = Some(0));
    }

    fn keep(&mut self, term: Term) {
        self.keep_class_of(term);
        if let Part::Method(index) = term {
            self.methods[index as usize] = Some(0);
        }
    }

    fn class(&self, index: u32) -> u32 {
        self.classes[index as usize].expect("the class was kept")
    }

    fn method(&self, index: u32) -> u32 {
        self.methods[index as usize].expect("the method was kept")
    }

    fn renumber(&self, term: Term) -> Term {
        match term {
            Part::Class(index) => Part::Class(self.class(index)),
            Part::Method(index) => Part::Method(self.method(index)),
            _ => term,
        }
    }
}

/// Numbers the kept entries in the order of `key`, and lists their old positions in that order.
fn number_kept<K: Ord>(entries: &mut [Option<u32>], key: impl Fn(usize) -> K) -> Vec<usize> {
    let mut kept: Vec<usize> = (0..entries.len()).filter(|&index| entries[index].is_some()).collect();
    kept.sort_by_key(|&index| key(index));
    kept.iter().zip(0..).for_each(|(&index, number)| entries[index] = Some(number));
    kept
}

/// The bytes of an entry for code.
pub fn encode(
    thread: &Thread,
    names: &mut Names,
    tier: Tier,
    compiled: &Compiled,
    frames: &[u8],
    findings: &Findings,
) -> Vec<u8> {
    let bindings @ Bindings { classes, methods, objects } = &findings.bindings;
    let type_names: Vec<_> = classes.iter().map(|class| names.type_name(thread, class)).collect();
    let mut selection = Selection { findings, classes: vec![None; classes.len()], methods: vec![None; methods.len()] };
    let mut is_initialized = vec![false; classes.len()];
    let mut facts = Vec::new();
    for &fact in &findings.facts {
        let terms = || fact.operands.into_iter().chain(fact.answer);
        let is_unique =
            terms().filter_map(|term| selection.class_of(term)).all(|index| type_names[index].element.is_unique());
        match (fact.question, fact.operands[0]) {
            (Question::IsInitialized, Part::Class(index)) => is_initialized[index as usize] = true,
            // A class's name covers these, and the compiler asks for them without need.
            (Question::Superclass | Question::Component, _) if is_unique => continue,
            _ if is_unique && follows_from_names(&bindings.fact(fact)) => {}
            _ => {
                terms().for_each(|term| selection.keep(term));
                facts.push(fact);
            }
        }
        terms().for_each(|term| selection.keep_class_of(term));
    }
    compiled.methods.iter().for_each(|id| selection.keep(Part::Method(id.0)));
    compiled.classes.iter().for_each(|id| selection.keep(Part::Class(id.0)));
    // An agent may change any method that was compiled in, also one that has left no frame.
    (0..methods.len())
        .filter(|&index| index == 0 || !methods[index].is_stand_in())
        .for_each(|index| selection.keep(Part::Method(index as u32)));

    let kept_classes =
        number_kept(&mut selection.classes, |index| std::cmp::Reverse(element_of(classes[index]).0.address()));
    let kept_methods = number_kept(&mut selection.methods, |index| index);
    let class_record = |index: usize| ClassRecord { name: type_names[index], is_initialized: is_initialized[index] };
    let method_record = |index: usize| {
        let method = methods[index];
        let is_stand_in = method.is_stand_in();
        MethodRecord {
            class: selection.class(findings.number_of(method.class())),
            position: method.position() as u16,
            is_stand_in,
        }
    };
    let renumber = |Fact { question, operands, answer }: Fact| Fact {
        question,
        operands: operands.map(|term| selection.renumber(term)),
        answer: answer.map(|term| selection.renumber(term)),
    };
    let record = Record {
        classes: kept_classes.into_iter().map(class_record).collect(),
        methods: kept_methods.into_iter().map(method_record).collect(),
        object_count: objects.len() as u32,
        facts: facts.into_iter().map(renumber).collect(),
    };
    let body = Body {
        tier,
        relocations: compiled.relocations.clone(),
        methods: compiled.methods.iter().map(|id| MethodId(selection.method(id.0))).collect(),
        classes: compiled.classes.iter().map(|id| ClassId(selection.class(id.0))).collect(),
        objects: compiled.objects.clone(),
        code: &compiled.code,
        frames,
    };
    postcard::to_vec(&(record, body)).expect("a vector has room")
}
