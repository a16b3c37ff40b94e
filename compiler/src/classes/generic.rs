//! Finds the [`Groups`] of a vocabulary, by reading every token from every state of the generic
//! modules. These call nothing, so that takes no stack, and what follows them plays no part.

use cfgzip_runtime::format::{self as bits, words_for};
use rustc_hash::FxHashMap;

use super::partition::{ClassId, Partition};
use crate::automaton::{ModuleId, StateId, View};
use crate::grammar::Generic;
use crate::intern::{Id, Lists};
use crate::vocabulary::groups::{Ending, Exit, GenericModule, Groups};
use crate::vocabulary::{Bytes, NodeId, Trie};

/// Patterns tend to cut a large group along the sorts of bytes in its tokens. If it has been cut so
/// already, they leave few exceptions.
const LARGE_GROUP: u32 = 400;
/// One for each bit of [`Groups::in_bases`].
const MAX_BASES: usize = 64;
/// A mask that is fewer flips than this from a base needs none of its own.
const MIN_BASE_DISTANCE: usize = 100;

/// `modules` are those of each [`Generic`] in `automaton`.
pub(crate) fn find_groups(
    automaton: &View<'_>,
    modules: &[(Generic, ModuleId)],
    trie: &Trie,
) -> Groups {
    let none = Groups::none(trie.nodes.len());
    let mut partition = Partition::new(&none);
    let mut found: Vec<_> = Generic::ALL.map(|_| GenericModule::default()).into();
    // For each ending in turn, its tokens. Last come those of a space and a string's start.
    let mut tokens = Vec::new();
    for &(generic, module) in modules {
        let reader = Reader { automaton, trie, module };
        found[generic as usize] = reader.read_all(&mut partition, &mut tokens);
    }
    let string = modules.iter().find(|it| it.0 == Generic::String).expect("all are there").1;
    let spaced = Reader { automaton, trie, module: string }.after_a_space();
    partition.split(spaced.iter().copied());
    tokens.push(spaced);
    cut_by_sorts(&mut partition, trie);

    let classes = partition.into_classes(trie);
    let of_token: Vec<u32> =
        (0..trie.nodes.len() as u32).map(|id| classes.of(id).number()).collect();
    let mut live =
        Vec::from_iter((0..of_token.len() as u32).filter(|&id| classes.of(id) != ClassId::DEAD));
    live.sort_by_key(|&id| trie.ranks[id as usize]);
    let members = Lists::grouped(classes.len(), live.iter().map(|&id| (classes.of(id), id)));
    let (mut lists, mut seen) = (Lists::default(), vec![0; words_for(classes.len())]);
    for tokens in tokens {
        tokens.into_iter().for_each(|id| bits::insert(&mut seen, classes.of(id).number()));
        lists.push(bits::members(&seen));
        seen.fill(0);
    }
    let bases = choose_bases(&found, &lists, &members);
    let mut groups = Groups::new(of_token, members, &bases);
    (groups.modules, groups.lists) = (found, lists);
    groups
}

struct Reader<'r> {
    automaton: &'r View<'r>,
    trie: &'r Trie,
    module: ModuleId,
}

impl Reader<'_> {
    fn read_all(&self, partition: &mut Partition<'_>, tokens: &mut Vec<Vec<u32>>) -> GenericModule {
        let first = self.automaton.start_of(self.module);
        let counts = !self.automaton.first_register(self.module).is_empty();
        let (mut endings, mut exits) = (Lists::default(), FxHashMap::default());
        for start in self.automaton.states_of(self.module) {
            let mut inside = FxHashMap::<_, Vec<u32>>::default();
            self.read(Trie::ROOT, start, |node, state, ticks| {
                inside
                    .entry([ticks, state.offset_from(first)])
                    .or_default()
                    .extend(self.trie.tokens_at(node));
                if self.automaton.accepts_in(state) && !self.trie.next_bytes(node).is_empty() {
                    *exits.entry((node, ticks)).or_insert(0u128) |= 1 << start.offset_from(first);
                }
            });
            let mut inside = Vec::from_iter(inside.into_iter().filter(|pair| !pair.1.is_empty()));
            inside.sort_unstable_by_key(|pair| pair.0);
            inside.iter().for_each(|(_, tokens)| partition.split(tokens.iter().copied()));
            if !counts {
                inside = vec![([0; 2], inside.into_iter().flat_map(|pair| pair.1).collect())];
            }
            endings.push(inside.into_iter().map(|([ticks, state], own)| {
                tokens.push(own);
                Ending { list: tokens.len() as u32 - 1, state, ticks }
            }));
        }
        let exit = |((node, ticks), states)| Exit {
            node,
            next_bytes: Bytes::of(self.trie.next_bytes(node)),
            ticks,
            states,
        };
        let mut exits = Vec::from_iter(exits.into_iter().map(exit));
        exits.sort_unstable_by_key(|exit| (exit.node, exit.ticks));
        GenericModule { endings, exits }
    }

    /// The tokens that are a space, and then end inside the module.
    fn after_a_space(&self) -> Vec<u32> {
        let (start, mut tokens) = (self.automaton.start_of(self.module), Vec::new());
        for (_, space) in self.trie.children(Trie::ROOT).filter(|child| child.0 == b' ') {
            self.read(space, start, |node, _, _| tokens.extend(self.trie.tokens_at(node)));
        }
        tokens
    }

    /// Visits (node, state, ticks) for each node below `from` that can be read from `start`.
    fn read(&self, from: NodeId, start: StateId, mut visit: impl FnMut(NodeId, StateId, u32)) {
        let mut waiting = vec![(from, start, 0)];
        while let Some((node, state, ticks)) = waiting.pop() {
            for (byte, child) in self.trie.children(node) {
                let Some(next) = self.automaton.next(state, byte.into()) else { continue };
                let (next, ticks) = match self.automaton.marks_of(next).next() {
                    None => (next, ticks),
                    Some((_, to)) => {
                        let only_ticks = self.automaton.marks_of(next).len() == 1
                            && !self.automaton.can_go_on(next);
                        debug_assert!(only_ticks, "a tick is the one way on from its state");
                        (to, ticks + 1)
                    }
                };
                visit(child, next, ticks);
                waiting.push((child, next, ticks));
            }
        }
    }
}

fn cut_by_sorts(partition: &mut Partition<'_>, trie: &Trie) {
    let sort_of = |byte| match byte {
        b'a'..=b'z' => 1u8,
        b'A'..=b'Z' => 2,
        b' ' => 4,
        b'_' => 8,
        0x80.. => 16,
        _ => 32,
    };
    let mut sorts = vec![0; trie.parents.len()];
    for node in 1..sorts.len() {
        sorts[node] = sorts[trie.parents[node].index()] | sort_of(trie.bytes[node]);
    }
    // All tokens with a space or a wide character are alike, and so are all with other signs.
    let coarse = |sorts: u8| match sorts {
        _ if sorts & 16 != 0 => 16,
        _ if sorts & 4 != 0 => 4,
        _ if sorts & 32 != 0 => 32,
        _ if sorts & 8 != 0 => 8,
        _ => sorts.min(2),
    };
    let large = trie.sorted.iter().filter(|&&id| partition.live_size_of(id) >= LARGE_GROUP);
    let large = large.map(|&id| (id, u32::from(coarse(sorts[trie.nodes[id as usize].index()]))));
    partition.refine([Vec::from_iter(large).into_iter()], 64);
}

/// The masks before a string and before any value, those of the states, and those of a counted string
/// near its end, but none that is near another.
fn choose_bases(
    modules: &[GenericModule],
    lists: &Lists<u32>,
    members: &Lists<u32>,
) -> Vec<Vec<u32>> {
    let mut bases = vec![vec![0; words_for(members.len())]];
    let mut offer = |mask: &Vec<u32>| {
        let is_far = |base: &Vec<u32>| {
            let differing = Vec::from_iter(base.iter().zip(mask).map(|(a, b)| a ^ b));
            bits::members(&differing).map(|it| members.get(it).len()).sum::<usize>()
                >= MIN_BASE_DISTANCE
        };
        if bases.len() <= MAX_BASES && bases.iter().all(is_far) {
            bases.push(mask.clone());
        }
    };
    let from_start = |it: Generic| modules[it as usize].endings.get(0)[0].list;
    let (spaced, mut before_value) = (lists.len() as u32 - 1, vec![0; words_for(members.len())]);
    for more in [&[from_start(Generic::String), spaced][..], &[from_start(Generic::Number)]] {
        let groups = more.iter().flat_map(|&list| lists.get(list));
        groups.for_each(|&group| bits::insert(&mut before_value, group));
        offer(&before_value);
    }
    for endings in modules.iter().flat_map(|module| module.endings.iter()) {
        let mut mask = vec![0; words_for(members.len())];
        let is_widest =
            endings.iter().map(|it| lists.get(it.list).len()).sum::<usize>() > members.len() / 2;
        for same_ticks in endings.chunk_by(|a, b| a.ticks == b.ticks) {
            let groups = same_ticks.iter().flat_map(|ending| lists.get(ending.list));
            groups.for_each(|&group| bits::insert(&mut mask, group));
            if is_widest {
                offer(&mask);
            }
        }
        offer(&mask);
    }
    bases[1..].iter().map(|base| bits::members(base).collect()).collect()
}
