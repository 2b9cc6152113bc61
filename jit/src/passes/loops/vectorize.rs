//! Runs most iterations of an element-wise loop, or of an integer reduction, several at a time.
//!
//! The scalar loop stays, and does the rest: at least one iteration, so whatever uses its values is
//! untouched. Where accesses overlap so that the order of iterations matters, it does them all.

use hashbrown::HashMap;
use rjit_abi::layout::object::ARRAY_ELEMENTS;

use super::counted::Counted;
use super::{Shape, Writer};
use crate::ir::{
    Binary, Cfg, Graph, Kind, Op, Order, Place, Step, Test, Type, Unary, VECTOR_SIZE, Value, VectorLoop,
    WIDE_VECTOR_SIZE,
};
use crate::vm::Storage;

const MIN_TRIPS: f32 = 8.0;
const MAX_ACCESSES: usize = 8;

/// Returns the number of loops that got a vector form.
pub fn vectorize_loops(graph: &mut Graph) -> usize {
    let cfg = Cfg::new(graph);
    let mut count = 0;
    for shape in Shape::worthwhile(graph, &cfg) {
        let is_plain = |it: &Counted| {
            matches!(it.step, 1 | 2 | 4 | 8) && !it.is_inequality && shape.blocks() == [it.bottom, it.latch]
        };
        if let Some(counted) = Counted::of(graph, &shape).filter(is_plain).filter(|_| shape.trips(graph) >= MIN_TRIPS)
            && let Some(plan) = Plan::of(graph, &shape, &counted)
        {
            plan.insert(graph);
            count += 1;
        }
    }
    count
}

struct Plan<'a> {
    shape: &'a Shape<'a>,
    counted: &'a Counted,
    /// The lanes of the loop's integers, whose size all lanes have.
    integers: Storage,
    body: VectorLoop,
    /// An index among them still depends on the counter.
    arguments: Vec<Value>,
    steps: HashMap<Value, usize>,
    /// Each access: its argument, its elements, and whether it stores.
    accesses: Vec<(usize, Storage, bool)>,
    /// The phi of the reduction, and its latest value in the body.
    gathered: Option<(Value, Value)>,
}

impl<'a> Plan<'a> {
    fn of(graph: &Graph, shape: &'a Shape<'a>, counted: &'a Counted) -> Option<Self> {
        let size = shape.insts(graph).find_map(|it| match graph[it].op {
            Op::Load(access) | Op::Store(access) => Some(access.storage.size()),
            _ => None,
        })?;
        let integers =
            [Storage::Byte, Storage::Short, Storage::Int, Storage::Long].into_iter().find(|it| it.size() == size)?;
        let mut others = graph.blocks[shape.header].phis.iter().copied().filter(|&phi| phi != counted.counter);
        let mut plan = Self {
            shape,
            counted,
            integers,
            body: VectorLoop::default(),
            arguments: vec![Value::NONE; 2],
            steps: HashMap::new(),
            accesses: Vec::new(),
            gathered: others.next().map(|phi| (phi, phi)),
        };
        others.next().is_none().then_some(())?;
        shape.insts(graph).try_for_each(|inst| plan.add(graph, inst))?;
        let is_closed = plan.gathered.is_none_or(|(phi, last)| last != phi && graph[phi].args[1] == last);
        (is_closed && plan.accesses.len() <= MAX_ACCESSES).then_some(plan)
    }

    fn argument(&mut self, value: Value) -> usize {
        self.arguments.push(value);
        self.arguments.len() - 1
    }

    fn push(&mut self, value: Value, step: Step, lanes: Storage) -> usize {
        self.body.steps.push((step, lanes));
        *self.steps.entry(value).insert(self.body.steps.len() - 1).get()
    }

    /// In narrow lanes an `int` keeps only its low bits.
    fn lanes(&self, graph: &Graph, value: Value) -> Option<Storage> {
        let lanes = match graph[value].ty.kind? {
            Kind::Int if self.integers.size() <= 4 => self.integers,
            Kind::Long => Storage::Long,
            Kind::Float => Storage::Float,
            Kind::Double => Storage::Double,
            _ => return None,
        };
        (lanes.size() == self.integers.size()).then_some(lanes)
    }

    fn operand(&mut self, graph: &Graph, value: Value) -> Option<usize> {
        self.steps.get(&value).copied().or_else(|| {
            let lanes = self.lanes(graph, value).filter(|_| self.shape.is_invariant(graph, value))?;
            let argument = self.argument(value);
            Some(self.push(value, Step::Splat { argument }, lanes))
        })
    }

    /// `None` if the loop cannot be vectorized. Arithmetic with no vector form only matters if something needs it.
    fn add(&mut self, graph: &Graph, inst: Value) -> Option<()> {
        let args = &graph[inst].args[..];
        match graph[inst].op {
            // The scalar loop follows, and keeps the object reachable.
            Op::Checkpoint | Op::Jump | Op::Branch(_) | Op::Reach => {}
            Op::Load(access) | Op::Store(access) => {
                let stride = match access.place {
                    Place::Element => 1,
                    Place::Raw => access.storage.size().into(),
                    _ => return None,
                };
                let is_consecutive = access.order == Order::Plain
                    && access.storage != Storage::Reference
                    && self.shape.is_invariant(graph, args[0])
                    && self.counted.stride(graph, self.shape, args[1]) == Some(stride);
                let lanes = self
                    .lanes(graph, args.get(2).copied().unwrap_or(inst))
                    .filter(|it| is_consecutive && it.size() == access.storage.size())?;
                let value = match args.get(2) {
                    Some(&value) => Some(self.operand(graph, value)?),
                    None => None,
                };
                let argument = self.argument(args[0]);
                self.argument(args[1]);
                self.accesses.push((argument, access.storage, value.is_some()));
                self.push(inst, value.map_or(Step::Load { argument }, |value| Step::Store { argument, value }), lanes);
            }
            Op::Binary(op) if self.gathered.is_some_and(|(_, last)| args.contains(&last)) => {
                self.gather(graph, inst, op)?
            }
            op if op.is_pure() => drop(self.compute(graph, inst)),
            _ => return None,
        }
        Some(())
    }

    fn gather(&mut self, graph: &Graph, inst: Value, op: Binary) -> Option<()> {
        let (phi, last) = self.gathered?;
        let lanes = self
            .lanes(graph, inst)
            .filter(|lanes| matches!(lanes, Storage::Int | Storage::Long) && has_form(op, *lanes))?;
        let is_associative =
            matches!(op, Binary::Add | Binary::And | Binary::Or | Binary::Xor | Binary::Min | Binary::Max);
        let term = self.operand(graph, graph[inst].args[usize::from(graph[inst].args[0] == last)])?;
        let reduction = self.body.reduction.unwrap_or_else(|| (op, self.argument(graph[phi].args[0])));
        (is_associative && reduction.0 == op).then_some(())?;
        self.body.steps.push((Step::Gather(term), lanes));
        (self.body.reduction, self.gathered) = (Some(reduction), Some((phi, inst)));
        Some(())
    }

    fn compute(&mut self, graph: &Graph, inst: Value) -> Option<usize> {
        let (args, lanes) = (&graph[inst].args[..], self.lanes(graph, inst)?);
        args.iter().any(|arg| self.steps.contains_key(arg)).then_some(())?;
        let is_float = matches!(lanes, Storage::Float | Storage::Double);
        let step = match graph[inst].op {
            Op::Binary(op @ (Binary::Shl | Binary::Shr | Binary::Ushr))
                if has_form(op, lanes) && self.shape.is_invariant(graph, args[1]) =>
            {
                let fits = lanes.size() >= 4
                    || graph.as_integer(args[1]).is_some_and(|count| (0..8 * i64::from(lanes.size())).contains(&count));
                Step::Shift(op, self.operand(graph, args[0]).filter(|_| fits)?, self.argument(args[1]))
            }
            Op::Binary(op) if has_form(op, lanes) && !matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr) => {
                Step::Binary(op, self.operand(graph, args[0])?, self.operand(graph, args[1])?)
            }
            Op::Unary(Unary::SignExtend(from)) if from.size() >= lanes.size() => {
                let same = self.operand(graph, args[0])?;
                return self.steps.insert(inst, same).or(Some(same));
            }
            Op::Unary(op @ (Unary::Negate | Unary::Reinterpret(_))) => Step::Unary(op, self.operand(graph, args[0])?),
            Op::Unary(op @ (Unary::Abs | Unary::Sqrt)) if is_float || lanes == Storage::Int => {
                Step::Unary(op, self.operand(graph, args[0])?)
            }
            Op::Unary(op @ Unary::Convert(Kind::Float)) if graph.kind(args[0]) == Kind::Int => {
                Step::Unary(op, self.operand(graph, args[0])?)
            }
            _ => return None,
        };
        Some(self.push(inst, step, lanes))
    }

    /// Two accesses' indices in one unit, and how many bytes that is. A raw one counts bytes.
    fn in_common_unit(&self, out: &mut Writer, indices: [Value; 2]) -> ([Value; 2], u8) {
        if indices.iter().all(|&index| out.graph.kind(index) == Kind::Int) {
            return (indices, self.integers.size());
        }
        let in_bytes = |index| {
            if out.graph.kind(index) == Kind::Long {
                return index;
            }
            let index = out.convert(index, Kind::Long);
            let offset = out.binary_with(Binary::Mul, index, self.integers.size().into());
            out.binary_with(Binary::Add, offset, ARRAY_ELEMENTS.into())
        };
        (indices.map(in_bytes), 1)
    }

    fn insert(self, graph: &mut Graph) {
        let (counted, start) = (self.counted, self.counted.first(graph));
        let mut out = Writer { graph, block: self.shape.preheader };
        let at_start =
            |&it: &Value| if it == Value::NONE { it } else { counted.value_at(&mut out, self.shape, it, start) };
        let mut arguments: Vec<Value> = self.arguments.iter().map(at_start).collect();
        let [first, last] = counted.extremes(&mut out);
        let (distance, step_bits) = (out.binary(Binary::Sub, last, first), out.graph.int(counted.step.ilog2() as i32));
        let all_but_one = out.binary(Binary::Shr, distance, step_bits);
        let whole = out.convert(all_but_one, Kind::Int);
        // The elements that narrow vectors may take, and that wide ones may.
        let mut counts = [out.binary_with(Binary::And, whole, -i64::from(VECTOR_SIZE / self.integers.size())); 2];
        let zero = out.graph.int(0);
        let select =
            |out: &mut Writer, test, operands: [Value; 4]| out.add(Op::Select(test), &operands, Type::INT, None);

        for (position, &(a, storage, stores)) in self.accesses.iter().enumerate() {
            let is_raw = |argument: usize| out.graph.kind(arguments[argument + 1]) == Kind::Long;
            let may_conflict = |&&(b, other_storage, other_stores): &&(usize, Storage, bool)| {
                (other_storage == storage || is_raw(a) || is_raw(b))
                    && (stores || other_stores)
                    && self.arguments[b + 1] != self.arguments[a + 1]
            };
            let (others, is_raw) =
                (self.accesses[..position].iter().filter(may_conflict).collect::<Vec<_>>(), is_raw(a));
            for &(b, ..) in others {
                let ([one, other], unit) = self.in_common_unit(&mut out, [arguments[a + 1], arguments[b + 1]]);
                let distance = out.binary(Binary::Sub, one, other);
                for (count, size) in counts.iter_mut().zip([VECTOR_SIZE, WIDE_VECTOR_SIZE]) {
                    let width = i64::from(size / unit);
                    let [same, span] = [0, 2 * width - 1].map(|it| out.graph.integer(out.graph.kind(one), it));
                    let shifted = out.binary_with(Binary::Add, distance, width - 1);
                    let if_near = select(&mut out, Test::Equal, [distance, same, *count, zero]);
                    let if_same = select(&mut out, Test::Below, [shifted, span, if_near, *count]);
                    *count = select(&mut out, Test::Equal, [arguments[a], arguments[b], if_same, *count]);
                }
            }
            // An `int` within a raw offset may wrap on the way, and no bounds check need have ruled that out.
            if is_raw {
                let last = out.convert(last, Kind::Int);
                let end = counted.value_at(&mut out, self.shape, self.arguments[a + 1], last);
                let length = out.binary_with(Binary::Mul, all_but_one, storage.size().into());
                let expected = out.binary(Binary::Add, arguments[a + 1], length);
                counts = counts.map(|count| select(&mut out, Test::Equal, [end, expected, count, zero]));
            }
        }

        arguments[..2].copy_from_slice(&counts);
        let ty = self.gathered.map_or(Type::VOID, |(phi, _)| Type::of(out.graph.kind(phi)));
        out.graph.vector_loops.push(self.body);
        let result = out.add(Op::VectorLoop(out.graph.vector_loops.len() as u32 - 1), &arguments, ty, None);
        if let Some((phi, _)) = self.gathered {
            out.graph[phi].args[0] = result;
        }
        let advance = out.binary(Binary::Shl, counts[0], step_bits);
        out.graph[counted.counter].args[0] = out.binary(Binary::Add, start, advance);
    }
}

/// Whether the processor does this to such lanes, with the result that Java gives after narrowing.
fn has_form(op: Binary, lanes: Storage) -> bool {
    use Binary::*;
    match lanes {
        Storage::Float | Storage::Double => matches!(op, Add | Sub | Mul | Div),
        Storage::Int => matches!(op, Add | Sub | Mul | And | Or | Xor | Shl | Shr | Ushr | Min | Max),
        Storage::Long => matches!(op, Add | Sub | And | Or | Xor | Shl | Ushr),
        _ => matches!(op, Add | Sub | And | Or | Xor | Shl) || op == Mul && lanes == Storage::Short,
    }
}
