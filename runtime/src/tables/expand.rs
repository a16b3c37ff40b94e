//! From a class mask to a token bitmask: copy a ready bitmask that is near, then flip the
//! members of the classes that differ.

use crate::bits::{self, words_for};
use crate::format::{Core, Header};

#[derive(Clone, Copy)]
pub(crate) struct Expander<'a> {
    /// Where each class's members start.
    starts: &'a [u32],
    members: &'a [u32],
    /// The class masks of the bases, and their token bitmasks.
    base_classes: &'a [u32],
    base_tokens: &'a [u32],
    base_count: usize,
    bitmask_words: usize,
}

/// Bases start on a cache line.
fn stride(vocab_size: usize) -> usize {
    words_for(vocab_size).next_multiple_of(16).max(16)
}

impl<'a> Expander<'a> {
    /// The bytes of the buffers that [`new`](Self::new) takes.
    pub fn buffer_lens(header: &Header, base_bytes: usize) -> [usize; 3] {
        let stride = stride(header.vocab_size as usize);
        let bases = (header.base_count as usize).min(base_bytes / 4 / stride);
        [header.class_count as usize + 2, header.vocab_size as usize, bases * stride].map(|n| n * 4)
    }

    pub fn new(core: &Core<'_>, base_classes: &'a [u32], buffers: [&'a mut [u32]; 3]) -> Self {
        let [starts, members, base_tokens] = buffers;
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
        let (stride, bitmask_words) = (stride(members.len()), words_for(members.len()));
        let (starts, members): (&[u32], &[u32]) = (starts, members);
        let empty =
            Self { starts, members, base_classes, base_tokens: &[], base_count: 0, bitmask_words };
        let base_count = base_tokens.len() / stride;
        let bases = base_classes.chunks(words_for(core.class_count())).take(base_count);
        for (base_count, classes) in bases.enumerate() {
            let (earlier, rest) = base_tokens.split_at_mut(base_count * stride);
            let so_far = Expander { base_tokens: earlier, base_count, ..empty };
            so_far.expand(classes, so_far.nearest_base(classes), &mut rest[..bitmask_words]);
        }
        Self { base_tokens, base_count, ..empty }
    }

    #[inline]
    pub fn members_of(&self, class: u32) -> &'a [u32] {
        let bounds = &self.starts[class as usize..class as usize + 2];
        &self.members[bounds[0] as usize..bounds[1] as usize]
    }

    /// The base to expand `classes` from. A number past the last base stands for no tokens.
    pub fn nearest_base(&self, classes: &[u32]) -> u32 {
        let words = classes.len();
        let weight = |base: Option<&[u32]>| -> usize {
            let differing = |at: usize| classes[at] ^ base.map_or(0, |base| base[at]);
            let all = (0..words.min(4))
                .flat_map(|at| bits::ones(differing(at)).map(move |b| at as u32 * 32 + b));
            all.map(|class| self.members_of(class).len()).sum()
        };
        let bases = self.base_classes.chunks(words).take(self.base_count).map(Some).chain([None]);
        bases.zip(0..).min_by_key(|&(base, _)| weight(base)).map_or(0, |(_, id)| id)
    }

    /// Writes the token bitmask of `classes` to `out`, which is exactly one bitmask long.
    #[inline]
    pub fn expand(&self, classes: &[u32], base: u32, out: &mut [u32]) {
        let base = base as usize;
        let ready = if base < self.base_count {
            let start = base * stride(self.members.len());
            out.copy_from_slice(&self.base_tokens[start..start + self.bitmask_words]);
            &self.base_classes[base * classes.len()..]
        } else {
            out.fill(0);
            &[]
        };
        for (at, word) in classes.iter().enumerate() {
            for bit in bits::ones(word ^ ready.get(at).unwrap_or(&0)) {
                for &token in self.members_of(at as u32 * 32 + bit) {
                    out[token as usize / 32] ^= 1 << (token % 32);
                }
            }
        }
    }
}
