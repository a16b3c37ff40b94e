//! Finds the base that is nearest to a class mask.
//!
//! Masks that agree on the large classes are a *family*. A base of another family is many flips
//! away, so the bases are kept in order of family and the others are not looked at.

use bytemuck::{Pod, Zeroable};

use crate::format::{MAX_BASES, Sketch, Sketcher};

/// The fewest members of a large class.
const LARGE: u32 = 200;

/// The number of a base. One that has no token bitmask stands for the empty mask.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Base(pub u8);

impl Base {
    pub const EMPTY: Self = Self(MAX_BASES as u8);
}

#[derive(Clone, Copy, Default)]
pub(super) struct Directory<'a> {
    /// The large classes among the first 32.
    large: u32,
    /// [family, base], sorted. The empty mask is among them.
    entries: &'a [[u32; 2]],
    /// Those of the entries.
    sketches: &'a [Sketch],
    pub sketcher: Sketcher,
}

impl<'a> Directory<'a> {
    /// The bytes of the buffer for so many bases.
    pub fn buffer_len(bases: usize) -> usize {
        (bases + 1) * (size_of::<Sketch>() + size_of::<[u32; 2]>())
    }

    pub fn new<'c>(
        class_count: usize,
        size_of: impl Fn(u32) -> u32,
        classes_of: impl Fn(u32) -> &'c [u32],
        buffer: &'a mut [u32],
    ) -> Self {
        let large = (1..class_count.min(32) as u32).filter(|&class| size_of(class) >= LARGE);
        let (large, sketcher) =
            (large.map(|class| 1 << class).sum(), Sketcher::new(class_count, &size_of));
        let count = size_of_val(buffer) / Self::buffer_len(0);
        let (sketches, entries) = buffer.split_at_mut(buffer.len() - 2 * count);
        let (sketches, entries) = (sketches.as_chunks_mut().0, entries.as_chunks_mut().0);
        (entries[0], sketches[0]) = ([0, Base::EMPTY.0.into()], Sketch::default());
        entries[1..]
            .iter_mut()
            .zip(0..)
            .for_each(|(it, base)| *it = [classes_of(base)[0] & large, base]);
        entries[1..].sort_unstable();
        for (sketch, entry) in sketches.iter_mut().zip(&*entries).skip(1) {
            *sketch = sketcher.sketch(classes_of(entry[1]));
        }
        Self { large, entries, sketches, sketcher }
    }

    /// The nearest to these classes and their sketch, among the first `count` bases and the empty mask.
    #[inline(always)]
    pub fn nearest(&self, classes: &[u32], sketch: &Sketch, count: u32) -> Base {
        let family = classes[0] & self.large;
        let start = self.entries.partition_point(|entry| entry[0] < family);
        let end = self.entries.partition_point(|entry| entry[0] <= family);
        // A distance above a base's number, so that the least is the nearest.
        let mut best = u32::MAX;
        for range in [start..end, 0..self.entries.len()] {
            for (other, &[_, base]) in self.sketches[range.clone()].iter().zip(&self.entries[range])
            {
                if base < count || base == Base::EMPTY.0.into() {
                    best =
                        best.min(self.sketcher.distance(sketch, other).min(0xff_ffff) << 8 | base);
                }
            }
            if best != u32::MAX {
                break;
            }
        }
        Base(best as u8)
    }
}
