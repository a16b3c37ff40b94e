//! From a class mask to a token bitmask: copy a ready bitmask that is near, a *base*, then flip
//! the members of the classes that differ.

use super::directory::Directory;
use crate::bits::{self, wide_ones, words_for};
use crate::cpu;
use crate::format::{Core, Header, MAX_BASES, Sketches};

/// Most classes have at most this many members. Those are queued by a copy of fixed length, since
/// a loop for each would mostly end in a mispredicted branch.
const SMALL: usize = 8;
const QUEUE: usize = 128;

#[derive(Clone, Copy, Default)]
pub(crate) struct Expander<'a> {
    /// Where each class's members start.
    starts: &'a [u32],
    /// Padded by [`SMALL`].
    members: &'a [u32],
    /// From this word of a class mask on, each class has one member.
    first_single_word: usize,
    directory: Directory,
    /// For each slot: its sketch, which of `base_classes` it has, and its tokens.
    sketches: &'a [Sketches],
    order: &'a [u32],
    base_classes: &'a [u32],
    base_tokens: &'a [u32],
    /// The words from one base's tokens to the next's. Each starts on a cache line.
    stride: usize,
}

fn stride(vocab_size: usize) -> usize {
    words_for(vocab_size).next_multiple_of(16).max(16)
}

impl<'a> Expander<'a> {
    /// The bytes of the buffers that [`new`](Self::new) takes.
    pub fn buffer_lens(header: &Header, base_bytes: usize) -> [usize; 5] {
        let (classes, tokens) = (header.class_count as usize, header.vocab_size as usize);
        let bases =
            (header.base_count as usize).min(base_bytes / 4 / stride(tokens)).min(MAX_BASES);
        let sketches = (bases / Sketches::LEN + 1) * size_of::<Sketches>();
        [4 * (classes + 2), 4 * (tokens + SMALL), sketches, 4 * bases, 4 * bases * stride(tokens)]
    }

    pub fn new(core: &Core<'_>, base_classes: &'a [u32], buffers: [&'a mut [u32]; 5]) -> Self {
        let [starts, members, sketches, order, base_tokens] = buffers;
        list_members(core, starts, members);
        let (starts, members): (&[u32], &[u32]) = (starts, members);
        let size_of = |class: u32| starts[class as usize + 1] - starts[class as usize];
        let directory = Directory::new(core.class_count(), size_of);
        let stride = stride(core.token_classes.len());
        let last_plural = (0..core.class_count() as u32).rfind(|&class| size_of(class) != 1);
        let first_single_word = last_plural.map_or(0, |class| class as usize / 64 * 2 + 2);
        let words = words_for(core.class_count());
        let classes_of = |base: u32| &base_classes[base as usize * words..][..words];
        order.iter_mut().zip(0..).for_each(|(slot, base)| *slot = base);
        order.sort_unstable_by_key(|&base| (directory.family(classes_of(base)), base));
        let order: &[u32] = order;
        let mut bare = Self {
            starts,
            members,
            first_single_word,
            directory,
            order,
            base_classes,
            stride,
            ..Self::default()
        };

        // Each base is itself expanded from the nearest of those before it.
        let sketches: &mut [Sketches] = bytemuck::cast_slice_mut(sketches);
        sketches.fill(Sketches::EMPTY);
        for (slot, &base) in order.iter().enumerate() {
            let (earlier, rest) = base_tokens.split_at_mut(slot * stride);
            let so_far = Expander { base_tokens: earlier, sketches, ..bare };
            so_far.expand(classes_of(base), &mut [0], &mut rest[..stride]);
            bare.directory.set(sketches, slot, classes_of(base));
        }
        Self { base_tokens, sketches, ..bare }
    }

    #[inline(always)]
    pub fn members_of(&self, class: u32) -> &'a [u32] {
        let bounds = &self.starts[class as usize..class as usize + 2];
        &self.members[bounds[0] as usize..bounds[1] as usize]
    }

    /// Writes the token bitmask of `classes` to `out`, which is no longer than a base.
    ///
    /// `known` remembers the bases of recent masks. Its length is a power of two up to 256, and
    /// each word is the hash of a sketch, with a slot in its low byte.
    pub fn expand(&self, classes: &[u32], known: &mut [u32], out: &mut [u32]) {
        cpu::widened(
            #[inline(always)]
            || {
                let sketch = self.directory.sketcher.sketch(classes);
                let hash = bits::hash(1, sketch.as_chunks().0);
                let known = &mut known[(hash >> 56) as usize & (known.len() - 1)];
                let tag = (hash >> 24) as u32 & !0xff;
                if *known & !0xff != tag {
                    let family = self.directory.family(classes);
                    *known = tag | self.directory.nearest(self.sketches, family, &sketch);
                }
                self.expand_from(*known as usize & 0xff, classes, out);
            },
        );
    }

    #[inline(always)]
    fn expand_from(&self, slot: usize, classes: &[u32], out: &mut [u32]) {
        let ready = match self.base_tokens.get(slot * self.stride..(slot + 1) * self.stride) {
            Some(tokens) => {
                out.copy_from_slice(&tokens[..out.len()]);
                Some(
                    &self.base_classes[self.order[slot] as usize * classes.len()..]
                        [..classes.len()],
                )
            }
            None => {
                out.fill(0);
                None
            }
        };
        let mut flip = |tokens: &[u32]| {
            tokens.iter().for_each(|token| out[*token as usize / 32] ^= 1 << (token % 32));
        };
        let differing = |at| two_words(classes, at) ^ ready.map_or(0, |ready| two_words(ready, at));
        let (mut queue, mut queued) = ([0; QUEUE + SMALL], 0);
        for at in (0..classes.len().min(self.first_single_word)).step_by(2) {
            for class in wide_ones(differing(at)).map(|bit| 32 * at + bit) {
                let bounds = &self.starts[class..class + 2];
                let (start, len) = (bounds[0] as usize, (bounds[1] - bounds[0]) as usize);
                if len > SMALL {
                    // Neighbours share words, and a flip waits for the last one in its word.
                    let members = &self.members[start..start + len];
                    let (quarter, whole) = (len / 4, len / 4 * 4);
                    for at in 0..quarter {
                        flip(&[0, 1, 2, 3].map(|part| members[part * quarter + at]));
                    }
                    flip(&members[whole..]);
                    continue;
                }
                queue[queued..queued + SMALL].copy_from_slice(&self.members[start..start + SMALL]);
                queued += len;
                if queued > QUEUE {
                    flip(&queue[..core::mem::take(&mut queued)]);
                }
            }
        }
        flip(&queue[..queued]);
        for at in (self.first_single_word..classes.len()).step_by(2) {
            let members = &self.members[self.starts[32 * at] as usize..];
            wide_ones(differing(at)).for_each(|bit| flip(&[members[bit]]));
        }
    }
}

#[inline(always)]
fn two_words(set: &[u32], at: usize) -> u64 {
    match set.get(at..at + 2) {
        Some(words) => u64::from(words[0]) | u64::from(words[1]) << 32,
        None => set[at].into(),
    }
}

/// A counting sort of the tokens by class.
fn list_members(core: &Core<'_>, starts: &mut [u32], members: &mut [u32]) {
    starts.fill(0);
    core.token_classes.for_each(|_, class| starts[class as usize + 2] += 1);
    for class in 2..starts.len() {
        starts[class] += starts[class - 1];
    }
    core.token_classes.for_each(|token, class| {
        let next = &mut starts[class as usize + 1];
        members[*next as usize] = token;
        *next += 1;
    });
}
