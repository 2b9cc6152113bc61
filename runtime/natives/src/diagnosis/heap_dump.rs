//! Heap dumps in the HPROF format. An object's identifier is its address, and a class's that of its mirror.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Instant, SystemTime};

use hashbrown::HashMap;
use rjit_classfile::JavaType;
use rjit_vm::class::all_classes;
use rjit_vm::class::define::{MIRROR_PROTECTION_DOMAIN, MIRROR_SIGNERS};
use rjit_vm::object::address_or_null;
use rjit_vm::thread::safepoint::World;
use rjit_vm::{Class, Field, Obj, Thread};

use super::LiveHeap;

/// The tags of records, and then of the entries of a heap segment.
mod tag {
    pub const TEXT: u8 = 0x01;
    pub const LOAD_CLASS: u8 = 0x02;
    pub const FRAME: u8 = 0x04;
    pub const TRACE: u8 = 0x05;
    pub const SEGMENT: u8 = 0x1c;
    pub const END: u8 = 0x2c;

    pub const GLOBAL_ROOT: u8 = 0x01;
    pub const FRAME_ROOT: u8 = 0x03;
    pub const CLASS_ROOT: u8 = 0x05;
    pub const THREAD_ROOT: u8 = 0x08;
    pub const CLASS: u8 = 0x20;
    pub const INSTANCE: u8 = 0x21;
    pub const REFERENCE_ARRAY: u8 = 0x22;
    pub const PRIMITIVE_ARRAY: u8 = 0x23;
}

/// The trace of objects, whose places of allocation are not known. Threads' traces follow it.
const NO_TRACE: u32 = 1;
const SEGMENT_SIZE: usize = 1 << 20;
/// A record's length has 32 bits, so longer arrays are cut, as HotSpot cuts them.
const MAX_ARRAY_SIZE: usize = u32::MAX as usize - 64;

/// The type's number in the format, and the size of a value.
fn format_of(java_type: JavaType) -> (u8, usize) {
    use JavaType::*;
    let position = [Boolean, Char, Float, Double, Byte, Short, Int, Long].iter().position(|&it| it == java_type);
    position.map_or((2, 8), |position| (4 + position as u8, java_type.size()))
}

/// Big-endian bytes.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn put(&mut self, size: usize, value: u64) -> &mut Self {
        self.0.extend_from_slice(&value.to_be_bytes()[8 - size..]);
        self
    }

    fn byte(&mut self, value: u8) -> &mut Self {
        self.put(1, value.into())
    }

    fn word(&mut self, value: u32) -> &mut Self {
        self.put(4, value.into())
    }

    fn id(&mut self, address: usize) -> &mut Self {
        self.put(8, address as u64)
    }
}

struct Dump<'a> {
    thread: &'a Thread,
    out: BufWriter<File>,
    segment: Bytes,
    texts: HashMap<&'static [u8], usize>,
}

/// Writes the live objects to a new file, which only the user can read.
pub fn write(thread: &mut Thread, path: &Path) -> io::Result<String> {
    let start = Instant::now();
    let mut out = BufWriter::new(File::options().write(true).create_new(true).mode(0o600).open(path)?);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    out.write_all(b"JAVA PROFILE 1.0.2\0")?;
    out.write_all(&Bytes::default().word(8).put(8, now.as_millis() as u64).0)?;
    super::with_live_heap(thread, |heap, world| {
        Dump { thread: heap.thread, out, segment: Bytes::default(), texts: HashMap::new() }.everything(heap, world)
    })?;
    Ok(format!(
        "Heap dump file created [{} bytes in {:.3} secs]\n",
        path.metadata()?.len(),
        start.elapsed().as_secs_f64()
    ))
}

/// For `-XX:+HeapDumpOnOutOfMemoryError`, which acts on the first error only.
pub fn write_for_error(thread: &mut Thread, message: &str) {
    static FIRST: Once = Once::new();
    let mut is_first = false;
    FIRST.call_once(|| is_first = true);
    if is_first {
        let pid = std::process::id();
        let pattern = crate::management::flags::with_current(|options| options.heap_dump_path.clone());
        let mut path = PathBuf::from(pattern.replace("%p", &pid.to_string()));
        if path.as_os_str().is_empty() || path.is_dir() {
            path.push(format!("java_pid{pid}.hprof"));
        }
        let _ = writeln!(io::stdout(), "java.lang.OutOfMemoryError: {message}\nDumping heap to {} ...", path.display());
        let outcome =
            write(thread, &path).unwrap_or_else(|error| format!("Unable to create {}: {error}\n", path.display()));
        let _ = io::stdout().write_all(outcome.as_bytes());
    }
}

impl<'a> Dump<'a> {
    fn header(&mut self, tag: u8, length: usize) -> io::Result<()> {
        self.out.write_all(&Bytes::default().byte(tag).word(0).word(length as u32).0)
    }

    fn record(&mut self, tag: u8, body: &Bytes) -> io::Result<()> {
        self.header(tag, body.0.len())?;
        self.out.write_all(&body.0)
    }

    fn flush_segment(&mut self) -> io::Result<()> {
        let segment = std::mem::take(&mut self.segment);
        if segment.0.is_empty() { Ok(()) } else { self.record(tag::SEGMENT, &segment) }
    }

    fn text(&mut self, text: &'static [u8]) -> io::Result<usize> {
        let next = self.texts.len() + 1;
        let id = *self.texts.entry(text).or_insert(next);
        if id == next {
            self.record(tag::TEXT, &Bytes([&(id as u64).to_be_bytes(), text].concat()))?;
        }
        Ok(id)
    }

    fn id_of(&self, class: &Class) -> usize {
        class.mirror(self.thread).address()
    }

    fn everything(mut self, heap: &LiveHeap<'a>, world: &mut World) -> io::Result<()> {
        let classes: Vec<_> = all_classes().into_iter().filter(|class| !class.is_primitive()).collect();
        self.record(tag::TRACE, Bytes::default().word(NO_TRACE).word(0).word(0))?;
        for class in &classes {
            let name = self.text(class.name())?;
            self.record(
                tag::LOAD_CLASS,
                Bytes::default().word(class.address()).id(self.id_of(class)).word(NO_TRACE).id(name),
            )?;
            class.all_fields().iter().try_for_each(|field| self.text(field.name()).map(drop))?;
        }
        let mut frames = 0;
        world.threads().zip(1..).try_for_each(|(thread, serial)| self.stack(thread, serial, &mut frames))?;
        classes.iter().try_for_each(|class| self.class(class))?;
        rjit_heap::Root::for_each_strong(|root, object| {
            _ = self.segment.byte(tag::GLOBAL_ROOT).id(object).id(root.address() as usize)
        });
        let mut outcome = Ok(());
        heap.for_each(|object| outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| self.object(object)));
        outcome?;
        self.flush_segment()?;
        self.header(tag::END, 0)?;
        self.out.flush()
    }

    fn stack(&mut self, thread: &Thread, serial: u32, frames: &mut usize) -> io::Result<()> {
        let Some(object) = thread.java_thread() else { return Ok(()) };
        let mut trace = Bytes::default();
        trace.word(NO_TRACE + serial).word(serial).word(thread.java_frames().count() as u32);
        for frame in thread.java_frames() {
            let (method, class) = (frame.method, frame.method.class());
            let file = class.file().and_then(|file| file.source_file()).unwrap_or(b"Unknown Source");
            let line = if method.is_native() { -3 } else { method.line_of(frame.bci).map_or(-1, i32::from) };
            *frames += 1;
            let mut record = Bytes::default();
            record.id(*frames).id(self.text(method.name())?).id(self.text(method.descriptor())?).id(self.text(file)?);
            self.record(tag::FRAME, record.word(class.address()).word(line as u32))?;
            trace.id(*frames);
        }
        self.segment.byte(tag::THREAD_ROOT).id(object.address()).word(serial).word(NO_TRACE + serial);
        thread.for_each_reference(|depth, object| {
            _ = self.segment.byte(tag::FRAME_ROOT).id(object.address()).word(serial).word(depth as u32)
        });
        self.record(tag::TRACE, &trace)
    }

    fn class(&mut self, class: &'static Class) -> io::Result<()> {
        let (mirror, superclass) = (class.mirror(self.thread), class.superclass().map_or(0, |it| self.id_of(it)));
        if class.loader().is_boot() && !class.is_unloadable() {
            self.segment.byte(tag::CLASS_ROOT).id(mirror.address());
        }
        self.segment.byte(tag::CLASS).id(mirror.address()).word(NO_TRACE).id(superclass);
        let related = [
            class.loader().object(self.thread),
            mirror.reference(&MIRROR_SIGNERS),
            mirror.reference(&MIRROR_PROTECTION_DOMAIN),
            None,
            None,
        ];
        related.into_iter().for_each(|object| _ = self.segment.id(address_or_null(object)));
        self.segment.word(if class.is_array() { 0 } else { class.instance_size() }).put(2, 0);
        for is_static in [true, false] {
            let fields = || class.fields().iter().filter(|field| field.is_static() == is_static);
            self.segment.put(2, fields().count() as u64);
            for field in fields() {
                let ((number, size), name) = (format_of(field.java_type()), self.text(field.name())?);
                self.segment.id(name).byte(number);
                if is_static {
                    self.segment.put(size, mirror.load_field(field));
                }
            }
        }
        Ok(())
    }

    fn object(&mut self, object: Obj) -> io::Result<()> {
        if self.segment.0.len() > SEGMENT_SIZE {
            self.flush_segment()?;
        }
        let (class, class_id) = (object.class(), self.id_of(object.class()));
        if let Some(component) = class.component() {
            return self.array(object, component.java_type(), class_id);
        } else if class.is_mirror_class() && !object.mirrored_class().is_primitive() {
            return Ok(());
        }
        let fields = || class.ancestry().flat_map(Class::fields).filter(|field| !field.is_static());
        let size = |field: &Field| format_of(field.java_type()).1;
        self.segment
            .byte(tag::INSTANCE)
            .id(object.address())
            .word(NO_TRACE)
            .id(class_id)
            .word(fields().map(size).sum::<usize>() as u32);
        fields().for_each(|field| _ = self.segment.put(size(field), object.load_field(field)));
        Ok(())
    }

    /// A large array gets a segment of its own, which is written piece by piece.
    fn array(&mut self, array: Obj, element: JavaType, class_id: usize) -> io::Result<()> {
        let (number, size) = format_of(element);
        let length = array.length().min(MAX_ARRAY_SIZE / size);
        let is_large = length * size > SEGMENT_SIZE;
        if is_large {
            self.flush_segment()?;
        }
        match element {
            JavaType::Reference => self
                .segment
                .byte(tag::REFERENCE_ARRAY)
                .id(array.address())
                .word(NO_TRACE)
                .word(length as u32)
                .id(class_id),
            _ => self
                .segment
                .byte(tag::PRIMITIVE_ARRAY)
                .id(array.address())
                .word(NO_TRACE)
                .word(length as u32)
                .byte(number),
        };
        if is_large {
            self.header(tag::SEGMENT, self.segment.0.len() + length * size)?;
        }
        for index in 0..length {
            let bits = match size {
                _ if element == JavaType::Reference => address_or_null(array.references().get(index)) as u64,
                1 => array.array::<u8>().get(index).into(),
                2 => array.array::<u16>().get(index).into(),
                4 => array.array::<u32>().get(index).into(),
                _ => array.array().get(index),
            };
            self.segment.put(size, bits);
            if is_large && (self.segment.0.len() > SEGMENT_SIZE || index + 1 == length) {
                self.out.write_all(&std::mem::take(&mut self.segment).0)?;
            }
        }
        Ok(())
    }
}
