//! The file around the tables: a fixed header, then three parts.

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64;

use super::require;
use crate::LoadError;

/// As in PNG, the line ends show a file that was copied as text.
pub const MAGIC: [u8; 8] = *b"CFGZ\r\n\x1a\n";
pub const FORMAT_VERSION: u32 = 2;
const CHECKSUM: core::ops::Range<usize> = 8..16;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    /// XXH3-64 of all that follows it.
    pub checksum: [u8; 8],
    pub format_version: u32,
    pub derived_version: u32,
    /// 1 when each part is a zstd frame, otherwise 0.
    pub compressed: u32,
    pub vocab_size: u32,
    pub class_count: u32,
    /// How many bases the derived part offers.
    pub base_count: u32,
    /// The bytes of the core, the derived part and the manifest: as stored, and unpacked.
    pub sizes: [[u32; 2]; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    pub stored: &'a [u8],
    /// The length after decompression.
    pub len: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Container<'a> {
    pub header: Header,
    pub core: Part<'a>,
    pub derived: Part<'a>,
    pub manifest: Part<'a>,
}

impl<'a> Container<'a> {
    /// Checks the header and the checksum, and that the parts unpack to at most `max_bytes`.
    pub fn open(file: &'a [u8], max_bytes: u64) -> Result<Self, LoadError> {
        if file.is_empty() || !MAGIC.starts_with(&file[..file.len().min(MAGIC.len())]) {
            return Err(LoadError::NotAnArtifact);
        }
        let (header, mut rest) =
            file.split_at_checked(size_of::<Header>()).ok_or(LoadError::Truncated)?;
        let header: Header = bytemuck::pod_read_unaligned(header);
        if header.format_version > FORMAT_VERSION {
            return Err(LoadError::NewerFormat(header.format_version));
        }
        let mut part = |index: usize| {
            let [stored, len] = header.sizes[index].map(|size| size as usize);
            let stored = rest.split_off(..stored).ok_or(LoadError::Truncated)?;
            Ok(Part { stored, len })
        };
        let [core, derived, manifest] = [part(0)?, part(1)?, part(2)?];
        if xxh3_64(&file[CHECKSUM.end..]).to_le_bytes() != header.checksum {
            return Err(LoadError::Checksum);
        }
        let plain = header.compressed == 0 && header.sizes.iter().all(|[a, b]| a == b);
        require(header.format_version > 0 && rest.is_empty(), "header")?;
        require(plain || header.compressed == 1, "header")?;
        // Buffers are sized from these counts before the core is read.
        require(header.vocab_size as usize <= core.len / 2, "header")?;
        require((1..=header.vocab_size + 1).contains(&header.class_count), "header")?;
        let bytes = header.sizes.iter().map(|&[_, len]| u64::from(len)).sum();
        // A load takes a few times the unpacked size, which must still fit a `usize`.
        let limit = max_bytes.min(usize::MAX as u64 / 16);
        if bytes > limit {
            return Err(LoadError::TooLarge { bytes, limit });
        }
        Ok(Self { header, core, derived, manifest })
    }
}

/// Writes the checksum of a finished file, which is at least a header long.
pub fn seal(file: &mut [u8]) {
    let checksum = xxh3_64(&file[CHECKSUM.end..]);
    file[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
}
