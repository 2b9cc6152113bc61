//! Functions about the environment and the VM as a whole: capabilities, events, memory, properties and clocks.

use std::sync::atomic::Ordering::Relaxed;

use rjit_jni::{CText, Ref};
use rjit_vm::{intrinsics, vm};

use crate::abi::{Error, List, Out, Outcome, Text, text};
use crate::environment::{Environment, functions};
use crate::events::Kind;
use crate::{Phase, agents, capabilities, host, threads};

/// A `jvmtiCapabilities`.
type Bits = [u32; 4];

fn spread(bits: u64) -> Bits {
    [bits as u32, (bits >> 32) as u32, 0, 0]
}

fn gather(bits: Option<&Bits>) -> Outcome<u64> {
    bits.map(|bits| u64::from(bits[0]) | u64::from(bits[1]) << 32).ok_or(Error::NULL_POINTER)
}

/// A `jvmtiTimerInfo`.
#[repr(C)]
pub struct Timer {
    max_value: i64,
    may_skip: [bool; 2],
    kind: i32,
    reserved: [i64; 2],
}

pub fn string(given: CText) -> Outcome<String> {
    given.bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).ok_or(Error::NULL_POINTER)
}

pub fn find_property(key: &str) -> Option<String> {
    host().properties().into_iter().rfind(|property| property.0 == key).map(|property| property.1)
}

/// Tells the VM of a change in what is wanted of one thread, or with null of all.
fn refresh(environment: &'static Environment, thread: Ref) -> Outcome {
    environment.tags.lock().reports_frees = environment.state.lock().callback(Kind::Free, None).is_some();
    // Only debugging events are the threads' concern, and the live phase begins with a refresh.
    if !rjit_vm::agent::is_debugged() || Phase::now() != Phase::Live {
        return Ok(());
    }
    environment.enter(|call| {
        call.refresh(thread.handle(call.thread));
        Ok(())
    })
}

functions! {
    fn version(_env, out: Out<i32>) {
        out.set(crate::environment::version())
    }

    fn phase(_env, out: Out<i32>) {
        out.set([1, 2, 6, 4, 8][Phase::now() as usize])
    }

    fn dispose(env) {
        let had_events = !env.state.lock().callbacks.is_empty();
        env.dispose();
        if had_events { refresh(env, Ref::NULL) } else { Ok(()) }
    }

    fn storage(env, out: Out<usize>) {
        out.set(env.storage.load(Relaxed))
    }

    fn set_storage(env, data: usize) {
        env.storage.store(data, Relaxed);
        Ok(())
    }

    fn capabilities(env, out: Out<Bits>) {
        out.set(spread(env.capabilities.load(Relaxed)))
    }

    fn potential_capabilities(_env, out: Out<Bits>) {
        out.set(spread(capabilities::potential()))
    }

    fn add_capabilities(env, wanted: Option<&Bits>) {
        let wanted = gather(wanted)?;
        Error::NOT_AVAILABLE.unless(wanted & !capabilities::potential() == 0)?;
        capabilities::provide(wanted);
        env.capabilities.fetch_or(wanted, Relaxed);
        Ok(())
    }

    fn relinquish_capabilities(env, unwanted: Option<&Bits>) {
        env.capabilities.fetch_and(!gather(unwanted)?, Relaxed);
        Ok(())
    }

    fn set_callbacks(env, callbacks: List<usize>, size: i32) {
        let callbacks = match callbacks.of_length(size / size_of::<usize>() as i32) {
            Err(Error::NULL_POINTER) => &[],
            callbacks => callbacks?,
        };
        env.state.lock().callbacks = callbacks.to_vec();
        refresh(env, Ref::NULL)
    }

    fn set_event_mode(env, mode: i32, number: i32, thread: Ref) {
        let (kind, needs) = Kind::numbered(number).ok_or(Error::INVALID_EVENT_TYPE)?;
        Error::ILLEGAL_ARGUMENT.unless(matches!(mode, 0 | 1) && (thread.bits() == 0 || !kind.is_global()))?;
        env.admit(if mode == 1 { needs } else { 0 })?;
        kind.note_enabled();
        let switch = |events: &mut u64| *events = *events & !kind.bit() | if mode == 1 { kind.bit() } else { 0 };
        if thread.bits() == 0 {
            switch(&mut env.state.lock().events);
        } else {
            env.enter(|call| {
                let id = threads::id_of(call.live_thread(thread)?.get(call.thread));
                switch(&mut env.state.lock().threads.entry(id).or_default().events);
                Ok(())
            })?;
        }
        refresh(env, thread)
    }

    fn allocate(_env, size: i64, out: Out<Out<u8>>) {
        Error::NULL_POINTER.unless(!out.is_null())?;
        out.set(Out::allocate(usize::try_from(size).map_err(|_| Error::ILLEGAL_ARGUMENT)?)?)
    }

    fn deallocate(_env, memory: Out<u8>) {
        memory.free();
        Ok(())
    }

    /// There are no extension functions, and no extension events.
    fn extensions(_env, count: Out<i32>, out: Out<Out<u8>>) {
        out.set_all(count, [])
    }

    fn error_name(_env, error: Error, out: Out<Text>) {
        out.set(text(format!("JVMTI_ERROR_{}", error.name().ok_or(Error::ILLEGAL_ARGUMENT)?).as_bytes())?)
    }

    fn location_format(_env, out: Out<i32>) {
        const BYTECODE_INDICES: i32 = 1;
        out.set(BYTECODE_INDICES)
    }

    fn property_names(_env, count: Out<i32>, out: Out<Out<Text>>) {
        let keys: std::collections::BTreeSet<_> = host().properties().into_iter().map(|property| property.0).collect();
        out.set_all(count, keys.iter().map(|key| text(key.as_bytes())).collect::<Outcome<Vec<_>>>()?)
    }

    fn property(_env, key: CText, out: Out<Text>) {
        out.set(text(find_property(&string(key)?).ok_or(Error::NOT_AVAILABLE)?.as_bytes())?)
    }

    fn set_property(_env, key: CText, value: CText) {
        Error::WRONG_PHASE.unless(Phase::now() == Phase::OnLoad)?;
        let key = string(key)?;
        Error::NOT_AVAILABLE.unless(find_property(&key).is_some())?;
        // Null only asks whether the property can be set.
        string(value).into_iter().for_each(|value| agents::set_property(key.clone(), value));
        Ok(())
    }

    fn timer_info[const IS_CPU: bool](_env, out: Out<Timer>) {
        const TOTAL_CPU: i32 = 31;
        const ELAPSED: i32 = 32;
        out.set(Timer { max_value: -1, may_skip: [false; 2], kind: if IS_CPU { TOTAL_CPU } else { ELAPSED }, reserved: [0; 2] })
    }

    fn time(_env, out: Out<i64>) {
        out.set(intrinsics::nano_time())
    }

    fn processors(_env, out: Out<i32>) {
        out.set(host().processor_count())
    }

    /// As with `-verbose`, only collections and classes have a log.
    fn set_verbose(_env, flag: i32, is_on: u8) {
        match flag {
            0 | 4 => {}
            1 => vm().logs_gc.store(is_on != 0, Relaxed),
            2 => vm().logs_class_load.store(is_on != 0, Relaxed),
            _ => return Err(Error::ILLEGAL_ARGUMENT),
        }
        Ok(())
    }
}
