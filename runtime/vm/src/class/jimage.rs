//! Reads class files from the JDK's `lib/modules`.
//!
//! The index is a perfect hash table of resource names. It is mapped, but resources are read: mapping
//! them would make the kernel bring in their neighbours too, several times the memory in all.

use std::ffi::{CStr, CString, c_char, c_void};
use std::fs::File;
use std::io;
use std::mem::transmute;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

use memmap2::Mmap;

const MAGIC: u32 = 0xcafe_dada;
const HEADER_SIZE: usize = 28;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

/// The attributes of a resource's location, by number.
const MODULE: usize = 1;
const PARENT: usize = 2;
const BASE: usize = 3;
const EXTENSION: usize = 4;
const OFFSET: usize = 5;
const COMPRESSED_SIZE: usize = 6;
const SIZE: usize = 7;

pub(crate) struct Image {
    file: File,
    map: Mmap,
    table_length: usize,
    locations: usize,
    strings: usize,
    resources: usize,
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// Reads a resource through the JDK's `libjimage.so`, which knows each of `jlink`'s ways to compress.
fn decompress(module: &[u8], name: &[u8], bytes: &mut [u8]) -> io::Result<()> {
    type Open = unsafe extern "C" fn(*const c_char, &mut i32) -> usize;
    type Find = unsafe extern "C" fn(usize, *const c_char, *const c_char, *const c_char, &mut i64) -> i64;
    type Get = unsafe extern "C" fn(usize, i64, *mut u8, i64) -> i64;
    // SAFETY: every supported release exports these three, with these types.
    static READER: LazyLock<Option<(usize, Find, Get)>> = LazyLock::new(|| unsafe {
        let library = crate::library::open_in_jdk("libjimage.so") as *mut c_void;
        let find = |name: &CStr| libc::dlsym(library, name.as_ptr());
        let path = CString::new(crate::vm().jdk.home.join("lib/modules").into_os_string().into_encoded_bytes()).ok()?;
        let image = transmute::<*mut c_void, Option<Open>>(find(c"JIMAGE_Open"))?(path.as_ptr(), &mut 0);
        let locate = transmute::<*mut c_void, Option<Find>>(find(c"JIMAGE_FindResource"))?;
        (image != 0).then_some((image, locate, transmute::<*mut c_void, Option<Get>>(find(c"JIMAGE_GetResource"))?))
    });
    let (image, find, get) = READER.ok_or_else(|| io::Error::other("libjimage.so cannot open the module image"))?;
    let (module, name) = (CString::new(module)?, CString::new([name, b".class"].concat())?);
    let (size, mut found_size) = (bytes.len(), 0);
    // SAFETY: the strings end in zeros, and the buffer has the resource's size.
    let is_read = unsafe {
        let location = find(image, module.as_ptr(), c"9".as_ptr(), name.as_ptr(), &mut found_size);
        location != 0 && found_size == size as i64 && get(image, location, bytes.as_mut_ptr(), found_size) == found_size
    };
    if is_read { Ok(()) } else { Err(io::Error::other("libjimage.so cannot read a compressed class")) }
}

impl Image {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        // SAFETY: an installed JDK's image is replaced as a whole, never changed in place.
        let map = unsafe { Mmap::map(&file) }?;
        let header = [0, 16, 20, 24].map(|offset| word(&map, offset).unwrap_or(0) as usize);
        let [magic, table_length, locations_size, strings_size] = header;
        let locations = HEADER_SIZE + 8 * table_length;
        let resources = locations + locations_size + strings_size;
        if magic != MAGIC as usize || table_length == 0 || resources > map.len() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "not a module image"));
        }
        Ok(Self { file, map, table_length, locations, strings: locations + locations_size, resources })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// The class file of `name`, in internal form, if `module` has it. `allocate` gives room of a size.
    pub fn read_class<Room: AsMut<[u8]>>(
        &self,
        module: &[u8],
        name: &[u8],
        allocate: impl FnOnce(usize) -> Room,
    ) -> io::Result<Option<Room>> {
        let Some(location) = self.locate(module, name) else { return Ok(None) };
        let mut room = allocate(location[SIZE]);
        match location[COMPRESSED_SIZE] {
            0 => self.file.read_exact_at(room.as_mut(), (self.resources + location[OFFSET]) as u64)?,
            _ => decompress(module, name, room.as_mut())?,
        }
        Ok(Some(room))
    }

    fn locate(&self, module: &[u8], name: &[u8]) -> Option<[usize; 8]> {
        let slot = |seed: u32| {
            let add = |hash, part: &[u8]| {
                part.iter().fold(hash, |hash: u32, &byte| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte))
            };
            let hash = [b"/", module, b"/", name, b".class"].into_iter().fold(seed, add);
            ((hash & 0x7fff_ffff) % self.table_length as u32) as usize
        };
        let index = match word(&self.map, HEADER_SIZE + 4 * slot(HASH_MULTIPLIER))? as i32 {
            0 => return None,
            direct @ ..0 => (-1 - direct) as usize,
            seed => slot(seed as u32),
        };
        let location = self.location(word(&self.map, HEADER_SIZE + 4 * (self.table_length + index))? as usize)?;
        let (package, base) = super::split_package(name);
        let expected = [(MODULE, module), (PARENT, package), (BASE, base), (EXTENSION, b"class")];
        expected.iter().all(|&(attribute, text)| self.has_string(location[attribute], text)).then_some(location)
    }

    /// A location is a run of attributes: a byte with the number and the width, then a big-endian value.
    fn location(&self, offset: usize) -> Option<[usize; 8]> {
        let mut attributes = [0; 8];
        let mut bytes = self.map.get(self.locations + offset..)?;
        while let (&tag @ 8.., rest) = bytes.split_first()? {
            let (value, rest) = rest.split_at_checked(usize::from(tag & 7) + 1)?;
            *attributes.get_mut(usize::from(tag >> 3))? =
                value.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
            bytes = rest;
        }
        Some(attributes)
    }

    fn has_string(&self, offset: usize, text: &[u8]) -> bool {
        self.map.get(self.strings + offset..).and_then(|rest| rest.strip_prefix(text)?.first()) == Some(&0)
    }
}
