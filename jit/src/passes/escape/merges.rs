//! What the objects are where paths meet.
//!
//! An object that is virtual on every path stays so, with phis for the fields that differ. Different
//! objects that only meet in one phi become one virtual object. Everything else is made real before the merge.

use hashbrown::{HashMap, HashSet};

use super::Analysis;
use super::objects::{Fields, Mix, Object, Path, Shape, element};
use crate::ir::{Access, Args, Block, Cfg, Graph, Op, Order, Place, Test, Type, Value};
use crate::vm::{ClassId, Constant, Vm};

/// One attempt at a merge. It is made again whenever an object had to be made real, as others may hold that one.
struct Merge<'m> {
    block: Block,
    preds: &'m [Block],
    path: Path,
    /// What each set of inputs became.
    results: HashMap<Args, Value>,
    /// Which result each virtual object of each predecessor went into.
    owners: HashMap<(Block, Value), Value>,
    /// The original phis that are kept, with their new inputs.
    kept: Vec<(Value, Args)>,
    new_phis: Vec<Value>,
    names: Vec<(Value, Shape)>,
    gains: Vec<(super::Choice, f32)>,
}

/// The predecessors have changed.
struct Again;

impl Analysis<'_> {
    /// The names that the original graph still uses at the entry of a block.
    pub(super) fn live_names(&self, block: Block) -> Vec<Value> {
        let live = self.tracked.iter().filter(|&&value| self.liveness.is_needed(self.cfg.position(block), value));
        live.map(|&value| self.graph.resolve(value)).collect()
    }

    pub(super) fn merge(&mut self, block: Block, preds: &[Block]) -> Path {
        let (live, phis) = (self.live_names(block), self.graph.blocks[block].phis.clone());
        phis.iter().for_each(|&phi| self.graph.resolve_args(phi));
        if live.is_empty() && !phis.iter().any(|&phi| self.graph[phi].args.iter().any(|&input| self.is_name(input))) {
            return Path::default();
        }
        loop {
            let (path, results, owners) = (Path::default(), HashMap::new(), HashMap::new());
            let mut merge = Merge {
                block,
                preds,
                path,
                results,
                owners,
                kept: vec![],
                new_phis: vec![],
                names: vec![],
                gains: vec![],
            };
            let lives = live.iter().try_for_each(|&name| {
                self.merge_values(&mut merge, &Args::from_iter(std::iter::repeat_n(name, preds.len())), None).map(drop)
            });
            let results = lives.and_then(|()| {
                let merged =
                    phis.iter().map(|&phi| self.merge_values(&mut merge, &self.graph[phi].args.clone(), Some(phi)));
                merged.collect::<Result<Vec<Value>, Again>>()
            });
            let Ok(results) = results else { continue };
            self.graph.blocks[block].phis = merge.kept.iter().map(|it| it.0).chain(merge.new_phis).collect();
            merge.kept.into_iter().for_each(|(phi, inputs)| self.graph[phi].args = inputs);
            merge.names.into_iter().for_each(|(name, shape)| self.give_name(name, shape));
            merge.owners.into_iter().for_each(|((_, input), name)| self.graph.note_flow(input, name));
            merge.gains.into_iter().for_each(|(choice, gain)| *self.gains.entry(choice).or_default() += gain);
            for (&phi, result) in phis.iter().zip(results).filter(|(phi, result)| *phi != result) {
                self.replace(phi, result);
            }
            return merge.path;
        }
    }

    /// A phi of values that are no names. `original` is used for it if there is one.
    fn merge_plain(&mut self, merge: &mut Merge, inputs: Args, original: Option<Value>) -> Value {
        if inputs.iter().all(|&input| input == inputs[0]) {
            return inputs[0];
        } else if let Some(phi) = original {
            merge.kept.push((phi, inputs));
            return phi;
        }
        let ty = inputs
            .iter()
            .map(|&input| self.graph[input].ty)
            .reduce(|a, b| a.either(b, self.vm))
            .expect("there are paths");
        let phi = self.graph.create(merge.block, Op::Phi, &inputs, ty, None);
        merge.new_phis.push(phi);
        phi
    }

    fn merge_values(&mut self, merge: &mut Merge, inputs: &Args, original: Option<Value>) -> Result<Value, Again> {
        if !inputs.iter().any(|&input| self.is_name(input)) {
            return Ok(self.merge_plain(merge, inputs.clone(), original));
        } else if let Some(&known) = merge.results.get(inputs) {
            return Ok(known);
        }
        let sides: Vec<(Block, Value)> = merge.preds.iter().copied().zip(inputs.iter().copied()).collect();
        let is_same = inputs.iter().all(|&input| input == inputs[0]);
        let virtuals: Vec<_> =
            sides.iter().copied().filter(|&(pred, input)| self.paths[pred].fields(input).is_some()).collect();
        let Some(&(first_pred, first)) = virtuals.first() else {
            let reals = sides.iter().map(|&(pred, input)| self.paths[pred].current(input)).collect();
            let real = self.merge_plain(merge, reals, original.filter(|_| !is_same));
            if is_same {
                merge.path.set(inputs[0], Object::Real(real));
            }
            return Ok(*merge.results.entry(inputs.clone()).or_insert(if is_same { inputs[0] } else { real }));
        };

        let shape = self.shapes[&first];
        let name = if is_same {
            first
        } else {
            original
                .unwrap_or_else(|| self.graph.create(merge.block, Op::Virtual, &[], Type::exactly(shape.class), None))
        };
        let choice = self.choice(merge.block, name);
        let fields_of = |&(pred, input): &(Block, Value)| self.paths[pred].fields(input);
        let Fields { locks, mix: first_mix, .. } = *fields_of(&(first_pred, first)).expect("it is virtual there");
        let is_unchanged = is_same && sides.iter().all(|side| fields_of(side).is_some_and(|it| it.mix == first_mix));
        let is_mixed =
            !is_unchanged && sides.iter().any(|side| fields_of(side).is_none_or(|fields| fields.mix.is_some()));
        let known_type = original.map(|phi| self.graph[phi].ty).filter(|_| !is_same);
        let fits = |side: &(Block, Value)| match fields_of(side) {
            Some(fields) => fields.locks == locks && self.shapes[&side.1].is_like(shape),
            None => is_same || self.is_of_class(side.0, side.1, shape.class, known_type),
        };
        let may_stay = sides.iter().all(fits)
            && (is_unchanged || !self.lessons.refused.contains(&choice))
            && (!is_mixed || (locks == 0 && self.may_mix(shape)));
        let shared: Vec<_> =
            virtuals.iter().copied().filter(|side| merge.owners.insert(*side, name).is_some()).collect();
        if !may_stay || !shared.is_empty() {
            for (pred, input) in if may_stay { shared } else { virtuals } {
                self.make_real(pred, input);
            }
            return Err(Again);
        }

        merge.results.insert(inputs.clone(), name);
        let mut slots = if is_mixed { self.slots_of(shape) } else { Vec::new() };
        for fields in virtuals.iter().flat_map(fields_of) {
            slots.extend(
                fields
                    .values
                    .iter()
                    .map(|it| it.0)
                    .filter(|new| !slots.iter().any(|it| it.offset == new.offset))
                    .collect::<Vec<_>>(),
            );
        }
        let mut values = Vec::new();
        for access in slots {
            let inputs = sides.iter().map(|&(pred, input)| self.field_at_end(pred, input, access)).collect();
            values.push((access, self.merge_values(merge, &inputs, None)?));
        }
        let mut mix = first_mix;
        if is_mixed {
            let parts: Vec<[Value; 3]> = sides.iter().map(|&(pred, input)| self.mix_at_end(pred, input)).collect();
            let [is_virtual, existing, is_present] =
                [0, 1, 2].map(|part| self.merge_plain(merge, parts.iter().map(|it| it[part]).collect(), None));
            mix = Some(Mix { is_virtual, existing, is_present, origin: choice });
            merge.gains.push((choice, virtuals.iter().map(|side| self.graph.blocks[side.0].frequency).sum()));
        }
        merge.path.set(name, Object::Virtual(Fields { values, locks, mix }));
        merge.names.extend((!is_same).then_some((name, Shape { origin: choice, ..shape })));
        Ok(name)
    }

    /// Whether a real value is null or of exactly this class. `merged` is the type of the phi that it goes into.
    pub(super) fn is_of_class(&self, block: Block, value: Value, class: ClassId, merged: Option<Type>) -> bool {
        let ty = self.graph[self.paths[block].current(value)].ty;
        ty.is_null() || [Some(ty), merged].into_iter().flatten().any(|ty| ty.exact_class() == Some(class))
    }

    /// Only an object that never changes can be read once for all.
    pub(super) fn may_mix(&self, shape: Shape) -> bool {
        let is_immutable = || self.vm.instance_fields(shape.class).iter().all(|field| field.is_final);
        !self.lessons.forbids_mixing
            && !matches!(shape.op, Op::NewArray(_))
            && is_immutable()
            && !(self.is_unfinished)(shape.class)
    }

    /// Every field or element.
    pub(super) fn slots_of(&self, shape: Shape) -> Vec<Access> {
        if let Op::NewArray(storage) = shape.op {
            return (0..shape.length).map(|index| element(storage, index)).collect();
        }
        let fields = self.vm.instance_fields(shape.class).into_iter();
        fields
            .map(|it| Access {
                place: Place::Field(it.holder),
                offset: it.offset,
                storage: it.storage,
                order: Order::Plain,
            })
            .collect()
    }

    /// A field of a virtual object, of a real one that never changes, or of null.
    pub(super) fn field_at_end(&mut self, block: Block, object: Value, access: Access) -> Value {
        let (path, kind) = (&self.paths[block], access.storage.kind());
        let real = path.current(object);
        if path.fields(object).is_some() || self.graph.is_zero(real) {
            return path.fields(object).and_then(|fields| fields.get(access)).unwrap_or_else(|| self.graph.zero(kind));
        }
        let Place::Field(holder) = access.place else { unreachable!("no array is mixed") };
        let field = self
            .vm
            .instance_fields(holder)
            .into_iter()
            .find(|field| field.offset == access.offset)
            .expect("it has the field");
        if let Some(Constant::Object(object)) = self.graph.constant(real)
            && let Some(constant) = self.vm.field_constant(object, &field)
        {
            return self.graph.add_constant(self.vm, constant);
        }
        self.add(block, Op::LoadOrZero(access), &[real], Type::described(self.vm, holder, field.descriptor), None)
    }

    /// The values of a [`Mix`], for any object.
    pub(super) fn mix_at_end(&mut self, block: Block, object: Value) -> [Value; 3] {
        let (null, [no, yes]) = (self.null(), [0, 1].map(|it| self.graph.int(it)));
        match self.paths[block].fields(object) {
            Some(fields) => fields.mix.map_or([yes, null, yes], |mix| [mix.is_virtual, mix.existing, mix.is_present]),
            None => {
                let real = self.paths[block].current(object);
                [no, real, self.add(block, Op::Select(Test::Equal), &[real, null, no, yes], Type::BOOLEAN, None)]
            }
        }
    }
}

/// The classes whose fields the graph stores, or whose constructors it calls, on an object that may have other names.
pub fn unfinished_classes(graph: &Graph, cfg: &Cfg, vm: &dyn Vm) -> HashSet<ClassId> {
    let (mut classes, mut shared) = (HashSet::new(), HashSet::<Value>::new());
    let blocks = cfg.order.iter().map(|&block| &graph.blocks[block]);
    for &value in blocks.flat_map(|block| block.phis.iter().chain(&block.insts)) {
        let inst = &graph[value];
        // A loop's phi may have named the object of an earlier iteration.
        shared.remove(&value);
        let (written, passed) = match (inst.op, &inst.args[..]) {
            (Op::Store(Access { place: Place::Field(holder), .. }), [object, rest @ ..]) => {
                (Some((holder, *object)), rest)
            }
            (Op::Call, args @ [callee, object, ..]) => match graph[*callee].op {
                Op::Method(method) if vm.method(method).name == "<init>" => {
                    (Some((vm.method(method).holder, *object)), args)
                }
                _ => (None, args),
            },
            (Op::Load(_) | Op::Guard(..) | Op::Branch(_) | Op::ClassOf, _) => continue,
            (_, args) => (None, args),
        };
        let has_one_name =
            |object| matches!(graph[object].op, Op::New(_) | Op::Parameter(_)) && !shared.contains(&object);
        classes.extend(written.filter(|&(_, object)| !has_one_name(object)).map(|(holder, _)| holder));
        shared.extend(passed.iter().filter(|&&value| graph[value].ty.is_reference()));
    }
    classes
}
