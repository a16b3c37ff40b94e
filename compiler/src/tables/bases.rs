//! Bases: the class masks whose token bitmasks the runtime builds when it loads.

use cfgzip_runtime::format::{self as bits, Automaton, Derived};

use crate::classes::Class;

const MAX_BASES: usize = 32;

pub(super) fn choose(_: &Automaton<'_>, derived: &Derived<'_>, classes: &[Class]) -> Vec<u32> {
    let words = bits::words_for(classes.len());
    let mut bases: Vec<u32> = Vec::new();
    for state in derived.states.iter().take(2000) {
        let mut mask = vec![0; words];
        derived.apply(state.row, &[], &mut mask);
        let distance = |base: &[u32]| -> u32 {
            let differing: Vec<u32> = mask.iter().zip(base).take(4).map(|(a, b)| a ^ b).collect();
            bits::members(&differing).map(|class| classes[class as usize].size).sum()
        };
        let is_far = distance(&[0; 4]) > 1000 && bases.chunks(words).all(|b| distance(b) > 1000);
        if is_far && bases.len() < MAX_BASES * words {
            bases.extend(mask);
        }
    }
    bases
}
