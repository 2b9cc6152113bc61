//! Runs most iterations of an element-wise loop, or of an integer reduction, several at a time.
//!
//! The scalar loop stays, and does the rest: at least one iteration, so whatever uses its values is
//! untouched. Where arrays overlap so that the order of iterations matters, it does them all.

use hashbrown::HashMap;

use super::counted::Counted;
use super::{Shape, Writer};
use crate::ir::{Binary, Cfg, Graph, Kind, Op, Order, Place, Step, Test, Type, Unary, VECTOR_SIZE, Value, VectorLoop};
use crate::vm::Storage;

const MIN_TRIPS: f32 = 8.0;
const MAX_ACCESSES: usize = 8;

/// Returns the number of loops that got a vector form.
pub fn vectorize_loops(graph: &mut Graph) -> usize {
    let cfg = Cfg::new(graph);
    let mut count = 0;
    for shape in Shape::worthwhile(graph, &cfg) {
        let is_plain = |it: &Counted| it.step == 1 && !it.is_inequality && shape.blocks() == [it.bottom, it.latch];
        if let Some(counted) = Counted::of(graph, &shape).filter(is_plain).filter(|_| shape.trips(graph) >= MIN_TRIPS)
            && let Some(plan) = Plan::of(graph, &shape, &counted)
        {
            plan.insert(graph, &counted);
            count += 1;
        }
    }
    count
}

struct Plan<'a> {
    shape: &'a Shape<'a>,
    counter: Value,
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
    fn of(graph: &Graph, shape: &'a Shape<'a>, counted: &Counted) -> Option<Self> {
        let size = shape.insts(graph).find_map(|it| match graph[it].op {
            Op::Load(access) | Op::Store(access) => Some(access.storage.size()),
            _ => None,
        })?;
        let integers =
            [Storage::Byte, Storage::Short, Storage::Int, Storage::Long].into_iter().find(|it| it.size() == size)?;
        let mut others = graph.blocks[shape.header].phis.iter().copied().filter(|&phi| phi != counted.counter);
        let mut plan = Self {
            shape,
            counter: counted.counter,
            integers,
            body: VectorLoop::default(),
            arguments: vec![Value::NONE],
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

    /// Whether an index is the counter plus invariants.
    fn is_consecutive(&self, graph: &Graph, index: Value) -> bool {
        let is_sum = |a: Value, b: Value| {
            self.shape.is_invariant(graph, b) && !self.shape.is_invariant(graph, a) && self.is_consecutive(graph, a)
        };
        match (graph[index].op, &graph[index].args[..]) {
            (Op::Binary(Binary::Add), &[a, b]) => is_sum(a, b) || is_sum(b, a),
            (Op::Binary(Binary::Sub), &[a, b]) => is_sum(a, b),
            _ => index == self.counter,
        }
    }

    /// `None` if the loop cannot be vectorized. Arithmetic with no vector form only matters if something needs it.
    fn add(&mut self, graph: &Graph, inst: Value) -> Option<()> {
        let args = &graph[inst].args[..];
        match graph[inst].op {
            Op::Checkpoint | Op::Jump | Op::Branch(_) => {}
            Op::Load(access) | Op::Store(access) => {
                let is_plain = access.place == Place::Element
                    && access.order == Order::Plain
                    && access.storage != Storage::Reference;
                let is_consecutive =
                    is_plain && self.shape.is_invariant(graph, args[0]) && self.is_consecutive(graph, args[1]);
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
            Op::Unary(op @ Unary::Negate) => Step::Unary(op, self.operand(graph, args[0])?),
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

    /// An index as it is in the first iteration.
    fn at_start(&self, out: &mut Writer, value: Value) -> Value {
        match out.graph[value].op {
            _ if value == self.counter => out.graph[value].args[0],
            Op::Binary(op) if !self.shape.is_invariant(out.graph, value) => {
                let [a, b] = [0, 1].map(|index| self.at_start(out, out.graph[value].args[index]));
                out.binary(op, a, b)
            }
            _ => value,
        }
    }

    fn insert(self, graph: &mut Graph, counted: &Counted) {
        let mut out = Writer { graph, block: self.shape.preheader };
        let mut arguments: Vec<Value> =
            self.arguments.iter().map(|&it| if it == Value::NONE { it } else { self.at_start(&mut out, it) }).collect();
        let lanes = i64::from(VECTOR_SIZE / self.integers.size());
        let [first, last] = counted.extremes(&mut out);
        let all_but_one = out.binary(Binary::Sub, last, first);
        let all_but_one = out.convert(all_but_one, Kind::Int);
        let mut count = out.binary_with(Binary::And, all_but_one, -lanes);

        for (position, &(a, storage, stores)) in self.accesses.iter().enumerate() {
            let may_conflict = |other: &&(usize, Storage, bool)| {
                other.1 == storage && (stores || other.2) && self.arguments[other.0 + 1] != self.arguments[a + 1]
            };
            for &(b, ..) in self.accesses[..position].iter().filter(may_conflict) {
                let [zero, span] = [0, 2 * lanes as i32 - 1].map(|it| out.graph.int(it));
                let distance = out.binary(Binary::Sub, arguments[a + 1], arguments[b + 1]);
                let shifted = out.binary_with(Binary::Add, distance, lanes - 1);
                let mut select =
                    |test, operands| out.add(Op::Select(test), &<[Value; 4]>::from(operands), Type::INT, None);
                let if_near = select(Test::Equal, (distance, zero, count, zero));
                let if_same = select(Test::Below, (shifted, span, if_near, count));
                count = select(Test::Equal, (arguments[a], arguments[b], if_same, count));
            }
        }

        arguments[0] = count;
        let ty = self.gathered.map_or(Type::VOID, |(phi, _)| Type::of(out.graph.kind(phi)));
        out.graph.vector_loops.push(self.body);
        let result = out.add(Op::VectorLoop(out.graph.vector_loops.len() as u32 - 1), &arguments, ty, None);
        if let Some((phi, _)) = self.gathered {
            out.graph[phi].args[0] = result;
        }
        out.graph[counted.counter].args[0] = out.binary(Binary::Add, counted.first(out.graph), count);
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
