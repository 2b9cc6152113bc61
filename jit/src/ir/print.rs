//! The text form of a graph. Values and blocks are numbered in the order of their appearance.

use std::fmt::Write;

use cranelift_entity::SecondaryMap;

use super::{Access, Block, Cfg, Graph, Op, Order, Place, StateId, Test, Value};
use crate::vm::{ClassId, Constant, MethodId, Vm};

struct Printer<'a> {
    graph: &'a Graph,
    vm: &'a dyn Vm,
    numbers: SecondaryMap<Value, Option<u32>>,
}

pub fn print(graph: &Graph, cfg: &Cfg, vm: &dyn Vm, with_states: bool) -> String {
    let mut printer = Printer { graph, vm, numbers: SecondaryMap::new() };
    let contents = |block: Block| graph.blocks[block].phis.iter().chain(&graph.blocks[block].insts).copied();
    let results = cfg.order.iter().flat_map(|&block| contents(block)).filter(|&it| graph[it].ty.kind.is_some());
    results.zip(0..).for_each(|(value, number)| printer.numbers[value] = Some(number));
    let blocks = |list: &[Block]| list.iter().map(|&it| format!(" b{}", cfg.position(it))).collect::<String>();

    let mut text = String::new();
    for &block in &cfg.order {
        let data = &graph.blocks[block];
        let preds = if data.preds.len() > 1 { format!(" from{}", blocks(&data.preds)) } else { String::new() };
        let frequency = if with_states { format!(" x{:.3}", data.frequency) } else { String::new() };
        let _ = writeln!(text, "b{}{preds}:{frequency}", cfg.position(block));
        for value in contents(block) {
            let inst = &graph[value];
            if !with_states && matches!(inst.op, Op::Checkpoint | Op::StackCheck) {
                continue;
            }
            let result = inst.ty.kind.map_or(String::new(), |_| format!("{} = ", printer.value(value)));
            let args = inst.args.iter().filter(|&&arg| arg != Value::NONE).copied();
            let mut line = format!("  {result}{} {}", printer.op(inst.op), printer.list(args)).trim_end().to_owned();
            if inst.op.is_terminator() && !data.succs.is_empty() {
                line += &format!(" ->{}", blocks(&data.succs));
            }
            if let Some(state) = inst.state.filter(|_| with_states) {
                line += &printer.state(state);
            }
            let _ = writeln!(text, "{line}");
        }
    }
    text
}

impl Printer<'_> {
    fn class(&self, class: ClassId) -> &str {
        let name = self.vm.class(class).name;
        if name.starts_with('[') { name } else { name.rsplit('/').next().unwrap_or(name) }
    }

    fn method(&self, method: MethodId) -> String {
        let info = self.vm.method(method);
        format!("{}.{}", self.class(info.holder), info.name)
    }

    fn value(&self, value: Value) -> String {
        match self.graph[value].op {
            Op::Dead => "_".into(),
            Op::Const(Constant::Int(value)) => value.to_string(),
            Op::Const(Constant::Long(value)) => format!("{value}L"),
            Op::Const(Constant::Float(bits)) => format!("{:?}f", f32::from_bits(bits)),
            Op::Const(Constant::Double(bits)) => format!("{:?}", f64::from_bits(bits)),
            Op::Const(Constant::Null) => "null".into(),
            Op::Const(Constant::Object(object)) => format!("<{}>", self.class(self.vm.class_of(object))),
            Op::Class(class) => self.class(class).into(),
            Op::Method(method) => self.method(method),
            _ => self.numbers[value].map_or_else(|| format!("#{}", value.as_u32()), |number| format!("v{number}")),
        }
    }

    fn list(&self, values: impl Iterator<Item = Value>) -> String {
        values.map(|value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn access(&self, access: Access) -> String {
        let order = match access.order {
            Order::Ordered => "ordered ",
            Order::Volatile => "volatile ",
            Order::Final | Order::Plain => "",
        };
        let place = match access.place {
            Place::Field(class) | Place::Static(class) => {
                let fields = self.vm.instance_fields(class);
                let field = fields.iter().find(|it| it.offset == access.offset && access.place == Place::Field(class));
                format!("{}.{}", self.class(class), field.map_or(access.offset.to_string(), |it| it.name.into()))
            }
            Place::Element => format!("{:?}[]", access.storage).to_lowercase(),
            Place::Raw => format!("raw {:?}", access.storage).to_lowercase(),
        };
        format!("{order}{place}")
    }

    fn test(&self, test: Test) -> String {
        match test {
            Test::Instance(class, Some(true)) => format!("null_or_instance {}", self.class(class)),
            Test::Instance(class, _) => format!("instance {}", self.class(class)),
            Test::Exactly(class) => format!("exactly {}", self.class(class)),
            _ => snake_case(&test),
        }
    }

    fn op(&self, op: Op) -> String {
        match op {
            Op::Binary(op) => snake_case(&op),
            Op::Unary(op) => snake_case(&op),
            Op::Select(test) => format!("select {}", self.test(test)),
            Op::Branch(test) => format!("branch {}", self.test(test)),
            Op::Guard(test, expected, _) => format!("guard {}{}", if expected { "" } else { "not " }, self.test(test)),
            Op::Load(access) => format!("load {}", self.access(access)),
            Op::LoadOrZero(access) => format!("load_or_zero {}", self.access(access)),
            Op::Store(access) => format!("store {}", self.access(access)),
            Op::Atomic(op, access) => format!("{} {}", snake_case(&op), self.access(access)),
            Op::New(class) => format!("new {}", self.class(class)),
            Op::NewArray(_) => "new_array".into(),
            Op::Box { class, .. } => format!("box {}", self.class(class)),
            Op::InterfaceMethod { interface, index, .. } => format!("itable {}#{index}", self.class(interface)),
            Op::Count(_, cell) => format!("count #{cell}"),
            Op::ProfileType(_, cell) => format!("profile_type #{cell}"),
            Op::SpendBudget(_) => "spend_budget".into(),
            Op::Switch(table) => format!("switch {:?}", self.graph.switches[table as usize]),
            Op::Deoptimize(Some(bet)) => format!("deoptimize {}", snake_case(&bet.reason)),
            Op::Deoptimize(None) => "deoptimize".into(),
            _ => snake_case(&op),
        }
    }

    fn state(&self, state: StateId) -> String {
        let mut text = String::from("    ;");
        for scope in self.graph.scopes(state) {
            let slots = self.list(scope.slots.iter().copied());
            let _ = write!(text, " {}@{}[{slots}]", self.method(scope.at.method), scope.at.bci);
            for removed in &scope.removed {
                let parts = removed.fields.iter().map(|field| field.1).chain(removed.unless.into_iter().flatten());
                let _ =
                    write!(text, " {}={}{{{}}}", self.value(removed.name), self.class(removed.class), self.list(parts));
            }
        }
        text
    }
}

fn snake_case(name: &dyn std::fmt::Debug) -> String {
    let mut text = String::new();
    for letter in format!("{name:?}").chars() {
        if letter.is_uppercase() && text.ends_with(char::is_alphabetic) {
            text.push('_');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}
