//! How preview 1 lays out its values in a guest's memory.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;

use crate::failure::{Failure, Outcome};
use crate::fs::path::PATH_BYTES_MAX;
use crate::fs::{Kind, Stat, Times};

pub(super) const RIGHT_READ: u64 = 1 << 1;
pub(super) const RIGHT_SEEK_AND_TELL: u64 = 1 << 2 | 1 << 5;
pub(super) const RIGHT_WRITE: u64 = 1 << 6;
pub(super) const RIGHTS_ALL: u64 = (1 << 30) - 1;
pub(super) const FLAG_APPEND: u16 = 1;

/// A guest's memory. An access outside it is `EFAULT`.
pub(super) struct GuestMemory<'a>(pub &'a mut [u8]);

impl GuestMemory<'_> {
    fn range(&self, start: u32, length: usize) -> Result<Range<usize>, Errno> {
        let end = (start as usize).checked_add(length).filter(|&end| end <= self.0.len());
        Ok(start as usize..end.ok_or(Errno::FAULT)?)
    }

    pub fn bytes(&self, start: u32, length: usize) -> Result<&[u8], Errno> {
        Ok(&self.0[self.range(start, length)?])
    }

    pub fn bytes_mut(&mut self, start: u32, length: usize) -> Result<&mut [u8], Errno> {
        let range = self.range(start, length)?;
        Ok(&mut self.0[range])
    }

    /// Element `index` of an array of records of `SIZE` bytes.
    pub fn record<const SIZE: usize>(&self, array: u32, index: u32) -> Result<Record<SIZE>, Errno> {
        let mut record = Record::new();
        record.0.copy_from_slice(self.bytes(element::<SIZE>(array, index)?, SIZE)?);
        Ok(record)
    }

    /// The start and length of buffer `index` in a list of them.
    pub fn buffer(&self, buffers: u32, index: u32) -> Result<(u32, usize), Errno> {
        let buffer = self.record::<8>(buffers, index)?;
        Ok((u32::from_le_bytes(buffer.get(0)), u32::from_le_bytes(buffer.get(4)) as usize))
    }

    pub fn path(&self, start: u32, length: u32) -> Result<&str, Errno> {
        if length as usize > PATH_BYTES_MAX {
            return Err(Errno::NAMETOOLONG);
        }
        str::from_utf8(self.bytes(start, length as usize)?).map_err(|_| Errno::ILSEQ)
    }

    pub fn put(&mut self, start: u32, bytes: &[u8]) -> Outcome<()> {
        self.bytes_mut(start, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    /// Stores a count, a pointer or a descriptor.
    pub fn put_size(&mut self, start: u32, size: usize) -> Outcome<()> {
        self.put(start, &u32::try_from(size).map_err(|_| Errno::OVERFLOW)?.to_le_bytes())
    }

    pub fn put_stat(&mut self, start: u32, stat: &Stat) -> Outcome<()> {
        let record = Record::<64>::new()
            .with(0, stat.device.to_le_bytes())
            .with(8, stat.inode.to_le_bytes())
            .with(16, [file_type(stat.kind)])
            .with(24, stat.links.to_le_bytes())
            .with(32, stat.size.to_le_bytes())
            .with(40, timestamp(stat.accessed))
            .with(48, timestamp(stat.modified))
            .with(56, timestamp(stat.changed));
        self.put(start, &record.0)
    }
}

/// The address of element `index` in an array of records of `SIZE` bytes.
pub(super) fn element<const SIZE: usize>(array: u32, index: u32) -> Result<u32, Errno> {
    (u64::from(array) + u64::from(index) * SIZE as u64).try_into().map_err(|_| Errno::FAULT)
}

/// A C struct, with its fields addressed by offset.
pub(super) struct Record<const SIZE: usize>(pub [u8; SIZE]);

impl<const SIZE: usize> Record<SIZE> {
    pub fn new() -> Self {
        Self([0; SIZE])
    }

    pub fn with<const N: usize>(mut self, offset: usize, field: [u8; N]) -> Self {
        self.0[offset..offset + N].copy_from_slice(&field);
        self
    }

    pub fn get<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[offset + index])
    }
}

pub(super) fn timestamp(time: Duration) -> [u8; 8] {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX).to_le_bytes()
}

pub(super) fn file_type(kind: Kind) -> u8 {
    match kind {
        Kind::Other => 0,
        Kind::Device => 2,
        Kind::Folder => 3,
        Kind::File => 4,
        Kind::Link => 7,
    }
}

/// Decodes new times. Each has two bits in `flags`: "as given" and "now".
pub(super) fn times(accessed: u64, modified: u64, flags: u32) -> Result<Times, Errno> {
    let decode = |nanos, bits: u32| match bits & 0b11 {
        0b00 => Ok(None),
        0b01 => Ok(Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos))),
        0b10 => Ok(Some(SystemTime::now())),
        _ => Err(Errno::INVAL),
    };
    Ok(Times { accessed: decode(accessed, flags)?, modified: decode(modified, flags >> 2)? })
}

/// What a call returns to wasmtime.
pub(super) fn answer(outcome: Outcome<()>) -> wasmtime::Result<u32> {
    match outcome {
        Ok(()) => Ok(0),
        Err(Failure::Errno(errno)) => Ok(error_number(errno).into()),
        Err(Failure::Halt(halt)) => Err(halt.into()),
    }
}

pub(super) fn error_number(errno: Errno) -> u16 {
    match errno {
        Errno::ACCESS => 2,
        Errno::AGAIN => 6,
        Errno::BADF => 8,
        Errno::BUSY => 10,
        Errno::EXIST => 20,
        Errno::FAULT => 21,
        Errno::FBIG => 22,
        Errno::ILSEQ => 25,
        Errno::INTR => 27,
        Errno::INVAL => 28,
        Errno::ISDIR => 31,
        Errno::LOOP => 32,
        Errno::MFILE => 33,
        Errno::MLINK => 34,
        Errno::NAMETOOLONG => 37,
        Errno::NOENT => 44,
        Errno::NOSPC => 51,
        Errno::NOTDIR => 54,
        Errno::NOTEMPTY => 55,
        Errno::NOTSOCK => 57,
        Errno::NOTSUP => 58,
        Errno::OVERFLOW => 61,
        Errno::PERM => 63,
        Errno::ROFS => 69,
        Errno::SPIPE => 70,
        Errno::TXTBSY => 74,
        Errno::XDEV => 75,
        _ => 29, // EIO
    }
}
