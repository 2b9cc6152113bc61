//! Binding code to this process and making it current, whether it is fresh or comes from the cache.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use rjit_abi::call::Stub;
use rjit_jit::{Compiled, Symbol, Tier};
use rjit_vm::code::{CodeHeap, CompiledCode, PackedFrames};
use rjit_vm::{Class, Thread, arch, vm};

use crate::assumptions::Assumption;
use crate::fact::Bindings;
use crate::ledger::{Current, Target};
use crate::{Tiering, leaves};

/// Code that is ready to be installed.
pub struct Unit {
    pub tier: Tier,
    /// Among the versions of one target, a higher rank knows more of the program.
    pub rank: u32,
    /// Its ids are positions in `bindings`, and its frame table has moved to `frames`.
    pub compiled: Compiled,
    pub frames: PackedFrames,
    pub bindings: Bindings,
    pub assumptions: Vec<Assumption>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    AssumptionBroke,
    /// Another thread has installed something at least as good.
    Outdone,
    CodeHeapIsFull,
}

const STUBS: [Stub; 3] = [Stub::PreservingHelper, Stub::Helper, Stub::Deoptimize];

/// The stubs are part of the executable, which a 32-bit call does not reach, so each has a jump in the code heap.
fn stub_jumps(heap: &CodeHeap) -> Option<[usize; STUBS.len()]> {
    const SPACING: usize = 16;
    static JUMPS: OnceLock<Option<[usize; STUBS.len()]>> = OnceLock::new();
    *JUMPS.get_or_init(|| {
        let mut bytes = [0; SPACING * STUBS.len()];
        for (stub, place) in STUBS.into_iter().zip(bytes.chunks_mut(SPACING)) {
            let Some(jump) = arch::far_jump(arch::stub_address(stub)) else {
                return Some(STUBS.map(arch::stub_address));
            };
            place[..jump.len()].copy_from_slice(&jump);
        }
        let block = heap.allocate(bytes.len())?;
        heap.write(&block, &bytes).ok()?;
        Some(std::array::from_fn(|index| block.start + index * SPACING))
    })
}

impl Tiering {
    /// Passes no safepoint.
    pub(crate) fn install(&self, thread: &Thread, target: Target, unit: Unit) -> Result<(), Refusal> {
        let Unit { tier, rank, mut compiled, frames, bindings, assumptions } = unit;
        let heap = CodeHeap::get().map_err(|_| Refusal::CodeHeapIsFull)?;
        let stubs = stub_jumps(heap).ok_or(Refusal::CodeHeapIsFull)?;
        let mut ledger = self.ledger.lock();
        if ledger.current(target).is_some_and(|current| (current.tier as u8, current.rank) >= (tier as u8, rank)) {
            return Err(Refusal::Outdone);
        }
        if !assumptions.iter().all(|assumption| ledger.assumptions.holds(thread, assumption)) {
            return Err(Refusal::AssumptionBroke);
        }
        let mut bytes = std::mem::take(&mut compiled.code);
        let block =
            Some(heap).filter(|heap| vm().options.max_code_size.is_none_or(|limit| heap.used() + bytes.len() <= limit));
        let block = block.and_then(|heap| heap.allocate(bytes.len())).ok_or(Refusal::CodeHeapIsFull)?;

        let lists_all_methods = rjit_vm::agent::tracks_methods();
        let consulted = bindings.methods.iter().copied().filter(|_| lists_all_methods);
        let methods: Box<[_]> =
            compiled.methods.iter().map(|id| bindings.methods[id.0 as usize]).chain(consulted).collect();
        let mut classes: Vec<&Class> = compiled.classes.iter().map(|id| bindings.classes[id.0 as usize]).collect();
        // The code must go with any class that one of its facts names.
        let unloadable: Vec<_> = bindings.classes.iter().copied().filter(|class| class.is_unloadable()).collect();
        let root = |id: &rjit_jit::ObjectId| {
            CompiledCode::root_for(bindings.objects[id.0 as usize].get(thread), !unloadable.is_empty())
        };
        let objects: Box<[_]> = compiled.objects.iter().map(root).collect();
        compiled.link(&mut bytes, block.start, |symbol| match symbol {
            Symbol::Class(index) => classes[usize::from(index)].address() as usize,
            Symbol::Method(index) => methods[usize::from(index)].original().address() as usize,
            Symbol::Profile(index) => methods[usize::from(index)].ensure_profile().address() as usize,
            Symbol::Root(index) => objects[usize::from(index)].address() as usize,
            Symbol::Stub(stub) => stubs[STUBS.iter().position(|&known| known == stub).expect("every stub is listed")],
            Symbol::Leaf(leaf) => leaves::address_of(leaf),
            Symbol::Kernel(index) => {
                rjit_kernels::routine(methods[usize::from(index)]).expect("the method has a kernel") as usize
            }
        });
        if heap.write(&block, &bytes).is_err() {
            objects.iter().for_each(|root| root.free());
            heap.free(block);
            return Err(Refusal::CodeHeapIsFull);
        }
        classes.extend(unloadable);

        let id = ledger.next_code_id();
        assumptions.iter().for_each(|assumption| ledger.assumptions.register(thread, assumption, id));
        let Target { method, loop_entry } = target;
        let (classes, state) = (classes.into(), Default::default());
        let code =
            CompiledCode { method, loop_entry, id, block, frames, methods, lists_all_methods, classes, objects, state }
                .install(thread);
        if loop_entry.is_none() && tier == Tier::Optimizing {
            method.tier_word().store(bytes.len() as u32, Relaxed);
        }
        ledger.replace(target, Current { code, tier, rank, traps: 0 });
        drop(ledger);
        self.reporter.map_code(code, tier, bytes.len());
        Ok(())
    }
}
