//! Finds the base that is nearest to a class mask.
//!
//! Masks that agree on the large classes are a *family*. A base of another family is many flips
//! away, so the bases are kept in order of family and the others are not looked at.

use crate::bits;
use crate::format::{MAX_BASES, Sketch, Sketcher, Sketches};

/// The fewest members of a large class.
const LARGE: u32 = 200;
const LANES: usize = Sketches::LEN;

#[derive(Clone, Copy, Default)]
pub(super) struct Directory {
    pub sketcher: Sketcher,
    /// The large classes among the first 32.
    large: u32,
    /// The family in each slot. The slots after the last base stand for the empty mask.
    families: [[u32; LANES]; (MAX_BASES + 1) / LANES],
}

impl Directory {
    pub fn new(class_count: usize, size_of: impl Fn(u32) -> u32) -> Self {
        let large = (1..class_count.min(32) as u32).filter(|&class| size_of(class) >= LARGE);
        let large = large.map(|class| 1 << class).sum();
        Self { sketcher: Sketcher::new(class_count, size_of), large, ..Self::default() }
    }

    #[inline(always)]
    pub fn family(&self, classes: &[u32]) -> u32 {
        classes[0] & self.large
    }

    pub fn set(&mut self, sketches: &mut [Sketches], slot: usize, classes: &[u32]) {
        self.families[slot / LANES][slot % LANES] = self.family(classes);
        Sketches::set(sketches, slot, &self.sketcher.sketch(classes));
    }

    /// The slot that is nearest to a mask with this family and sketch.
    #[inline(always)]
    pub fn nearest(&self, sketches: &[Sketches], family: u32, sketch: &Sketch) -> u32 {
        let has_kin =
            |group: &[u32; LANES]| group.iter().fold(false, |any, &f| any | (f == family));
        let kin = self.families.iter().zip(0..).map(|(group, at)| u32::from(has_kin(group)) << at);
        let all = (1 << sketches.len()) - 1;
        let groups = Some(kin.sum::<u32>() & all).filter(|&kin| kin != 0).unwrap_or(all);
        // A distance above a slot's number, so that the least is the nearest.
        let mut best = [u32::MAX; LANES];
        for group in bits::ones(groups) {
            let distances = self.sketcher.distances(sketch, &sketches[group as usize]);
            for ((best, distance), slot) in
                best.iter_mut().zip(distances).zip(group * LANES as u32..)
            {
                *best = (*best).min(distance.min(0xff_ffff) << 8 | slot);
            }
        }
        best.into_iter().fold(u32::MAX, u32::min) & 0xff
    }
}
