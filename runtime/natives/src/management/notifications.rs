//! Telling listeners of collections and of pools that cross a threshold.
//!
//! A collection only queues events. A daemon thread, which the first listener starts, runs the Java code.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};
use rjit_classfile::JavaType;
use rjit_jni::Ref;
use rjit_vm::{Global, Handle, JResult, Thread, Value, known, known_classes, known_methods};

use super::history::{Pause, current_usages};
use super::memory::{Manager, Pool, Usages};
use crate::{launch, threads};

known_classes!(USAGE = "java/lang/management/MemoryUsage";);
known_methods! {
    TRIGGER = "sun/management/Sensor" "trigger" "(ILjava/lang/management/MemoryUsage;)V";
    CLEAR = "sun/management/Sensor" "clear" "()V";
    BUILDER = "com/sun/management/internal/GarbageCollectorExtImpl" "getGcInfoBuilder"
        "()Lcom/sun/management/internal/GcInfoBuilder;";
    NEW_INFO = "com/sun/management/GcInfo" "<init>"
        "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;[Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    NOTIFY = "com/sun/management/internal/GarbageCollectorExtImpl" "createGCNotification"
        "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
}

/// `jmmThresholdType` counts from here: high and low for usage, then high and low for usage after a collection.
const FIRST_THRESHOLD: usize = 901;
/// While listeners lag this far behind, further events are dropped.
const MAX_QUEUED: usize = 4096;

struct Gauge {
    /// Never freed, so that the notifying thread can use it without the lock.
    sensor: Option<&'static Global>,
    /// 0 turns the gauge off.
    threshold: usize,
    is_on: bool,
}

enum Event {
    Collected(Pause),
    Crossed(&'static Global, Pool, Usages),
    FellBack(&'static Global),
}

struct Listeners {
    /// By pool: one for its usage, and one for its usage after a collection.
    gauges: [[Gauge; 2]; Pool::ALL.len()],
    collectors: Vec<Manager>,
    events: VecDeque<Event>,
    has_thread: bool,
}

static LISTENERS: Mutex<Listeners> = Mutex::new(Listeners {
    gauges: [const { [const { Gauge { sensor: None, threshold: 0, is_on: false } }; 2] }; _],
    collectors: Vec::new(),
    events: VecDeque::new(),
    has_thread: false,
});
static QUEUED: Condvar = Condvar::new();

impl Listeners {
    fn queue(&mut self, event: Event) {
        if self.events.len() < MAX_QUEUED {
            self.events.push_back(event);
            QUEUED.notify_one();
        }
    }

    /// A usage gauge fires when its threshold is crossed, and the other after each collection that leaves it exceeded.
    fn measure(&mut self, pool: Pool, usages: &Usages, is_after_collection: bool) {
        let gauge = &mut self.gauges[pool as usize][usize::from(is_after_collection)];
        let is_on = gauge.threshold != 0 && usages[pool as usize].used >= gauge.threshold;
        match (gauge.sensor, std::mem::replace(&mut gauge.is_on, is_on)) {
            (Some(sensor), was_on) if is_on && (is_after_collection || !was_on) => {
                self.queue(Event::Crossed(sensor, pool, *usages))
            }
            (Some(sensor), true) if !is_on => self.queue(Event::FellBack(sensor)),
            _ => {}
        }
    }
}

pub fn collected(pause: &Pause) {
    let mut listeners = LISTENERS.lock();
    for pool in Pool::ALL {
        listeners.measure(pool, &pause.before, false);
        listeners.measure(pool, &pause.after, false);
        if pause.has_collected(pool) {
            listeners.measure(pool, &pause.after, true);
        }
    }
    if listeners.collectors.contains(&pause.collector) {
        listeners.queue(Event::Collected(*pause));
    }
}

fn announce(thread: &mut Thread, pause: &Pause) -> JResult<Value> {
    let (bean, usage, object) = (pause.collector.bean(thread)?, USAGE.load(thread)?, known::OBJECT.load(thread)?);
    let mut report =
        |usages| thread.new_array_from(usage, Pool::ALL, |thread, pool| pool.report(thread, usages).map(Some));
    let (before, after) = (report(&pause.before)?, report(&pause.after)?);
    let promoted = Value::Long(pause.collection.promoted as i64);
    let extras = thread.new_array_from(object, [promoted], |thread, value| thread.box_value(JavaType::Long, value))?;
    let builder = BUILDER.call(thread, &[bean.into()])?;
    let [number, start, end] = [pause.number, pause.start, pause.end].map(Value::Long);
    let info =
        NEW_INFO.construct(thread, &[builder, number, start, end, before.into(), after.into(), extras.into()])?;
    let action = if pause.collector == Manager::Full { "end of major GC" } else { "end of minor GC" };
    let texts = [pause.collector.name(), action, pause.collection.cause.name()];
    let texts = texts.map(|text| thread.new_string(text)).into_iter().collect::<JResult<Vec<Handle>>>()?;
    NOTIFY.call(
        thread,
        &[
            bean.into(),
            rjit_vm::intrinsics::current_time_millis().into(),
            texts[0].into(),
            texts[1].into(),
            texts[2].into(),
            info.into(),
        ],
    )
}

fn deliver(thread: &mut Thread, event: Event) -> JResult<Value> {
    match event {
        Event::Collected(pause) => announce(thread, &pause),
        Event::Crossed(sensor, pool, usages) => {
            let usage = pool.report(thread, &usages)?;
            TRIGGER.call(thread, &[sensor.handle().into(), 1.into(), usage.into()])
        }
        Event::FellBack(sensor) => CLEAR.call(thread, &[sensor.handle().into()]),
    }
}

fn deliver_for_ever(thread: &mut Thread) -> JResult<()> {
    let name = thread.new_string("Notification Thread")?;
    threads::adopt_into_group(thread, launch::system_group(), Some(name), true)?;
    loop {
        let event = thread.blocking(|| {
            let mut listeners = LISTENERS.lock();
            QUEUED.wait_while(&mut listeners, |listeners| listeners.events.is_empty());
            listeners.events.pop_front()
        });
        // What one listener throws must not silence the others.
        thread.scope(|thread| event.map(|event| deliver(thread, event).map_err(|_| thread.take_exception())));
    }
}

fn ensure_thread(thread: &mut Thread) -> JResult<()> {
    if std::mem::replace(&mut LISTENERS.lock().has_thread, true) {
        return Ok(());
    }
    let size = threads::stack_size(0);
    let started = threads::spawn(size, move || drop(threads::run_attached(size, deliver_for_ever)));
    started.map_err(|error| {
        LISTENERS.lock().has_thread = false;
        thread.throw_out_of_memory(&format!("unable to create the notification thread: {error}"))
    })
}

rjit_jni::entries! {
    pub fn set_sensor(thread, pool: Ref, kind: u32, sensor: Ref) {
        let (pool, sensor) = (Pool::of(thread, pool)?, sensor.non_null(thread)?);
        ensure_thread(thread)?;
        let gauge = &mut LISTENERS.lock().gauges[pool as usize][(kind as usize - FIRST_THRESHOLD) / 2];
        gauge.sensor.get_or_insert_with(|| Box::leak(Box::new(Global::new(sensor.get(thread)))));
        Ok(())
    }

    /// The library always gives the high and the low threshold the same value.
    pub fn set_threshold(thread, pool: Ref, kind: u32, threshold: usize) -> usize {
        let (pool, usages) = (Pool::of(thread, pool)?, current_usages());
        let mut listeners = LISTENERS.lock();
        let gauge = &mut listeners.gauges[pool as usize][(kind as usize - FIRST_THRESHOLD) / 2];
        let earlier = std::mem::replace(&mut gauge.threshold, threshold);
        listeners.measure(pool, &usages, false);
        Ok(earlier)
    }

    pub fn listen_to_collector(thread, collector: Ref, is_listening: u8) {
        let collector = Manager::of(thread, collector)?;
        ensure_thread(thread)?;
        let collectors = &mut LISTENERS.lock().collectors;
        collectors.retain(|&other| other != collector);
        collectors.extend((is_listening != 0).then_some(collector));
        Ok(())
    }
}
