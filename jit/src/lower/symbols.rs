//! The classes, methods, objects and routines that the code names, and the relocations that lead to them.

use std::hash::Hash;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, ExternalName, GlobalValueData, InstBuilder, UserExternalName};
use cranelift_codegen::{MachBufferFinalized, RelocTarget};
use hashbrown::HashMap;

use super::{Lowering, x86_64};
use crate::Error;
use crate::output::{Compiled, Relocation, RelocationKind, Symbol};
use crate::vm::{ClassId, MethodId, ObjectId};

/// Numbers things in the order in which they are first seen.
pub struct Table<T> {
    pub entries: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Copy + Eq + Hash> Table<T> {
    /// Meaningless once the table [`Table::is_overfull`].
    pub fn number(&mut self, entry: T) -> u16 {
        *self.numbers.entry(entry).or_insert_with(|| {
            self.entries.push(entry);
            self.entries.len() - 1
        }) as u16
    }

    pub fn is_overfull(&self) -> bool {
        self.entries.len() > u16::MAX.into()
    }
}

#[derive(Default)]
pub struct Symbols {
    methods: Table<MethodId>,
    classes: Table<ClassId>,
    objects: Table<ObjectId>,
    /// In the order of the function's external names.
    names: Table<Symbol>,
    values: HashMap<Symbol, clif::GlobalValue>,
    pub functions: HashMap<Symbol, clif::FuncRef>,
    pub signatures: HashMap<clif::Signature, clif::SigRef>,
}

impl Symbols {
    pub fn new(compiled: MethodId) -> Self {
        let mut symbols = Self::default();
        symbols.method(compiled);
        symbols
    }

    pub fn method(&mut self, method: MethodId) -> u16 {
        self.methods.number(method)
    }

    pub fn class(&mut self, class: ClassId) -> u16 {
        self.classes.number(class)
    }

    pub fn object(&mut self, object: ObjectId) -> u16 {
        self.objects.number(object)
    }

    pub fn finish(self, buffer: &MachBufferFinalized) -> Result<Compiled, Error> {
        if self.methods.is_overfull()
            || self.classes.is_overfull()
            || self.objects.is_overfull()
            || self.names.is_overfull()
        {
            return Err(Error::TooLarge("too many constants"));
        }
        let relocations = buffer.relocs().iter().map(|reloc| {
            let unsupported = || Error::Internal(format!("unsupported relocation {reloc:?}"));
            let RelocTarget::ExternalName(ExternalName::User(name)) = reloc.target else {
                return Err(unsupported());
            };
            let kind = match reloc.kind {
                Reloc::Abs8 => RelocationKind::Absolute64,
                Reloc::X86PCRel4 | Reloc::X86CallPCRel4 => RelocationKind::Relative32,
                Reloc::Aarch64AdrPrelPgHi21 => RelocationKind::RelativePage,
                Reloc::Aarch64AddAbsLo12Nc => RelocationKind::InPage,
                _ => return Err(unsupported()),
            };
            let symbol = self.names.entries[name.as_u32() as usize];
            Ok(Relocation { offset: reloc.offset, kind, symbol, addend: reloc.addend as i32 })
        });
        Ok(Compiled {
            code: buffer.data().to_vec(),
            relocations: relocations.collect::<Result<_, _>>()?,
            methods: self.methods.entries,
            classes: self.classes.entries,
            objects: self.objects.entries,
            ..Compiled::default()
        })
    }
}

impl Lowering<'_> {
    pub(super) fn name(&mut self, symbol: Symbol) -> ExternalName {
        let name = UserExternalName::new(0, self.symbols.names.number(symbol).into());
        ExternalName::User(self.cursor.func.declare_imported_user_function(name))
    }

    /// The address of something below 2 GB.
    pub(super) fn symbol(&mut self, symbol: Symbol) -> clif::Value {
        let global = self.symbols.values.get(&symbol).copied().unwrap_or_else(|| {
            let data =
                GlobalValueData::Symbol { name: self.name(symbol), offset: 0.into(), colocated: true, tls: false };
            *self.symbols.values.entry(symbol).or_insert(self.cursor.func.create_global_value(data))
        });
        self.cursor.ins().symbol_value(I64, global)
    }

    pub(super) fn narrow_symbol(&mut self, symbol: Symbol) -> clif::Value {
        let address = self.symbol(symbol);
        self.cursor.ins().ireduce(I32, address)
    }

    /// A class as it is in an object's header.
    pub(super) fn class_word(&mut self, class: ClassId) -> clif::Value {
        let symbol = Symbol::Class(self.symbols.class(class));
        self.narrow_symbol(symbol)
    }

    /// Like [`Self::class_word`], for one comparison or store, which must inherit its mark.
    pub(super) fn class_operand(&mut self, class: ClassId) -> clif::Value {
        if !x86_64::IS_HOST {
            return self.class_word(class);
        }
        let (placeholder, symbol) = (self.number(I32, x86_64::PLACEHOLDER.into()), self.symbols.class(class));
        self.mark(self.cursor.func.dfg.value_def(placeholder).unwrap_inst()).symbol = Some(Symbol::Class(symbol));
        placeholder
    }

    pub(super) fn object(&mut self, object: ObjectId) -> clif::Value {
        let symbol = Symbol::Root(self.symbols.object(object));
        let root = self.symbol(symbol);
        self.load(I64, root, 0)
    }
}
