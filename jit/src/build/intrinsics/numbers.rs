//! `Math`, bit operations and boxing.

use rjit_classfile::Instruction;

use super::Builder;
use crate::ir::{Binary, Kind, Op, Type, Unary, Value};
use crate::output::Leaf;
use crate::vm::{At, Constant, MethodId};

impl Builder<'_> {
    /// `StrictMath` has only those whose result is exactly defined.
    pub(super) fn math(&mut self, name: &str, args: &[Value], may_approximate: bool) -> Option<Value> {
        let op = match name {
            "sqrt" => Op::Unary(Unary::Sqrt),
            "abs" => Op::Unary(Unary::Abs),
            "floor" if self.isa.has_round() => Op::Unary(Unary::Floor),
            "ceil" if self.isa.has_round() => Op::Unary(Unary::Ceil),
            "rint" if self.isa.has_round() => Op::Unary(Unary::Rint),
            "min" => Op::Binary(Binary::Min),
            "max" => Op::Binary(Binary::Max),
            "multiplyHigh" => Op::Binary(Binary::MulHigh),
            "unsignedMultiplyHigh" => Op::Binary(Binary::UnsignedMulHigh),
            "fma" if self.isa.has_native_fma() => Op::FusedMultiplyAdd,
            _ if !may_approximate => return None,
            "sin" => Op::Leaf(Leaf::Sin),
            "cos" => Op::Leaf(Leaf::Cos),
            "tan" => Op::Leaf(Leaf::Tan),
            "log" => Op::Leaf(Leaf::Log),
            "log10" => Op::Leaf(Leaf::Log10),
            "exp" => Op::Leaf(Leaf::Exp),
            "pow" if self.folder.graph.constant(args[1]) == Some(Constant::Double(2f64.to_bits())) => {
                return Some(self.folder.binary(Binary::Mul, args[0], args[0]));
            }
            "pow" => Op::Leaf(Leaf::Pow),
            _ => return None,
        };
        Some(self.folder.pure(op, args, Type::of(self.folder.graph.kind(args[0]))))
    }

    pub(super) fn bits(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let op = match name {
            "numberOfLeadingZeros" => Unary::LeadingZeros,
            "numberOfTrailingZeros" => Unary::TrailingZeros,
            "bitCount" => Unary::BitCount,
            "reverseBytes" => Unary::ReverseBytes,
            "floatToRawIntBits" => Unary::Reinterpret(Kind::Int),
            "intBitsToFloat" => Unary::Reinterpret(Kind::Float),
            "doubleToRawLongBits" => Unary::Reinterpret(Kind::Long),
            "longBitsToDouble" => Unary::Reinterpret(Kind::Double),
            "rotateLeft" => return Some(self.folder.binary(Binary::RotateLeft, args[0], args[1])),
            "rotateRight" => {
                let count = self.folder.unary(Unary::Negate, args[1]);
                return Some(self.folder.binary(Binary::RotateLeft, args[0], count));
            }
            "compare" if self.folder.graph[args[0]].ty.is_integer() => {
                return Some(self.folder.pure(Op::Compare(0), args, Type::range(Kind::Int, -1, 1)));
            }
            _ => return None,
        };
        Some(self.folder.unary(op, args[0]))
    }

    /// `valueOf`, as one operation that escape analysis can remove, if its cache has the usual size.
    pub(super) fn box_value(&mut self, method: MethodId, value: Value) -> Option<Value> {
        if !self.folder.graph[value].ty.is_integer() || !self.is_optimizing() {
            return None;
        }
        let (vm, class) = (self.vm, self.vm.method(method).holder);
        let cache = vm.code(method)?.code.instructions().find_map(|decoded| {
            let Instruction::GetStatic(index) = decoded.instruction else { return None };
            vm.resolved_field(At { method, bci: decoded.bci }, index).filter(|field| field.name == "cache")
        })?;
        let Constant::Object(cache) = vm.static_constant(&cache)? else { return None };
        if vm.array_length(cache) != 256 {
            return None;
        }
        if let Some(small @ -128..128) = self.folder.graph.as_integer(value) {
            return vm.stable_element(cache, small as i32 + 128).map(|cached| self.folder.constant(cached));
        }
        let field = self.field_access(vm.instance_fields(class).iter().find(|field| field.name == "value")?, false);
        Some(self.allocate(Op::Box { class, field, cache }, &[value], Type::exactly(class)))
    }
}
