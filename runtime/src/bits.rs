//! Sets of small numbers in `u32` words, lowest bit first.

/// The words that a set of numbers below `count` takes.
pub const fn words_for(count: usize) -> usize {
    count.div_ceil(32)
}

/// Whether `item` is a member. An item past the words is not.
#[inline]
pub fn contains(set: &[u32], item: u32) -> bool {
    set.get(item as usize / 32).is_some_and(|word| word >> (item % 32) & 1 != 0)
}

/// Adds `item`.
#[inline]
pub fn insert(set: &mut [u32], item: u32) {
    set[item as usize / 32] |= 1 << (item % 32);
}

#[inline]
pub fn remove(set: &mut [u32], item: u32) {
    set[item as usize / 32] &= !(1 << (item % 32));
}

/// Adds the members of `other` that fit.
#[inline]
pub fn insert_all(set: &mut [u32], other: &[u32]) {
    set.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
}

/// The positions of a word's set bits, lowest first.
#[inline]
pub fn ones(word: u32) -> impl Iterator<Item = u32> {
    wide_ones(word.into()).map(|bit| bit as u32)
}

/// The same for 64 bits.
#[inline(always)]
pub fn wide_ones(mut word: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lowest
    })
}

/// The members of a set, lowest first.
#[inline]
pub fn members(set: &[u32]) -> impl Iterator<Item = u32> + '_ {
    set.iter().zip(0u32..).flat_map(|(&word, at)| ones(word).map(move |bit| at * 32 + bit))
}

/// Whether every member is below `count`.
pub fn all_below(set: &[u32], count: u32) -> bool {
    let last = set.iter().rposition(|&word| word != 0);
    last.is_none_or(|at| at as u64 * 32 + u64::from(set[at].ilog2()) < u64::from(count))
}

/// A hash whose top bits are the best.
#[inline(always)]
pub fn hash(seed: u32, pairs: &[[u32; 2]]) -> u64 {
    /// 2^64 over the golden ratio.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64, &[a, b]: &[u32; 2]| {
        (hash.rotate_left(26) ^ (u64::from(a) | u64::from(b) << 32)).wrapping_mul(MULTIPLIER)
    };
    pairs.iter().fold(seed.into(), mix)
}

#[inline(always)]
pub(crate) fn slot_among(slots: usize, hash: usize) -> usize {
    debug_assert!(slots.is_power_of_two());
    hash & slots.wrapping_sub(1)
}
