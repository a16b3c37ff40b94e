//! The class of every token id. Class 0 holds the tokens that are never allowed.

use crate::cpu::prefetch;

/// The tokens whose exceptions are looked through together.
pub const BUCKET_TOKENS: usize = 64;

/// A file has one of the two flat forms.
#[derive(Clone, Copy, Debug)]
pub enum TokenClasses<'a> {
    /// With at most [`NARROW_LIMIT`](Self::NARROW_LIMIT) classes.
    Narrow(&'a [u16]),
    Wide(&'a [u32]),
    Grouped(Grouped<'a>),
}

/// Sets of tokens that most grammars treat alike. All artifacts of a vocabulary can share them.
#[derive(Clone, Copy, Debug)]
pub struct Groups<'a> {
    pub of_token: &'a [u32],
    /// Where each group's members start, and where the last one's end. Group 0 lists none.
    pub starts: &'a [u32],
    pub members: &'a [u32],
    /// The token bitmasks of an artifact's first bases, [`base_stride`] words apart.
    pub bases: &'a [u32],
}

/// A token has the class of its group, unless it is an *exception*.
#[derive(Clone, Copy, Debug)]
pub struct Grouped<'a> {
    pub groups: Groups<'a>,
    pub class_of_group: &'a [u32],
    /// The inverse, with 0 for a class that has only exceptions. It ends at the last other one.
    pub group_of_class: &'a [u32],
    /// [token, class], in buckets of [`BUCKET_TOKENS`] ids, and where each bucket starts.
    pub exceptions: &'a [[u32; 2]],
    pub bucket_starts: &'a [u32],
}

/// The words from one base's tokens to the next's. Each starts on a cache line.
pub fn base_stride(vocab_size: usize) -> usize {
    crate::bits::words_for(vocab_size).next_multiple_of(16).max(16)
}

impl<'a> Grouped<'a> {
    #[inline]
    fn bucket(&self, bucket: usize) -> &'a [[u32; 2]] {
        let bounds = &self.bucket_starts[bucket..bucket + 2];
        &self.exceptions[bounds[0] as usize..bounds[1] as usize]
    }

    /// The group of `class`, exceptions included. Nothing if it has none.
    #[inline]
    pub(crate) fn group_members(&self, class: usize) -> &'a [u32] {
        let group = self.group_of_class.get(class).map_or(0, |&group| group as usize);
        let bounds = &self.groups.starts[group..group + 2];
        &self.groups.members[bounds[0] as usize..bounds[1] as usize]
    }
}

impl TokenClasses<'_> {
    pub const NARROW_LIMIT: usize = 1 << 16;

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Narrow(classes) => classes.len(),
            Self::Wide(classes) => classes.len(),
            Self::Grouped(grouped) => grouped.groups.of_token.len(),
        }
    }

    #[inline]
    pub fn get(&self, token: u32) -> Option<u32> {
        match self {
            Self::Narrow(classes) => classes.get(token as usize).map(|&class| class.into()),
            Self::Wide(classes) => classes.get(token as usize).copied(),
            Self::Grouped(grouped) => {
                let group = *grouped.groups.of_token.get(token as usize)?;
                let mut bucket = grouped.bucket(token as usize / BUCKET_TOKENS).iter();
                let exception = bucket.find(|pair| pair[0] == token);
                Some(exception.map_or(grouped.class_of_group[group as usize], |pair| pair[1]))
            }
        }
    }

    /// Fetches what [`get`](Self::get) reads of a flat form.
    #[inline]
    pub(crate) fn prefetch(&self, token: u32) {
        match self {
            Self::Narrow(classes) => classes.get(token as usize).map(prefetch),
            Self::Wide(classes) => classes.get(token as usize).map(prefetch),
            Self::Grouped(_) => None,
        };
    }

    /// The bytes of one id in the flat form for so many classes.
    pub fn flat_width(class_count: usize) -> usize {
        if class_count <= Self::NARROW_LIMIT { 2 } else { 4 }
    }

    /// Gives `out` the flat form, in pieces.
    pub fn write_flat(&self, class_count: usize, out: &mut dyn FnMut(&[u8])) {
        let grouped = match self {
            Self::Narrow(classes) => return out(bytemuck::cast_slice(classes)),
            Self::Wide(classes) => return out(bytemuck::cast_slice(classes)),
            Self::Grouped(grouped) => grouped,
        };
        for (bucket, groups) in grouped.groups.of_token.chunks(BUCKET_TOKENS).enumerate() {
            let mut wide = [0; BUCKET_TOKENS];
            for (class, &group) in wide.iter_mut().zip(groups) {
                *class = grouped.class_of_group[group as usize];
            }
            for &[token, class] in grouped.bucket(bucket) {
                wide[token as usize % BUCKET_TOKENS] = class;
            }
            match Self::flat_width(class_count) {
                2 => out(bytemuck::cast_slice(&wide.map(|class| class as u16)[..groups.len()])),
                _ => out(bytemuck::cast_slice(&wide[..groups.len()])),
            }
        }
    }

    /// Visits (token, class) for each token that is in a live class or in its group, but not in both.
    #[inline]
    pub(crate) fn for_each_own(&self, mut visit: impl FnMut(u32, u32)) {
        let mut live = |token, class| {
            if class != 0 {
                visit(token, class);
            }
        };
        match self {
            Self::Narrow(all) => all.iter().zip(0..).for_each(|(&c, id)| live(id, c.into())),
            Self::Wide(all) => all.iter().zip(0..).for_each(|(&c, id)| live(id, c)),
            Self::Grouped(Grouped { groups, class_of_group, exceptions, .. }) => {
                for &[token, class] in *exceptions {
                    live(token, class);
                    live(token, class_of_group[groups.of_token[token as usize] as usize]);
                }
            }
        }
    }

    /// No fewer than [`for_each_own`](Self::for_each_own) visits.
    #[cfg(feature = "std")]
    pub(crate) fn max_own(&self) -> usize {
        match self {
            Self::Narrow(all) => all.iter().filter(|&&class| class != 0).count(),
            Self::Wide(all) => all.len(),
            Self::Grouped(grouped) => 2 * grouped.exceptions.len(),
        }
    }

    pub(super) fn are_below(&self, count: u32) -> bool {
        match self {
            Self::Narrow(all) => u32::from(all.iter().fold(0, |a, &b| b.max(a))) < count,
            Self::Wide(all) => all.iter().fold(0, |a, &b| b.max(a)) < count,
            Self::Grouped(_) => unreachable!("a file has a flat form"),
        }
    }
}
