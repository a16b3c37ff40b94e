//! Finds the states that do the same.

use std::hash::Hash;

use crate::error::Error;
use crate::intern::Interner;
use crate::limits::Budget;

/// Splits `classes` until the members of each have one signature, and numbers them in the order
/// of their first members. `sign` lists what a state does, given the classes so far.
pub(super) fn refine<T: Copy + Ord + Hash>(
    mut classes: Vec<u32>,
    budget: &Budget,
    mut sign: impl FnMut(usize, &[u32], &mut Vec<T>) -> Result<(), Error>,
) -> Result<Vec<u32>, Error> {
    let (mut signature, mut count) = (Vec::new(), 0);
    loop {
        let mut sizes = vec![0_u32; classes.iter().max().map_or(0, |&last| last as usize + 1)];
        classes.iter().for_each(|&class| sizes[class as usize] += 1);
        let (mut signatures, mut split) = (Interner::default(), Interner::default());
        let mut next = Vec::with_capacity(classes.len());
        for (state, &class) in classes.iter().enumerate() {
            signature.clear();
            if sizes[class as usize] > 1 {
                sign(state, &classes, &mut signature)?;
            }
            budget.spend(4 + 3 * signature.len())?;
            signature.sort_unstable();
            signature.dedup();
            next.push(split.intern(&[class, signatures.intern(&signature)]));
        }
        if std::mem::replace(&mut count, split.len()) == count {
            return Ok(next);
        }
        classes = next;
    }
}

/// The first member of each class.
pub(super) fn representatives(classes: &[u32]) -> Vec<usize> {
    let mut firsts = Vec::new();
    for (state, &class) in classes.iter().enumerate() {
        firsts.extend((class as usize == firsts.len()).then_some(state));
    }
    firsts
}
