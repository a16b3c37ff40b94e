//! Token classes: tokens with the same effect, which can stand for each other in every context.

pub(crate) mod effects;
pub(crate) mod reach;
mod stacks;

use cfgzip_runtime::format::{Automaton, FIRST_LETTER, NO_LETTER};
use effects::{DEAD, Effects};
use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::limits::{self, Budget};
use crate::vocabulary::Trie;

/// A token is read as its bytes or as its letter, so a class is a pair of effects.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    /// A shortest member.
    pub representative: u32,
    pub size: u32,
    pub letter: u32,
    pub as_bytes: u32,
    pub as_letter: u32,
}

/// Class 0 is dead. The others are in order of falling size, which depends on no id of an effect.
pub(crate) struct Classes {
    pub list: Vec<Class>,
    pub of_token: Vec<u32>,
}

/// `letters` has each token's letter, or is empty.
pub(crate) fn classify(
    effects: &mut Effects<'_>,
    automaton: &Automaton<'_>,
    trie: &Trie,
    letters: &[u32],
    budget: &Budget,
) -> Result<Classes, Error> {
    let symbols = byte_symbols(automaton);
    let mut of_node = vec![effects.identity; trie.parents.len()];
    for (node, (&parent, &byte)) in trie.parents.iter().zip(&trie.bytes).enumerate().skip(1) {
        of_node[node] = effects.step(of_node[parent as usize], symbols[byte as usize])?;
    }
    // A token without bytes cannot be read as text.
    of_node[0] = DEAD;

    let dead =
        Class { representative: 0, size: 0, letter: NO_LETTER, as_bytes: DEAD, as_letter: DEAD };
    let mut list = vec![dead];
    let mut without_letter = vec![None; effects.effect_count()];
    without_letter[DEAD as usize] = Some(0);
    let mut with_letter = FxHashMap::default();
    let mut of_token = Vec::with_capacity(trie.nodes.len());
    for (&node, token) in trie.nodes.iter().zip(0u32..) {
        let as_bytes = of_node[node as usize];
        let mut class = Class { representative: token, as_bytes, ..dead };
        if let Some(&letter) = letters.get(token as usize).filter(|&&letter| letter != NO_LETTER) {
            class.as_letter = effects.step(effects.identity, letter)?;
            class.letter = if class.as_letter == DEAD { NO_LETTER } else { letter };
        }
        let slot = match class.as_letter {
            DEAD => &mut without_letter[as_bytes as usize],
            as_letter => with_letter.entry([as_bytes, as_letter]).or_default(),
        };
        let id = *slot.get_or_insert_with(|| {
            list.push(class);
            list.len() as u32 - 1
        });
        let known = &mut list[id as usize];
        known.size += 1;
        if trie.ranks[token as usize] < trie.ranks[known.representative as usize] {
            known.representative = token;
        }
        of_token.push(id);
    }
    limits::check("classes", budget.limits.classes, list.len() as u64, "the number of classes")?;

    let mut order: Vec<u32> = (0..list.len() as u32).collect();
    order[1..].sort_by_key(|&id| std::cmp::Reverse(list[id as usize].size));
    let mut numbers = vec![0; list.len()];
    order.iter().zip(0..).for_each(|(&id, number)| numbers[id as usize] = number);
    of_token.iter_mut().for_each(|class| *class = numbers[*class as usize]);
    Ok(Classes { list: order.iter().map(|&id| list[id as usize]).collect(), of_token })
}

/// For each byte, the lowest one that no edge tells from it.
fn byte_symbols(automaton: &Automaton<'_>) -> [u32; 256] {
    let mut starts_range = [false; 257];
    for edge in automaton.edges {
        starts_range[edge.lo.min(FIRST_LETTER) as usize] = true;
        starts_range[(edge.hi + 1).min(FIRST_LETTER) as usize] = true;
    }
    let mut lowest = 0;
    std::array::from_fn(|byte| {
        if starts_range[byte] {
            lowest = byte as u32;
        }
        lowest
    })
}
