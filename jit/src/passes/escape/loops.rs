//! Virtual objects in loops: what is assumed at the header, and checked at each back edge.
//!
//! An object from before the loop stays virtual, with phis for the fields that the loop stores to. A phi
//! of objects is one virtual object, with phis for all its fields. Whatever such a phi holds is real.

use super::Analysis;
use super::objects::{Fields, Mix, Object, Path, Shape};
use crate::ir::{Access, Block, Loop, Op, Place, Type, Value};

#[derive(Default)]
pub struct Assumptions {
    /// The objects from before the loop, as they are at the header, each with the fields that are phis.
    carried: Vec<(Value, Fields, Vec<Access>)>,
    /// The phis that became names, as they are at the header, each with its original inputs.
    merged: Vec<(Value, Fields, Vec<Value>)>,
    /// The other original phis.
    plain: Vec<Value>,
}

impl Analysis<'_> {
    fn add_loop_phi(&mut self, header: Block, first: Value, ty: Type) -> Value {
        let inputs = vec![first; self.graph.blocks[header].preds.len()];
        self.graph.add_phi(header, &inputs, ty)
    }

    /// The fields of an object that the loop may store to.
    fn varying_slots(&self, name: Value, stores: &[Access]) -> Vec<Access> {
        let may_alias = |slot: &Access, store: &Access| match slot.place {
            Place::Element => (store.place, store.storage) == (Place::Element, slot.storage),
            _ => slot.is_same_place(*store),
        };
        let is_constant = stores.is_empty() || self.shapes[&name].is_box();
        let slots = if is_constant { Vec::new() } else { self.slots_of(self.shapes[&name]) };
        slots.into_iter().filter(|slot| stores.iter().any(|store| may_alias(slot, store))).collect()
    }

    /// The names that stay through the loop. `None` if an object had to be made real, and this must be asked again.
    fn carried_names(&mut self, header: Block, entry: Block, stores: &[Access]) -> Option<Vec<Value>> {
        let (mut pending, mut names) = (self.live_names(header), Vec::new());
        while let Some(name) = pending.pop() {
            if names.contains(&name) {
                continue;
            }
            names.push(name);
            let Some(fields) = self.paths[entry].fields(name) else { continue };
            let varying = if fields.mix.is_some() { Vec::new() } else { self.varying_slots(name, stores) };
            let in_phi =
                varying.iter().filter_map(|&slot| fields.get(slot)).find(|&it| self.paths[entry].fields(it).is_some());
            if let Some(doomed) = self.is_refused(header, name).then_some(name).or(in_phi) {
                self.make_real(entry, doomed);
                return None;
            }
            pending.extend(fields.values.iter().map(|it| it.1).filter(|&it| self.is_name(it)));
        }
        Some(names)
    }

    /// The shape of each phi that can be virtual. `None` as for [`Analysis::carried_names`].
    fn virtual_phis(&mut self, header: Block, entry: Block, carried: &[Value]) -> Option<Vec<(Value, Shape)>> {
        let (mut chosen, mut taken) = (Vec::new(), carried.to_vec());
        for phi in self.graph.blocks[header].phis.clone() {
            let (first, origin) = (self.graph.resolve(self.graph[phi].args[0]), (header, phi));
            let hint = self
                .lessons
                .mixed
                .get(&phi)
                .copied()
                .filter(|_| !self.lessons.forbids_mixing && !self.is_refused(header, phi));
            let Some(fields) = self.paths[entry].fields(first) else {
                let fits = |shape: &Shape| self.is_of_class(entry, first, shape.class, Some(self.graph[phi].ty));
                chosen.extend(hint.filter(fits).map(|shape| (phi, Shape { origin, ..shape })));
                continue;
            };
            let held = fields.values.iter().map(|it| it.1).find(|&it| self.paths[entry].fields(it).is_some());
            let is_alone = !taken.contains(&first) && fields.locks == 0 && !self.is_refused(header, phi);
            if let Some(doomed) = if is_alone { held } else { Some(first) } {
                self.make_real(entry, doomed);
                return None;
            }
            taken.push(first);
            chosen.push((phi, Shape { origin, ..self.shapes[&first] }));
        }
        Some(chosen)
    }

    pub(super) fn enter_loop(&mut self, body: &Loop) -> Path {
        let (header, entry) = (body.header, self.graph.blocks[body.header].preds[0]);
        let insts = self.cfg.blocks_of(body).iter().flat_map(|&block| &self.graph.blocks[block].insts);
        // An object that is only stored to under its own name is no other object.
        let stores: Vec<Access> = insts
            .filter_map(|&inst| {
                match (
                    self.graph[inst].op,
                    self.graph[inst].args.first().map(|&it| &self.graph[self.graph.resolve(it)]),
                ) {
                    (Op::Store(_), Some(base))
                        if matches!(
                            base.op,
                            Op::New(_) | Op::NewArray(_) | Op::Parameter(_) | Op::OsrSlot(_) | Op::Const(_)
                        ) =>
                    {
                        None
                    }
                    (Op::Store(access), _) => Some(access),
                    _ => None,
                }
            })
            .collect();
        let (carried, phis) = loop {
            let Some(carried) = self.carried_names(header, entry, &stores) else { continue };
            let Some(phis) = self.virtual_phis(header, entry, &carried) else { continue };
            break (carried, phis);
        };

        let (mut path, mut assumptions) = (Path::default(), Assumptions::default());
        self.graph.blocks[header].phis.retain(|phi| !phis.iter().any(|it| it.0 == *phi));
        assumptions.plain = self.graph.blocks[header].phis.clone();
        for &phi in &assumptions.plain {
            self.graph[phi].args[0] = self.paths[entry].current(self.graph.resolve(self.graph[phi].args[0]));
        }
        for name in carried {
            let mut object = self.paths[entry].get(name).expect("a live name has an object").clone();
            if let Object::Virtual(fields) = &mut object {
                let varying = if fields.mix.is_some() { Vec::new() } else { self.varying_slots(name, &stores) };
                varying.iter().for_each(|&slot| fields.set(slot, self.field_phi(header, entry, name, slot)));
                assumptions.carried.push((name, fields.clone(), varying));
            }
            path.set(name, object);
        }
        for (phi, shape) in phis {
            let inputs = self.graph[phi].args.to_vec();
            let first = self.graph.resolve(inputs[0]);
            let values = self
                .slots_of(shape)
                .into_iter()
                .map(|slot| (slot, self.field_phi(header, entry, first, slot)))
                .collect();
            let is_mixed = self.lessons.mixed.contains_key(&phi)
                || self.paths[entry].fields(first).is_none_or(|it| it.mix.is_some());
            let mix = is_mixed.then(|| {
                let [is_virtual, existing, is_present] = self.mix_at_end(entry, first);
                Mix {
                    is_virtual: self.add_loop_phi(header, is_virtual, Type::BOOLEAN),
                    existing: self.add_loop_phi(header, existing, Type { low: 0, ..Type::exactly(shape.class) }),
                    is_present: self.add_loop_phi(header, is_present, Type::BOOLEAN),
                    origin: shape.origin,
                }
            });
            let fields = Fields { values, locks: 0, mix };
            self.give_name(phi, shape);
            self.graph.note_flow(first, phi);
            assumptions.merged.push((phi, fields.clone(), inputs));
            path.set(phi, Object::Virtual(fields));
        }
        self.loops.insert(header, assumptions);
        path
    }

    fn field_phi(&mut self, header: Block, entry: Block, object: Value, slot: Access) -> Value {
        let first = self.field_at_end(entry, object, slot);
        self.add_loop_phi(header, self.paths[entry].current(first), Type::stored(slot.storage))
    }

    /// Gives the header's phis their inputs from `latch`, and checks what was assumed.
    pub(super) fn close_loop(&mut self, latch: Block, header: Block) {
        let assumptions = self.loops.remove(&header).expect("the header was visited");
        let index = self.graph.blocks[header].preds.iter().position(|&pred| pred == latch).expect("it is a back edge");
        let entry = self.graph.blocks[header].preds[0];
        for &phi in &assumptions.plain {
            let next = self.graph.resolve(self.graph[phi].args[index]);
            if self.paths[latch].fields(next).is_some() {
                let shape = self.shapes[&next];
                let fits = self.is_of_class(entry, self.graph[phi].args[0], shape.class, Some(self.graph[phi].ty));
                let _ = fits && !self.is_refused(header, phi) && self.learn_to_mix(phi, shape);
            }
            self.graph[phi].args[index] = self.make_real(latch, next);
        }
        for (name, fields, varying) in &assumptions.carried {
            let phis = varying.iter().filter_map(|&slot| Some((slot, fields.get(slot)?)));
            if self.paths[latch].fields(*name).is_some() {
                phis.for_each(|(slot, phi)| self.close_field(latch, index, *name, slot, phi));
            }
        }
        let mut taken: Vec<Value> = assumptions.carried.iter().map(|it| it.0).collect();
        let mut still_virtual = Vec::new();
        for (phi, fields, inputs) in &assumptions.merged {
            let (next, shape) = (self.graph.resolve(inputs[index]), self.shapes[phi]);
            let (fits, needs_mix) = match self.paths[latch].fields(next) {
                Some(it) => {
                    (it.locks == 0 && self.shapes[&next].is_like(shape) && !taken.contains(&next), it.mix.is_some())
                }
                None => (self.is_of_class(latch, next, shape.class, Some(self.graph[*phi].ty)), true),
            };
            if !fits || (needs_mix && fields.mix.is_none()) {
                if !(fits && self.learn_to_mix(*phi, shape)) {
                    self.refuse(shape.origin);
                }
                continue;
            }
            if self.paths[latch].fields(next).is_some() {
                taken.push(next);
                self.graph.note_flow(next, *phi);
                still_virtual.push((next, shape.origin));
                *self.gains.entry(shape.origin).or_default() += self.graph.blocks[latch].frequency;
            } else {
                *self.gains.entry(shape.origin).or_default() -= f32::MIN_POSITIVE;
            }
            if let Some(mix) = fields.mix {
                for (phi, next) in
                    [mix.is_virtual, mix.existing, mix.is_present].into_iter().zip(self.mix_at_end(latch, next))
                {
                    self.graph[phi].args[index] = next;
                }
            }
            fields.values.iter().for_each(|&(slot, phi)| self.close_field(latch, index, next, slot, phi));
        }

        // Making one object real may have made others so.
        for (next, origin) in still_virtual {
            if self.paths[latch].fields(next).is_none() {
                self.refuse(origin);
            }
        }
        for (name, before, varying) in &assumptions.carried {
            let is_fixed = |it: &&(Access, Value)| !varying.iter().any(|slot| slot.offset == it.0.offset);
            let is_as_assumed = self.paths[latch].fields(*name).is_some_and(|after| {
                after.locks == before.locks
                    && after.mix == before.mix
                    && after
                        .values
                        .iter()
                        .filter(is_fixed)
                        .all(|it| before.get(it.0).map_or(self.graph.is_zero(it.1), |old| old == it.1))
            });
            if !is_as_assumed {
                self.refuse(self.choice(header, *name));
            }
        }
        self.loops.insert(header, assumptions);
    }

    fn close_field(&mut self, latch: Block, index: usize, object: Value, slot: Access, phi: Value) {
        // If the object has just been made real, this attempt fails anyway.
        let is_readable = self.paths[latch].fields(object).is_some() || slot.place != Place::Element;
        if is_readable {
            let next = self.field_at_end(latch, object, slot);
            self.graph[phi].args[index] = self.make_real(latch, next);
        }
    }

    /// Starts again with this phi mixed, unless that was tried or cannot be.
    fn learn_to_mix(&mut self, phi: Value, shape: Shape) -> bool {
        let is_new = self.may_mix(shape) && self.lessons.mixed.insert(phi, shape).is_none();
        self.has_failed |= is_new;
        is_new
    }
}
