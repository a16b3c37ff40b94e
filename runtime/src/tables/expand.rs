//! From a class mask to a token bitmask: copy a ready bitmask that is near, a *base*, then flip
//! the members of the classes that differ.

use core::mem::offset_of;

use super::directory::{Base, Directory};
use crate::bits::{self, wide_ones, words_for};
use crate::cpu;
use crate::format::{Core, Grouped, MAX_BASES, TokenClasses, base_stride};

/// Most classes have at most this many members. Those are queued by a copy of fixed length, since
/// a loop for each would mostly end in a mispredicted branch.
const SMALL: usize = 8;
const QUEUE: usize = 128;
/// The most classes of a sparse mask.
const FEW: u32 = 24;

/// What decides the size of an [`Expander`].
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub classes: usize,
    pub tokens: usize,
    /// No fewer than the tokens of the own lists.
    pub listed: usize,
    pub bases: usize,
    /// The first bases, whose token bitmasks are those of the groups.
    pub shared_bases: usize,
}

/// The fields are in the order in which ever fewer masks need them.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Expander<'a> {
    /// The token bitmasks of the shared bases, and of the others.
    base_tokens: [&'a [u32]; 2],
    stride: usize,
    /// From this word of a class mask on, each class is small and has no group.
    first_small_word: usize,
    /// From this one on, each own list has one token.
    first_single_word: usize,
    /// Where each class's *own list* starts. Its members are the tokens that are in that list or in
    /// its group, but not in both. So flipping both lists flips the class.
    starts: &'a [u32],
    /// Padded by [`SMALL`].
    lists: &'a [u32],
    /// The end of `lists` that holds the single tokens.
    singles: &'a [u32],
    base_classes: &'a [u32],
    grouped: Option<Grouped<'a>>,
    directory: Directory<'a>,
}

impl<'a> Expander<'a> {
    /// The bytes of the buffers that [`new`](Self::new) takes.
    pub fn buffer_lens(counts: Counts, base_bytes: usize) -> [usize; 4] {
        let Counts { classes, tokens, listed, bases, shared_bases } = counts;
        let stride = 4 * base_stride(tokens);
        let own = (bases.min(MAX_BASES) - shared_bases).min(base_bytes / stride);
        [
            4 * (classes + 2),
            4 * (listed + SMALL),
            Directory::buffer_len(shared_bases + own),
            own * stride,
        ]
    }

    pub fn new(core: &Core<'a>, base_classes: &'a [u32], buffers: [&'a mut [u32]; 4]) -> Self {
        let [starts, lists, directory, own_tokens] = buffers;
        fill_lists(core, starts, lists);
        let (starts, lists): (&[u32], &[u32]) = (starts, lists);
        let grouped = match core.token_classes {
            TokenClasses::Grouped(grouped) => Some(grouped),
            _ => None,
        };
        let own_len = |class: u32| starts[class as usize + 1] - starts[class as usize];
        let flips = |class: u32| {
            own_len(class)
                + grouped.as_ref().map_or(0, |it| it.group_members(class as usize).len() as u32)
        };
        let stride = base_stride(core.token_classes.len());
        let word_after = |class: Option<u32>| class.map_or(0, |it| it as usize / 64 * 2 + 2);
        let is_large =
            |&class: &u32| own_len(class) > SMALL as u32 || flips(class) > own_len(class);
        let all = 0..core.class_count() as u32;
        let first_small_word = word_after(all.clone().rfind(is_large));
        let first_single_word = word_after(all.clone().rfind(|&class| own_len(class) != 1));
        let words = words_for(core.class_count());
        let classes_of = |base: u32| &base_classes[base as usize * words..][..words];
        let directory = Directory::new(core.class_count(), flips, classes_of, directory);
        let shared = grouped.map_or(&[][..], |it| it.groups.bases);
        let bare = Self {
            starts,
            lists,
            grouped,
            first_small_word,
            first_single_word,
            singles: starts.get(32 * first_single_word).map_or(&[], |&at| &lists[at as usize..]),
            directory,
            base_classes,
            stride,
            ..Self::default()
        };

        // Each own base is itself expanded from the nearest of those before it.
        for (at, base) in
            (0..own_tokens.len()).step_by(stride).zip((shared.len() / stride) as u32..)
        {
            let (earlier, rest) = own_tokens.split_at_mut(at);
            Expander { base_tokens: [shared, earlier], ..bare }
                .expand(classes_of(base), &mut rest[..stride]);
        }
        Self { base_tokens: [shared, own_tokens], ..bare }
    }

    /// Tokens among which are all the members of `class`, each once.
    #[inline]
    pub fn candidates_of(&self, class: u32) -> &'a [u32] {
        let group = self.grouped.as_ref().map(|it| it.group_members(class as usize));
        group.filter(|members| !members.is_empty()).unwrap_or_else(|| self.own_list(class))
    }

    #[inline]
    fn own_list(&self, class: u32) -> &'a [u32] {
        let bounds = &self.starts[class as usize..class as usize + 2];
        &self.lists[bounds[0] as usize..bounds[1] as usize]
    }

    /// Lists the members of `classes`, and returns their number, unless `list` has no room.
    pub fn list_members(
        &self,
        mut classes: impl Iterator<Item = u32>,
        list: &mut [u32],
    ) -> Option<usize> {
        classes.try_fold(0, |mut len, class| {
            let own = self.own_list(class);
            let group =
                self.grouped.as_ref().map_or(&[][..], |it| it.group_members(class as usize));
            let (all, but) = if group.is_empty() { (own, group) } else { (group, own) };
            let room = list.get_mut(..len + all.len())?;
            for &token in all.iter().filter(|token| !but.contains(token)) {
                (room[len], len) = (token, len + 1);
            }
            Some(len)
        })
    }

    /// Writes the token bitmask of `classes` to `out`, which is no longer than a base.
    pub fn expand(&self, classes: &[u32], out: &mut [u32]) {
        let base = cpu::widened(
            #[inline(always)]
            || self.nearest(classes, &mut [0]),
        );
        self.expand_from(base, classes, out);
    }

    /// The same from a given base.
    pub fn expand_from(&self, base: Base, classes: &[u32], out: &mut [u32]) {
        self.write(base, &[], out);
        cpu::widened(
            #[inline(always)]
            || {
                let mut queue = [0; QUEUE];
                let queued = self.list_flips(
                    base,
                    classes,
                    &mut queue,
                    #[inline(always)]
                    |tokens| flip_many(tokens, out),
                );
                flip(&queue[..queued], out);
            },
        );
    }

    /// Writes the tokens of `base`, with `flips` flipped.
    #[inline(always)]
    pub fn write(&self, base: Base, flips: &[u32], out: &mut [u32]) {
        match self.tokens_of(base) {
            Some(tokens) => out.copy_from_slice(&tokens[..out.len()]),
            None => out.fill(0),
        }
        flip(flips, out);
    }

    /// A base that is near `classes`.
    ///
    /// `known` remembers the bases of recent masks. Its length is a power of two up to 256, and
    /// each word is the hash of a sketch, with a base in its low byte.
    #[inline(always)]
    pub fn nearest(&self, classes: &[u32], known: &mut [u32]) -> Base {
        let sketch = self.directory.sketcher.sketch(classes);
        let hash = bits::hash(1, sketch.as_chunks().0);
        let known = &mut known[(hash >> 56) as usize & (known.len() - 1)];
        let tag = (hash >> 24) as u32 & !0xff;
        if *known & !0xff != tag {
            let count = (self.base_tokens[0].len() + self.base_tokens[1].len()) / self.stride;
            *known = tag | u32::from(self.directory.nearest(classes, &sketch, count as u32).0);
        }
        Base(*known as u8)
    }

    /// Whether `classes` are so few and so small that no base could help.
    #[inline(always)]
    pub fn is_sparse(&self, classes: &[u32]) -> bool {
        let (large, small) = classes.split_at(self.first_small_word.min(classes.len()));
        let counts = (0..small.len()).step_by(2).map(|at| two_words(small, at).count_ones());
        large.iter().all(|&word| word == 0) && counts.sum::<u32>() <= FEW
    }

    /// Lists the tokens of a sparse mask, and returns their number.
    #[inline(always)]
    pub fn list_sparse(&self, classes: &[u32], list: &mut [u32]) -> usize {
        let spill = |_: &[u32]| unreachable!("a list has room for a few small classes");
        self.list_own(self.first_small_word, classes, None, list, 0, spill)
    }

    /// Lists the tokens to flip on the way from `base` to `classes`, and returns their number.
    /// Those for which `list` has no room go to `spill`.
    #[inline(always)]
    pub fn list_flips(
        &self,
        base: Base,
        classes: &[u32],
        list: &mut [u32],
        mut spill: impl FnMut(&[u32]),
    ) -> usize {
        let (words, mut len) = (classes.len(), 0);
        let ready = self
            .tokens_of(base)
            .map(|_| &self.base_classes[usize::from(base.0) * words..][..words]);
        if let Some(grouped) = &self.grouped {
            for at in (0..words_for(grouped.group_of_class.len())).step_by(2) {
                let within =
                    u64::MAX.unbounded_shl((grouped.group_of_class.len() - 32 * at) as u32);
                for bit in wide_ones(differing(classes, ready, at) & !within) {
                    len = append(grouped.group_members(32 * at + bit), list, len, &mut spill);
                }
            }
        }
        self.list_own(0, classes, ready, list, len, spill)
    }

    /// The same for the own lists, from word `first` of the classes on, after `len` other tokens.
    #[inline(always)]
    fn list_own(
        &self,
        first: usize,
        classes: &[u32],
        ready: Option<&[u32]>,
        list: &mut [u32],
        mut len: usize,
        mut spill: impl FnMut(&[u32]),
    ) -> usize {
        for at in (first..classes.len().min(self.first_single_word)).step_by(2) {
            for class in wide_ones(differing(classes, ready, at)).map(|bit| 32 * at + bit) {
                let bounds = &self.starts[class..class + 2];
                let (start, own) = (bounds[0] as usize, (bounds[1] - bounds[0]) as usize);
                if own > SMALL {
                    len = append(&self.lists[start..start + own], list, len, &mut spill);
                    continue;
                }
                if len + SMALL > list.len() {
                    spill(&list[..core::mem::take(&mut len)]);
                }
                list[len..len + SMALL].copy_from_slice(&self.lists[start..start + SMALL]);
                len += own;
            }
        }
        for at in (self.first_single_word..classes.len()).step_by(2) {
            let members = &self.singles[32 * (at - self.first_single_word)..];
            for bit in wide_ones(differing(classes, ready, at)) {
                if len == list.len() {
                    spill(&list[..core::mem::take(&mut len)]);
                }
                list[len] = members[bit];
                len += 1;
            }
        }
        len
    }

    #[inline(always)]
    fn tokens_of(&self, base: Base) -> Option<&'a [u32]> {
        let ([shared, own], at) = (self.base_tokens, usize::from(base.0) * self.stride);
        let (all, at) = at.checked_sub(shared.len()).map_or((shared, at), |at| (own, at));
        all.get(at..at + self.stride)
    }

    /// The bytes of the fields that [`write`](Self::write) reads.
    pub const WRITE_BYTES: usize = offset_of!(Self, first_small_word);
}

#[inline(always)]
fn append(tokens: &[u32], list: &mut [u32], len: usize, spill: &mut impl FnMut(&[u32])) -> usize {
    let Some(room) = list.get_mut(len..len + tokens.len()) else {
        spill(tokens);
        return len;
    };
    room.copy_from_slice(tokens);
    len + tokens.len()
}

#[inline(always)]
fn flip(tokens: &[u32], out: &mut [u32]) {
    tokens.iter().for_each(|token| out[*token as usize / 32] ^= 1 << (token % 32));
}

/// Neighbours share words, and a flip waits for the last one in its word.
#[inline(always)]
fn flip_many(tokens: &[u32], out: &mut [u32]) {
    let quarter = tokens.len() / 4;
    for at in 0..quarter {
        flip(&[0, 1, 2, 3].map(|part| tokens[part * quarter + at]), out);
    }
    flip(&tokens[4 * quarter..], out);
}

/// Which of the 64 classes from word `at` on are not as in the base.
#[inline(always)]
fn differing(classes: &[u32], base: Option<&[u32]>, at: usize) -> u64 {
    two_words(classes, at) ^ base.map_or(0, |ready| two_words(ready, at))
}

#[inline(always)]
fn two_words(set: &[u32], at: usize) -> u64 {
    match set.get(at..at + 2) {
        Some(words) => u64::from(words[0]) | u64::from(words[1]) << 32,
        None => set[at].into(),
    }
}

/// A counting sort of the tokens by class.
fn fill_lists(core: &Core<'_>, starts: &mut [u32], lists: &mut [u32]) {
    starts.fill(0);
    core.token_classes.for_each_own(|_, class| starts[class as usize + 2] += 1);
    for class in 2..starts.len() {
        starts[class] += starts[class - 1];
    }
    core.token_classes.for_each_own(|token, class| {
        let next = &mut starts[class as usize + 1];
        lists[*next as usize] = token;
        *next += 1;
    });
}
