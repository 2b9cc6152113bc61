//! Memory pools and their managers.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use rjit_abi::layout::space;
use rjit_heap::{Totals, Usage};
use rjit_jni::Ref;
use rjit_vm::known::KnownClass;
use rjit_vm::{Global, Handle, JResult, Thread, Value, errors, known_classes, known_methods, vm};

use super::history::{self, current_usages};

known_classes! {
    POOL_BEAN = "java/lang/management/MemoryPoolMXBean";
    MANAGER_BEAN = "java/lang/management/MemoryManagerMXBean";
}
known_methods! {
    NEW_USAGE = "java/lang/management/MemoryUsage" "<init>" "(JJJJ)V";
    NEW_POOL = "sun/management/MemoryPoolImpl" "<init>" "(Ljava/lang/String;ZJJ)V";
    NEW_MANAGER = "sun/management/MemoryManagerImpl" "<init>" "(Ljava/lang/String;)V";
    NEW_COLLECTOR = "sun/management/GarbageCollectorImpl" "<init>" "(Ljava/lang/String;)V";
    NEW_EXTENDED_COLLECTOR = "com/sun/management/internal/GarbageCollectorExtImpl" "<init>" "(Ljava/lang/String;)V";
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    Code,
    Metaspace,
    Eden,
    Survivor,
    Old,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manager {
    Code,
    Metaspace,
    Young,
    Full,
}

/// Indexed by [`Pool`].
pub type Usages = [Usage; Pool::ALL.len()];

/// The index of the bean that `object` is, among those that have been made.
fn index_of(thread: &mut Thread, beans: &[OnceLock<Global>], object: Ref) -> JResult<usize> {
    let object = object.non_null(thread)?.get(thread);
    let index = beans.iter().position(|bean| bean.get().is_some_and(|bean| bean.get(thread) == object));
    index.ok_or_else(|| thread.throw(&errors::ILLEGAL_ARGUMENT, "the object is not one of the VM's memory beans"))
}

fn bean(
    thread: &mut Thread,
    cell: &OnceLock<Global>,
    make: impl FnOnce(&mut Thread) -> JResult<Handle>,
) -> JResult<Handle> {
    let made = cell.get().map_or_else(|| make(thread), |bean| Ok(bean.handle()))?;
    Ok(cell.get_or_init(|| Global::new(made.get(thread))).handle())
}

static POOL_BEANS: [OnceLock<Global>; Pool::ALL.len()] = [const { OnceLock::new() }; _];
static MANAGER_BEANS: [OnceLock<Global>; Manager::ALL.len()] = [const { OnceLock::new() }; _];

impl Pool {
    pub const ALL: [Self; 5] = [Self::Code, Self::Metaspace, Self::Eden, Self::Survivor, Self::Old];

    pub fn of(thread: &mut Thread, object: Ref) -> JResult<Self> {
        index_of(thread, &POOL_BEANS, object).map(|index| Self::ALL[index])
    }

    /// Monitoring libraries tell pools apart by how these names end.
    fn name(self) -> &'static str {
        ["CodeCache", "Metaspace", "rjit Eden Space", "rjit Survivor Space", "rjit Old Gen"][self as usize]
    }

    pub fn is_heap(self) -> bool {
        !matches!(self, Self::Code | Self::Metaspace)
    }

    /// The young pools have no limit of their own: they borrow the heap's regions.
    fn max(self) -> Option<usize> {
        match self {
            Self::Code => Some(space::CODE.len()),
            Self::Metaspace => vm().options.max_metaspace,
            Self::Eden | Self::Survivor => None,
            Self::Old => Some(vm().heap.max()),
        }
    }

    fn bean(self, thread: &mut Thread) -> JResult<Handle> {
        bean(thread, &POOL_BEANS[self as usize], |thread| {
            let threshold = |is_supported| Value::Long(if is_supported { 0 } else { -1 });
            let (name, is_young) = (thread.new_string(self.name())?, matches!(self, Self::Eden | Self::Survivor));
            NEW_POOL.construct(
                thread,
                &[name.into(), self.is_heap().into(), threshold(!is_young), threshold(self.is_heap())],
            )
        })
    }

    /// A `MemoryUsage` of this pool's entry in `usages`.
    pub fn report(self, thread: &mut Thread, usages: &Usages) -> JResult<Handle> {
        new_usage(thread, 0, usages[self as usize], self.max())
    }
}

impl Manager {
    pub const ALL: [Self; 4] = [Self::Code, Self::Metaspace, Self::Young, Self::Full];

    pub fn of(thread: &mut Thread, object: Ref) -> JResult<Self> {
        index_of(thread, &MANAGER_BEANS, object).map(|index| Self::ALL[index])
    }

    pub fn name(self) -> &'static str {
        ["CodeCacheManager", "Metaspace Manager", "rjit Young Generation", "rjit Old Generation"][self as usize]
    }

    pub fn manages(self, pool: Pool) -> bool {
        match self {
            Self::Code => pool == Pool::Code,
            Self::Metaspace => pool == Pool::Metaspace,
            Self::Young | Self::Full => pool.is_heap(),
        }
    }

    pub fn totals(self) -> Totals {
        let statistics = vm().heap.statistics();
        if self == Self::Full { statistics.full_collections } else { statistics.young_collections }
    }

    pub fn bean(self, thread: &mut Thread) -> JResult<Handle> {
        bean(thread, &MANAGER_BEANS[self as usize], |thread| {
            // The module `jdk.management` may be absent.
            let extended = vm().boot_loader().load(thread, b"com/sun/management/internal/GarbageCollectorExtImpl")?;
            let constructor = match self {
                Self::Code | Self::Metaspace => &NEW_MANAGER,
                _ if extended.is_some_and(|class| class.module().name().is_some()) => &NEW_EXTENDED_COLLECTOR,
                _ => &NEW_COLLECTOR,
            };
            let name = thread.new_string(self.name())?;
            constructor.construct(thread, &[name.into()])
        })
    }
}

fn new_usage(thread: &mut Thread, initial: usize, usage: Usage, max: Option<usize>) -> JResult<Handle> {
    // The constructor insists on this order, which figures read at different moments could break.
    let committed = usage.committed.max(usage.used);
    let max = max.map_or(-1, |max| max.max(committed) as i64);
    NEW_USAGE.construct(thread, &[initial as i64, usage.used as i64, committed as i64, max].map(Value::Long))
}

/// A `jmmGCStat`. The caller has set the arrays, and the rest is for the answer.
#[repr(C)]
pub struct LastPause {
    number_start_and_end: MaybeUninit<[i64; 3]>,
    before: Ref,
    after: Ref,
    extras_room: i32,
    extras: *mut u64,
    extras_count: MaybeUninit<i32>,
}

/// A `jmmExtAttributeInfo`.
#[repr(C)]
pub struct Extra {
    name: &'static u8,
    letter: u8,
    description: &'static u8,
}

/// The library refuses a collector that has no figure of its own, so each has this one.
pub const EXTRAS: [Extra; 1] = [Extra {
    name: &c"PromotedBytes".to_bytes()[0],
    letter: b'J',
    description: &c"Bytes moved to the old generation".to_bytes()[0],
}];

fn beans<T>(
    thread: &mut Thread,
    class: &KnownClass,
    items: Vec<T>,
    bean: fn(T, &mut Thread) -> JResult<Handle>,
) -> JResult<Handle> {
    let class = class.load(thread)?;
    thread.new_array_from(class, items, |thread, item| bean(item, thread).map(Some))
}

rjit_jni::entries! {
    pub fn pools(thread, manager: Ref) -> Handle {
        let manager = manager.handle(thread).map(|_| Manager::of(thread, manager)).transpose()?;
        let pools = Pool::ALL.into_iter().filter(|&pool| manager.is_none_or(|manager| manager.manages(pool)));
        beans(thread, &POOL_BEAN, pools.collect(), Pool::bean)
    }

    pub fn managers(thread, pool: Ref) -> Handle {
        let pool = pool.handle(thread).map(|_| Pool::of(thread, pool)).transpose()?;
        let managers = Manager::ALL.into_iter().filter(|manager| pool.is_none_or(|pool| manager.manages(pool)));
        beans(thread, &MANAGER_BEAN, managers.collect(), Manager::bean)
    }

    pub fn pool_usage(thread, pool: Ref) -> Handle {
        Pool::of(thread, pool)?.report(thread, &current_usages())
    }

    pub fn peak_usage(thread, pool: Ref) -> Handle {
        let peaks = history::peak_usages();
        Pool::of(thread, pool)?.report(thread, &peaks)
    }

    pub fn collection_usage(thread, pool: Ref) -> Option<Handle> {
        let (pool, usages) = (Pool::of(thread, pool)?, history::usages_after_collection());
        pool.is_heap().then(|| pool.report(thread, &usages)).transpose()
    }

    pub fn total_usage(thread, is_heap: u8) -> Handle {
        let heap = vm().heap;
        if is_heap != 0 {
            let usage = Usage { used: heap.used(), committed: heap.committed() };
            return new_usage(thread, heap.config().initial_size, usage, Some(heap.max()));
        }
        let [code, metaspace, ..] = current_usages();
        let used = code.used + metaspace.used;
        new_usage(thread, 0, Usage { used, committed: used }, Pool::Metaspace.max().map(|max| max + space::CODE.len()))
    }

    pub fn describe_extras(_, _collector: Ref, out: &mut MaybeUninit<[Extra; EXTRAS.len()]>) -> usize {
        Ok(out.write(EXTRAS).len())
    }

    pub fn last_pause(thread, collector: Ref, out: &mut LastPause) {
        let collector = Manager::of(thread, collector)?;
        let pause = history::latest_pause(collector);
        out.number_start_and_end.write(pause.map_or([0; 3], |pause| [pause.number, pause.start, pause.end]));
        out.extras_count.write(EXTRAS.len() as i32);
        let Some(pause) = pause else { return Ok(()) };
        if out.extras_room > 0 {
            // SAFETY: the caller has room there.
            unsafe { out.extras.write(pause.collection.promoted as u64) };
        }
        for (array, usages) in [(out.before, &pause.before), (out.after, &pause.after)] {
            for pool in Pool::ALL {
                let (array, usage) = (array.non_null(thread)?, pool.report(thread, usages)?);
                array.get(thread).references().set(pool as usize, Some(usage.get(thread)));
            }
        }
        Ok(())
    }
}
