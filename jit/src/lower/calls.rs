//! The calling conventions: arguments, Java calls, helpers and leaves.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, BlockCall, ExceptionTableData, ExceptionTableItem, InstBuilder,
};
use cranelift_codegen::isa::CallConv;
use rjit_abi::call::{FLOAT_REGISTERS, Helper, INTEGER_REGISTERS, Stub};
use rjit_abi::frames::Reason;
use rjit_abi::layout::{method, thread};
use rjit_classfile::{MethodDescriptor, access};

use super::{Lowering, machine_type};
use crate::ir::{Bet, Block, Kind, Op, Value};
use crate::output::{Leaf, Symbol};

fn signature(
    convention: CallConv,
    parameters: impl Iterator<Item = clif::Type>,
    result: Option<clif::Type>,
) -> clif::Signature {
    let (params, returns) = (parameters.map(AbiParam::new).collect(), result.into_iter().map(AbiParam::new).collect());
    clif::Signature { params, returns, call_conv: convention }
}

/// Says of each Java argument in turn whether it gets a register.
fn register_assigner() -> impl FnMut(clif::Type) -> bool {
    let mut free = [INTEGER_REGISTERS - 1, FLOAT_REGISTERS];
    move |ty| {
        let free = &mut free[usize::from(ty.is_float())];
        std::mem::replace(free, free.saturating_sub(1)) > 0
    }
}

impl Lowering<'_> {
    pub(super) fn receive_arguments(&mut self) {
        let info = self.vm.method(self.request.method);
        let descriptor = MethodDescriptor::new(info.descriptor);
        let receiver = (info.flags & access::STATIC == 0).then_some(Kind::Reference);
        let types: Vec<clif::Type> = match self.request.osr_bci {
            Some(_) => vec![I64],
            None => receiver.into_iter().chain(descriptor.parameter_kinds()).map(machine_type).collect(),
        };
        let entry = self.add_block(false);
        self.blocks[Block::ENTRY] = Some(entry);
        self.cursor.goto_bottom(entry);
        self.block_parameter(entry, I64);
        let mut has_register = register_assigner();
        self.parameters =
            types.into_iter().map(|ty| has_register(ty).then(|| self.block_parameter(entry, ty))).collect();
        let types = self.cursor.func.dfg.block_param_types(entry);
        self.cursor.func.signature =
            signature(CallConv::Winch, types, descriptor.return_type().kind().map(machine_type));
    }

    pub(super) fn parameter(&mut self, index: u16, kind: Kind) -> clif::Value {
        self.parameters[usize::from(index)].unwrap_or_else(|| {
            let earlier = self.parameters[..index.into()].iter().filter(|register| register.is_none()).count();
            self.load_from_thread(machine_type(kind), thread::ARGUMENTS + 8 * earlier as i32)
        })
    }

    fn import_signature(
        &mut self,
        convention: CallConv,
        args: &[clif::Value],
        result: Option<clif::Type>,
    ) -> clif::SigRef {
        let func = &mut *self.cursor.func;
        let signature = signature(convention, args.iter().map(|&arg| func.dfg.value_type(arg)), result);
        *self
            .symbols
            .signatures
            .entry(signature)
            .or_insert_with_key(|signature| func.import_signature(signature.clone()))
    }

    fn function(&mut self, symbol: Symbol, args: &[clif::Value], result: Option<clif::Type>) -> clif::FuncRef {
        if let Some(&function) = self.symbols.functions.get(&symbol) {
            return function;
        }
        let convention = match symbol {
            Symbol::Stub(Stub::Helper) => CallConv::Winch,
            Symbol::Stub(_) => CallConv::PreserveAll,
            _ => CallConv::SystemV,
        };
        let (name, signature) = (self.name(symbol), self.import_signature(convention, args, result));
        let data = clif::ExtFuncData {
            name,
            signature,
            colocated: super::STUBS_ARE_NEAR && matches!(symbol, Symbol::Stub(_)),
            patchable: false,
        };
        *self.symbols.functions.entry(symbol).or_insert(self.cursor.func.import_function(data))
    }

    pub(super) fn call_stub(&mut self, stub: Stub, helper: Option<Helper>) -> clif::Inst {
        let number = helper.map(|helper| self.number(I32, helper as i64));
        let function = self.function(Symbol::Stub(stub), number.as_slice(), None);
        self.cursor.ins().call(function, number.as_slice())
    }

    fn pass_in_thread(&mut self, operands: &[clif::Value]) {
        if !operands.is_empty() {
            let thread = self.thread();
            operands
                .iter()
                .zip(0..)
                .for_each(|(&operand, index)| self.store(operand, thread, thread::ARGUMENTS + 8 * index));
        }
    }

    /// Calls a helper from a cold block, with every register kept.
    pub(super) fn call_preserving(&mut self, helper: Helper, operands: &[clif::Value]) -> clif::Inst {
        self.pass_in_thread(operands);
        self.call_stub(Stub::PreservingHelper, Some(helper))
    }

    /// Calls a helper, with a site, if `condition` is not zero.
    pub(super) fn stop_if(&mut self, condition: clif::Value, inst: Value, helper: Helper, operands: &[Value]) {
        let detour = self.begin_detour(None, true);
        self.leave_if(condition, detour.cold);
        self.rejoin(&detour, None);
        self.end_detour(detour, inst, |this, values| {
            let operands: Vec<_> = operands.iter().map(|&constant| this.get(constant)).collect();
            let call = this.call_preserving(helper, &operands);
            this.add_site(call, inst, values);
            None
        });
    }

    /// A Java call, or a helper's. `is_tried` says that it ends the block.
    pub(super) fn call(&mut self, inst: Value, is_tried: bool) {
        let (op, args, result) =
            (self.graph[inst].op, &self.graph[inst].args, self.graph[inst].ty.kind.map(machine_type));
        let mut registers = Vec::with_capacity(args.len());
        let (entry, signature) = if let Op::Runtime(helper) = op {
            let operands: Vec<_> = args.iter().map(|&arg| self.get(arg)).collect();
            self.pass_in_thread(&operands);
            registers.push(self.number(I32, helper as i64));
            let function = self.function(Symbol::Stub(Stub::Helper), &registers, None);
            (self.cursor.ins().func_addr(I64, function), self.cursor.func.dfg.ext_funcs[function].signature)
        } else {
            let (mut has_register, mut others) = (register_assigner(), Vec::new());
            registers.push(self.address(args[0]));
            for &arg in &args[1..] {
                let list = if has_register(machine_type(self.graph.kind(arg))) { &mut registers } else { &mut others };
                list.push(self.get(arg));
            }
            self.pass_in_thread(&others);
            (registers[0], self.import_signature(CallConv::Winch, &registers, result))
        };
        let values = self.spill_for_call(inst);
        let entry = if op == Op::Call { self.load(I64, entry, method::ENTRY) } else { entry };
        let returned = result.filter(|_| op == Op::Call);

        let (call, register) = if is_tried {
            let (normal, handler) = (self.next_block(), self.block_for(self.graph.blocks[self.block].succs[1]));
            let register = returned.map(|ty| self.block_parameter(normal, ty));
            let dfg = &mut self.cursor.func.dfg;
            let on_return = BlockCall::new(normal, returned.map(|_| BlockArg::TryCallRet(0)), &mut dfg.value_lists);
            let on_throw = ExceptionTableItem::Default(BlockCall::new(handler, [], &mut dfg.value_lists));
            let table = dfg.exception_tables.push(ExceptionTableData::new(signature, on_return, [on_throw]));
            let call = self.cursor.ins().try_call_indirect(entry, &registers, table);
            self.blocks[self.graph.blocks[self.block].succs[0]] = Some(normal);
            self.cursor.goto_bottom(normal);
            (call, register)
        } else {
            let call = self.cursor.ins().call_indirect(signature, entry, &registers);
            (call, self.cursor.func.dfg.inst_results(call).first().copied())
        };
        self.add_site(call, inst, &values);
        if let Some(register) = register.or_else(|| result.map(|ty| self.load_from_thread(ty, thread::RESULT))) {
            self.homes.define(inst, register);
        }
        if is_tried {
            self.save_path();
        }
    }

    pub(super) fn call_routine(
        &mut self,
        leaf: Leaf,
        args: &[clif::Value],
        result: Option<clif::Type>,
    ) -> Option<clif::Value> {
        self.call_symbol(Symbol::Leaf(leaf), args, result)
    }

    fn call_symbol(&mut self, symbol: Symbol, args: &[clif::Value], result: Option<clif::Type>) -> Option<clif::Value> {
        let function = self.function(symbol, args, result);
        let call = self.cursor.ins().call(function, args);
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    /// Where the kernel declines, the interpreter makes the call again.
    pub(super) fn call_kernel(&mut self, inst: Value) -> Option<clif::Value> {
        let (graph, args) = (self.graph, &self.graph[inst].args);
        let (Op::Method(method), Some(state)) = (graph[args[0]].op, graph[inst].state) else {
            unreachable!("a kernel has a method and a state")
        };
        let bet = Bet { reason: Reason::Intrinsic, at: graph.states[state].at, shares_exit: false };
        let exit = self.exit(inst, Some(bet), super::x86_64::IS_HOST);
        let operands: Vec<_> = args[1..].iter().map(|&arg| self.get(arg)).collect();
        let symbol = Symbol::Kernel(self.symbols.method(method));
        let result = self.call_symbol(symbol, &operands, Some(I64))?;
        let has_declined = self.cursor.ins().icmp_imm_s(IntCC::SignedLessThan, result, 0);
        self.exit_if(has_declined, exit);
        graph[inst].ty.kind.map(|_| self.narrowed(result))
    }

    pub(super) fn call_leaf(&mut self, inst: Value, leaf: Leaf) -> Option<clif::Value> {
        let operands: Vec<_> = self.graph[inst].args.iter().map(|&arg| self.get(arg)).collect();
        let (pointers, rest) = operands.split_at(2 * leaf.pointers());
        let args: Vec<_> = pointers
            .chunks(2)
            .map(|pair| self.cursor.ins().iadd(pair[0], pair[1]))
            .chain(rest.iter().copied())
            .collect();
        self.call_routine(leaf, &args, self.graph[inst].ty.kind.map(machine_type))
    }
}
