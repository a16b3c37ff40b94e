//! A quick estimate of the work of turning one class mask's token bitmask into another's.
//!
//! Classes are numbered by falling size. A sketch keeps the bits of the largest ones, and samples
//! ever longer runs of the rest. A poor estimate costs time, and never changes a mask.

/// The most bases that the runtime builds.
pub const MAX_BASES: usize = 127;
const PIECES: usize = 16;
/// The first word is cut into pieces, since its classes differ most in size.
const FIRST_WORD: [u32; 5] = [0x2, 0xc, 0xf0, 0xff00, 0xffff_0000];
/// Finding a class's members takes about as long as flipping this many.
const CLASS_COST: u32 = 4;

pub type Sketch = [u32; PIECES];

/// Which bits make a sketch, and the work that each stands for.
#[derive(Clone, Copy, Default)]
pub struct Sketcher {
    words: [u32; PIECES],
    masks: [u32; PIECES],
    weights: [u32; PIECES],
}

impl Sketcher {
    pub fn new(class_count: usize, size_of: impl Fn(u32) -> u32) -> Self {
        let cost = |word: u32, mask: u32| -> u32 {
            let classes = crate::bits::ones(mask).map(|bit| 32 * word + bit);
            classes
                .filter(|&class| (class as usize) < class_count)
                .map(|c| size_of(c) + CLASS_COST)
                .sum()
        };
        let mut this = Self::default();
        for (piece, mask) in FIRST_WORD.into_iter().enumerate() {
            (this.masks[piece], this.weights[piece]) = (mask, cost(0, mask) / mask.count_ones());
        }
        let words = crate::bits::words_for(class_count) as u32;
        let mut start = 1;
        for piece in FIRST_WORD.len()..PIECES {
            // What is left is shared so that each run is about twice as long as two runs before.
            let left = (PIECES - piece) as u32;
            let len = (((words - start) * 2) >> (left / 2 + 1))
                .clamp((words - start).min(1), words - start);
            if len > 0 {
                (this.words[piece], this.masks[piece]) = (start + len / 2, u32::MAX);
                this.weights[piece] =
                    (start..start + len).map(|word| cost(word, u32::MAX)).sum::<u32>() / 32;
            }
            start += len;
        }
        this
    }

    #[inline(always)]
    pub fn sketch(&self, classes: &[u32]) -> Sketch {
        let mut sketch = self.masks;
        for (piece, &word) in sketch.iter_mut().zip(&self.words) {
            *piece &= classes[word as usize];
        }
        sketch
    }

    #[inline(always)]
    pub fn distance(&self, a: &Sketch, b: &Sketch) -> u32 {
        let pieces = a.iter().zip(b).zip(&self.weights);
        pieces
            .map(|((a, b), &weight)| (a ^ b).count_ones().wrapping_mul(weight))
            .fold(0, u32::wrapping_add)
    }
}
