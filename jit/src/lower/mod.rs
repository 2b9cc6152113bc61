//! Lowers a graph to Cranelift's IR, and packs the machine code with its relocations and sites.
//!
//! Cranelift only selects instructions and allocates registers. It is told nothing of references or
//! frame states: [`homes`] keeps those in frame slots wherever the runtime may look.

mod allocation;
mod arithmetic;
mod brief_locks;
mod calls;
mod cold_blocks;
mod conditions;
mod homes;
mod marks;
mod memory;
mod monitors;
mod null_checks;
mod profiling;
mod sites;
mod strings;
mod switches;
mod symbols;
mod vectors;
mod x86_64;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, TrapCode};
use cranelift_codegen::isa::TargetIsa;
use cranelift_entity::{EntitySet, SecondaryMap};
use homes::Homes;
use rjit_abi::call::Helper;
use rjit_abi::layout::{class, object, thread};
use sites::Sites;
use symbols::Symbols;
use x86_64::Unfinished;
pub use x86_64::{Processor, has_slow_long_division};

use crate::Error;
use crate::ir::{Block, Cfg, Graph, Kind, Liveness, Op, Value};
use crate::output::{Compiled, Leaf};
use crate::request::{Feature, Request, Tier};
use crate::vm::{Storage, Vm};

/// Whether loads acquire and stores release without a fence.
pub(crate) const IS_STRONGLY_ORDERED: bool = cfg!(target_arch = "x86_64");
/// Whether a direct call reaches across the code heap.
const STUBS_ARE_NEAR: bool = cfg!(target_arch = "x86_64");
const TRUSTED: MemFlagsData = MemFlagsData::trusted();
const TRAP: TrapCode = TrapCode::unwrap_user(1);
/// The stack check comes after the frame is made, so the frame must fit the stack's reserve.
const MAX_FRAME_SIZE: u32 = 32 << 10;

fn machine_type(kind: Kind) -> clif::Type {
    match kind {
        Kind::Int => I32,
        Kind::Long | Kind::Reference => I64,
        Kind::Float => F32,
        Kind::Double => F64,
    }
}

struct Lowering<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    vm: &'a dyn Vm,
    request: &'a Request,
    processor: Processor,
    liveness: Liveness,
    cursor: FuncCursor<'a>,
    homes: Homes,
    sites: Sites,
    symbols: Symbols,
    /// By source location.
    marks: Vec<marks::Mark>,
    /// An object whose null check is left to the next load, with the check's site.
    unchecked: Option<(clif::Value, usize)>,
    /// Made when first branched to.
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    cold: EntitySet<Block>,
    brief_locks: EntitySet<Value>,
    block: Block,
    /// The instruction being lowered, in the numbering of [`Liveness::spans`].
    position: u32,
    /// Where the arguments arrived, by their index.
    parameters: Vec<Option<clif::Value>>,
}

pub fn lower(
    graph: &Graph,
    cfg: &Cfg,
    vm: &dyn Vm,
    request: &Request,
    (isa, processor): (&dyn TargetIsa, Processor),
    context: &mut Context,
) -> Result<Compiled, Error> {
    context.clear();
    let frame = context.func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
    let mut lowering = Lowering {
        graph,
        cfg,
        vm,
        request,
        processor,
        liveness: Liveness::new(graph, cfg),
        cursor: FuncCursor::new(&mut context.func),
        homes: Homes::new(frame, graph),
        sites: Sites::default(),
        symbols: Symbols::new(request.method),
        marks: Vec::new(),
        unchecked: None,
        blocks: SecondaryMap::new(),
        cold: cold_blocks::find(graph, cfg),
        brief_locks: match request.options.has(Feature::EliminateLocks) {
            true => brief_locks::find(graph, cfg),
            false => EntitySet::new(),
        },
        block: Block::ENTRY,
        position: 0,
        parameters: Vec::new(),
    };
    lowering.receive_arguments();
    cfg.order.iter().for_each(|&block| lowering.lower_block(block));
    let Lowering { homes, sites, symbols, marks, .. } = lowering;
    context.func.sized_stack_slots[frame].size = homes.frame_size();
    if homes.frame_size() > MAX_FRAME_SIZE {
        return Err(Error::TooLarge("its frame"));
    }

    if request.options.verify {
        cranelift_codegen::verify_function(&context.func, isa).map_err(|errors| Error::Internal(errors.to_string()))?;
    }
    context.set_disasm(request.options.print_assembly);
    let code =
        context.compile(isa, &mut ControlPlane::default()).map_err(|it| Error::Internal(format!("{:?}", it.inner)))?;
    if let Some(assembly) = &code.vcode {
        let method = vm.method(request.method);
        vm.log(&format!("--- {}.{}\n{assembly}", vm.class(method.holder).name, method.name));
    }
    // Cranelift has added its spill slots.
    if code.buffer.frame_layout().is_some_and(|layout| layout.frame_to_fp_offset > MAX_FRAME_SIZE) {
        return Err(Error::TooLarge("its frame"));
    }
    let mut compiled = symbols.finish(&code.buffer)?;
    let exits = sites.finish(&code.buffer, frame, &marks, &mut compiled)?;
    if !x86_64::IS_HOST || request.tier == Tier::Quick {
        return Ok(compiled);
    }
    match x86_64::finish(&mut compiled, &code.buffer, exits, processor) {
        Ok(()) => Ok(compiled),
        Err(Unfinished::TooNarrow) if processor.has_wide_vectors => {
            if request.options.print_assembly {
                vm.log("That is dropped, as its vectors cannot be widened.");
            }
            lower(graph, cfg, vm, request, (isa, processor.with_narrow_vectors()), context)
        }
        Err(cause) => Err(Error::Internal(format!("the machine code is {cause:?}"))),
    }
}

impl Lowering<'_> {
    fn lower_block(&mut self, block: Block) {
        self.enter(block);
        let insts = &self.graph.blocks[block].insts;
        for (index, &inst) in insts.iter().enumerate() {
            self.position = self.liveness.starts[block] + 1 + index as u32;
            let is_tried = insts.get(index + 1).is_some_and(|&next| self.graph[next].op == Op::Try);
            self.hold_constant_for(inst);
            if let Some(result) = self.lower_instruction(inst, is_tried) {
                self.homes.define(inst, result);
            }
        }
    }

    fn lower_instruction(&mut self, value: Value, is_tried: bool) -> Option<clif::Value> {
        let inst = &self.graph[value];
        let args = &inst.args[..];
        match inst.op {
            Op::Parameter(index) => return Some(self.parameter(index, self.graph.kind(value))),
            Op::OsrSlot(slot) => {
                let slots = self.parameter(0, Kind::Long);
                return Some(self.load(machine_type(self.graph.kind(value)), slots, 8 * i32::from(slot)));
            }
            Op::Binary(op) => return Some(self.binary(op, args[0], args[1])),
            Op::Unary(op) => return Some(self.unary(op, args[0])),
            Op::FusedMultiplyAdd => {
                let [a, b, c] = [0, 1, 2].map(|index| self.get(args[index]));
                return Some(self.cursor.ins().fma(a, b, c));
            }
            Op::Compare(if_nan) => return Some(self.three_way(args[0], args[1], if_nan)),
            Op::Select(test) => return Some(self.select(test, args)),
            Op::ArrayLength => {
                let array = self.get(args[0]);
                return Some(self.load_checking(Storage::Int, array, object::ARRAY_LENGTH));
            }
            // These are loaded whole, so that they need no extending where they serve as addresses.
            Op::ClassOf | Op::Metadata(_, Storage::Int) => {
                let base = self.address(args[0]);
                let whole =
                    self.load_address(base, if let Op::Metadata(offset, _) = inst.op { offset } else { object::CLASS });
                self.check_null_by(whole);
                return Some(self.narrowed(whole));
            }
            Op::Metadata(offset, storage) => {
                let base = self.address(args[0]);
                return Some(self.load_stored(storage, base, offset));
            }
            Op::Mirror => {
                let class = self.address(args[0]);
                let root = self.load_address(class, class::MIRROR_ROOT);
                return Some(self.load(I64, root, 0));
            }
            Op::InterfaceMethod { interface, hash, index } => {
                return Some(self.interface_method(args[0], interface, hash, index));
            }
            Op::LoadOrZero(access) => return Some(self.load_or_zero(access, args[0])),
            Op::CurrentThread => return Some(self.load_from_thread(I64, thread::JAVA_THREAD)),
            Op::Load(access) if self.unchecked.is_some() => {
                let object = self.get(args[0]);
                return Some(self.load_checking(access.storage, object, access.offset as i32));
            }
            Op::ThreadSlot(offset) => return Some(self.load_from_thread(I64, offset)),
            Op::SetThreadSlot(offset) => {
                let reference = self.get(args[0]);
                self.store_to_thread(reference, offset);
            }
            Op::Load(access) => return Some(self.load_place(access, args)),
            Op::Store(access) => self.store_place(access, args),
            Op::Atomic(op, access) => return Some(self.atomic(op, access, args)),
            Op::Fence { is_full } => self.fence(is_full),
            Op::KeepAlive => {
                let object = self.get(args[0]);
                self.keep_alive(|_| object);
            }
            Op::New(class) => return Some(self.new_instance(value, class)),
            Op::NewArray(storage) => return Some(self.new_array(value, storage)),
            Op::Box { class, field, cache } => return Some(self.new_box(value, class, field, cache)),
            Op::MonitorEnter => self.monitor_enter(value),
            Op::MonitorExit => self.monitor_exit(value),
            Op::LockNew(entries) => self.lock_new(args[0], entries),
            Op::IdentityHash => return Some(self.identity_hash(value)),
            Op::Call | Op::Runtime(_) => self.call(value, is_tried),
            Op::FirstDifference => return Some(self.first_difference(args)),
            Op::Leaf(Leaf::Kernel) => return self.call_kernel(value),
            Op::Leaf(leaf) => return self.call_leaf(value, leaf),
            Op::VectorLoop(index) => return self.vector_loop(&self.graph.vector_loops[index as usize], args),
            Op::Caught => {
                let (exception, zero) = (self.load_from_thread(I64, thread::EXCEPTION), self.number(I64, 0));
                self.store_to_thread(zero, thread::EXCEPTION);
                return Some(exception);
            }
            Op::Guard(test, expected, bet) => self.guard(value, test, expected, bet),
            Op::StackCheck => {
                let (limit, top) =
                    (self.load_from_thread(I64, thread::STACK_LIMIT), self.cursor.ins().get_stack_pointer(I64));
                let is_over = self.cursor.ins().icmp(clif::condcodes::IntCC::UnsignedLessThanOrEqual, top, limit);
                self.stop_if(is_over, value, Helper::Enter, &[]);
            }
            Op::Poll => {
                let is_requested = self.load_from_thread(I32, thread::POLL);
                self.stop_if(is_requested, value, Helper::Poll, &[]);
            }
            Op::Count(method, cell) => self.count(method, cell),
            Op::ProfileType(method, cell) => self.profile_type(method, cell, args[0]),
            Op::SpendBudget(method) => self.spend_budget(value, method),
            Op::Jump => self.jump(),
            Op::Branch(test) => {
                let succs = &self.graph.blocks[self.block].succs;
                let is_likely = self.graph.blocks[succs[0]].frequency >= self.graph.blocks[succs[1]].frequency;
                let targets = [self.block_for(succs[0]), self.block_for(succs[1])];
                self.branch(test, [args[0], args[1]], targets, is_likely);
                self.save_path();
            }
            Op::Switch(table) => {
                self.switch(args[0], &self.graph.switches[table as usize]);
                self.save_path();
            }
            Op::Return => {
                let result = (args[0] != Value::NONE).then(|| self.get(args[0]));
                self.cursor.ins().return_(result.as_slice());
            }
            Op::Deoptimize(bet) => self.deoptimize(value, bet),
            Op::Unreachable => self.unreachable(),
            // The call before a `Try` has ended the block.
            Op::Try | Op::Checkpoint | Op::Reach => {}
            Op::Dead | Op::Const(_) | Op::Class(_) | Op::Method(_) | Op::Virtual | Op::Alias(_) | Op::Phi => {
                unreachable!("{:?} is no instruction", inst.op)
            }
        }
        None
    }

    fn block_for(&mut self, block: Block) -> clif::Block {
        if let Some(made) = self.blocks[block] {
            return made;
        }
        let made = self.add_block(self.cold.contains(block));
        *self.blocks[block].insert(made)
    }

    fn add_block(&mut self, is_cold: bool) -> clif::Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    fn current_block(&self) -> clif::Block {
        self.cursor.current_block().expect("the cursor is in a block")
    }

    /// A block that is as warm as this one.
    fn next_block(&mut self) -> clif::Block {
        self.add_block(self.cursor.func.layout.is_cold(self.current_block()))
    }

    fn block_parameter(&mut self, block: clif::Block, ty: clif::Type) -> clif::Value {
        self.cursor.func.dfg.append_block_param(block, ty)
    }

    fn jump_to(&mut self, block: clif::Block, args: &[clif::Value]) {
        let args: smallvec::SmallVec<clif::BlockArg, 8> = args.iter().map(|&arg| arg.into()).collect();
        self.cursor.ins().jump(block, &args);
    }

    /// Goes to `target` if `condition` is not zero, and otherwise on in line.
    fn leave_if(&mut self, condition: clif::Value, target: clif::Block) {
        let next = self.next_block();
        let branch = self.cursor.ins().brif(condition, target, &[], next, &[]);
        self.inherit_mark(branch, condition);
        self.cursor.goto_bottom(next);
    }

    fn unreachable(&mut self) {
        self.cursor.ins().trap(TRAP);
    }

    fn number(&mut self, ty: clif::Type, value: i64) -> clif::Value {
        self.cursor.ins().iconst(ty, if ty == I32 { i64::from(value as u32) } else { value })
    }

    fn load(&mut self, ty: clif::Type, base: clif::Value, offset: i32) -> clif::Value {
        self.cursor.ins().load(ty, TRUSTED, base, offset)
    }

    /// Loads the 32-bit address of a class, method or table.
    fn load_address(&mut self, base: clif::Value, offset: i32) -> clif::Value {
        self.cursor.ins().uload32(TRUSTED, base, offset)
    }

    fn store(&mut self, value: clif::Value, base: clif::Value, offset: i32) {
        self.cursor.ins().store(TRUSTED, value, base, offset);
    }

    fn thread(&mut self) -> clif::Value {
        self.cursor.ins().get_pinned_reg(I64)
    }

    fn load_from_thread(&mut self, ty: clif::Type, offset: i32) -> clif::Value {
        let thread = self.thread();
        self.load(ty, thread, offset)
    }

    fn store_to_thread(&mut self, value: clif::Value, offset: i32) {
        let thread = self.thread();
        self.store(value, thread, offset);
    }
}
