//! Frame tables, kept in a compact form until a stack walk needs them. Most code is never on a stack at
//! such a moment, and a table takes several times the room of its code.

use std::ops::Deref;
use std::sync::OnceLock;

use rjit_abi::frames::FrameTable;

pub struct PackedFrames {
    bytes: Box<[u8]>,
    table: OnceLock<Box<FrameTable>>,
}

impl PackedFrames {
    pub fn pack(table: &FrameTable) -> Self {
        Self::from_bytes(&postcard::to_vec(table).expect("a vector has room"))
    }

    /// `bytes` came from [`Self::bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), table: OnceLock::new() }
    }

    #[cold]
    #[inline(never)]
    fn unpack(&self) -> &FrameTable {
        self.table.get_or_init(|| Box::new(postcard::from_bytes(&self.bytes).expect("the bytes are a packed table")))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl Deref for PackedFrames {
    type Target = FrameTable;

    #[inline]
    fn deref(&self) -> &FrameTable {
        self.table.get().map_or_else(|| self.unpack(), Box::as_ref)
    }
}
