//! What each module can start with, and where it can return to.

use cfgzip_runtime::format::{self as bits, Automaton};

use crate::error::Error;
use crate::intern::Lists;
use crate::limits::Budget;

pub(crate) struct Reach {
    pub module_of: Vec<u32>,
    /// For each module, the bitset of its first symbols.
    pub firsts: Vec<u32>,
    first_words: usize,
    /// For each module, the sorted states that can read the first symbol after it returns. A
    /// return state that accepts may return in its turn, so this looks through those.
    pub returns: Lists<u32>,
}

impl Reach {
    pub fn new(automaton: &Automaton<'_>, budget: &Budget) -> Result<Self, Error> {
        let modules = 0..automaton.module_count() as u32;
        let module_of: Vec<u32> =
            modules.clone().flat_map(|m| automaton.states_of(m).map(move |_| m)).collect();

        let first_words = bits::words_for(automaton.symbol_count as usize);
        budget.check_memory(4 * first_words * modules.len())?;
        let mut firsts = vec![0; first_words * modules.len()];
        for module in modules.clone().rev() {
            let (own, higher) = firsts[module as usize * first_words..].split_at_mut(first_words);
            let start = automaton.states_of(module).start;
            for edge in automaton.edges_of(start) {
                (edge.lo..=edge.hi).for_each(|symbol| bits::insert(own, symbol));
            }
            for call in automaton.calls_of(start) {
                bits::insert_all(own, &higher[(call.module - module - 1) as usize * first_words..]);
            }
        }

        let direct =
            Lists::grouped(modules.len(), automaton.calls.iter().map(|c| (c.module, c.to)));
        let mut returns = Lists::default();
        let mut last_seen_by = vec![u32::MAX; modules.len()];
        let (mut states, mut stack) = (Vec::new(), Vec::new());
        for module in modules {
            stack.push(module);
            while let Some(ending) = stack.pop() {
                if std::mem::replace(&mut last_seen_by[ending as usize], module) == module {
                    continue;
                }
                budget.spend(1 + direct.get(ending).len())?;
                for &state in direct.get(ending) {
                    states.extend(automaton.can_go_on(state).then_some(state));
                    stack.extend(automaton.accepts_in(state).then_some(module_of[state as usize]));
                }
            }
            states.sort_unstable();
            states.dedup();
            returns.push(states.drain(..));
            budget.check_memory(returns.heap_bytes())?;
        }
        Ok(Self { module_of, firsts, first_words, returns })
    }

    #[inline]
    pub fn starts_with(&self, module: u32, symbol: u32) -> bool {
        bits::contains(&self.firsts[module as usize * self.first_words..], symbol)
    }
}
