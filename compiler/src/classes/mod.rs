//! Token classes: tokens with the same effect, which can stand for each other in every context.

mod alphabet;
pub(crate) mod effects;
mod frames;
mod items;
pub(crate) mod reach;
mod stacks;
mod steps;
pub(crate) mod survey;

use std::borrow::Cow;
use std::cmp::Reverse;

use cfgzip_runtime::format::FIRST_LETTER;
use effects::DEAD;
use rustc_hash::FxHashMap;
use survey::{Survey, Tokens};

use crate::error::Error;
use crate::limits::{self, Limits};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    /// A shortest member.
    pub representative: u32,
    pub size: u32,
}

/// Class 0 is dead, and has no representative. The others are in order of falling size.
pub(crate) struct Classes<'s> {
    pub list: Vec<Class>,
    /// Each token's class under a provisional number, and the true one of each.
    kinds: Cow<'s, [u32]>,
    numbers: Vec<u32>,
}

impl<'s> Classes<'s> {
    /// The member of least rank represents a class.
    pub fn new(
        survey: &'s Survey<'_>,
        tokens: &Tokens<'_>,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let first = &survey.columns[0];
        let mut kinds = Cow::Borrowed(&first.of_token[..]);
        let mut count = survey.effects[first.owner].effect_count();
        for column in &survey.columns[1..] {
            count = refine(kinds.to_mut(), count, &column.of_token);
        }
        // A class's letter tells a matcher whether some terminal lists its members.
        if tokens.letters.contains(&FIRST_LETTER) {
            let is_unlisted = |(&kind, &letter)| u32::from(kind != DEAD && letter == FIRST_LETTER);
            let unlisted = Vec::from_iter(kinds.iter().zip(tokens.letters).map(is_unlisted));
            count = refine(kinds.to_mut(), count, &unlisted);
        }

        // For each kind: its size, and the rank and id of its best member.
        let mut tallies = vec![(0, u16::MAX, 0); count];
        for ((&kind, &rank), token) in kinds.iter().zip(&tokens.trie.ranks).zip(0..) {
            let (size, best_rank, best) = &mut tallies[kind as usize];
            *size += 1;
            if rank < *best_rank {
                (*best_rank, *best) = (rank, token);
            }
        }
        let mut order: Vec<usize> = (1..count).filter(|&kind| tallies[kind].0 > 0).collect();
        limits::check("classes", limits.classes, 1 + order.len() as u64, "the number of classes")?;
        order.sort_unstable_by_key(|&kind| (Reverse(tallies[kind].0), tallies[kind].2));

        let mut list = vec![Class { representative: 0, size: tallies[0].0 }];
        let mut numbers = vec![0; count];
        for kind in order {
            numbers[kind] = list.len() as u32;
            list.push(Class { representative: tallies[kind].2, size: tallies[kind].0 });
        }
        Ok(Self { list, kinds, numbers })
    }

    pub fn of_tokens(&self) -> impl Iterator<Item = u32> {
        self.kinds.iter().map(|&kind| self.numbers[kind as usize])
    }
}

/// Splits `count` kinds by one more effect of each token, and returns how many there are then.
/// Kind 0 stays that of the tokens that are dead in everything.
fn refine(kinds: &mut [u32], count: usize, effects: &[u32]) -> usize {
    // A kind keeps its number for the first effect seen with it, which is most often the only one.
    let mut first_effect = vec![None; count];
    first_effect[0] = Some(DEAD);
    let mut split_off = FxHashMap::default();
    for (kind, &effect) in kinds.iter_mut().zip(effects) {
        if *first_effect[*kind as usize].get_or_insert(effect) != effect {
            let next = (count + split_off.len()) as u32;
            *kind = *split_off.entry([*kind, effect]).or_insert(next);
        }
    }
    count + split_off.len()
}
