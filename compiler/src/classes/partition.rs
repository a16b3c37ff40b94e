//! Classes, by cutting a vocabulary's groups wherever the grammar tells their tokens apart.
//!
//! The work is in the tokens that are cut off. A schema cuts off about one in a hundred.

use cfgzip_runtime::format::{BUCKET_TOKENS, Grouped, TokenClasses};
use rustc_hash::FxHashMap;

use crate::intern::{Id, Lists, id};
use crate::vocabulary::Trie;
use crate::vocabulary::groups::Groups;

/// A class with no more members than this is quickest to flip from a list of its own.
const MAX_SMALL_CLASS: u32 = 8;

id!(
    /// A set of tokens that nothing has told apart so far. The id of a group is what is left of it.
    KindId
);
id!(
    /// A class. They are numbered by falling size, after the dead one.
    ClassId
);

impl ClassId {
    pub const DEAD: Self = Self(0);
}

#[derive(Clone, Copy)]
struct Kind {
    group: u32,
    size: u32,
    /// The last question that was asked of a member, and where those with that answer go.
    asked: u32,
    answer: KindId,
}

/// The tokens that have left their group's kind, each once. `None` stands for all.
struct Moved(Option<Vec<u32>>);

impl Moved {
    #[inline]
    fn push(&mut self, token: u32) {
        self.0.iter_mut().for_each(|tokens| tokens.push(token));
    }

    #[inline]
    fn for_each(&self, vocab_size: usize, visit: impl FnMut(u32)) {
        match &self.0 {
            Some(tokens) => tokens.iter().copied().for_each(visit),
            None => (0..vocab_size as u32).for_each(visit),
        }
    }
}

pub(super) struct Partition<'g> {
    groups: &'g Groups,
    kind_of: Vec<KindId>,
    kinds: Vec<Kind>,
    moved: Moved,
    /// Every question so far is below this.
    questions: u32,
}

impl<'g> Partition<'g> {
    pub fn new(groups: &'g Groups) -> Self {
        let kind = |(members, group): (&[u32], _)| {
            // Group 0 is never the only place of a token, since its class is dead.
            let size = if group == 0 { u32::MAX } else { members.len() as u32 };
            Kind { group, size, asked: 0, answer: KindId(0) }
        };
        let mut kinds = Vec::with_capacity(4 * groups.members.len());
        kinds.extend(groups.members.iter().zip(0..).map(kind));
        let kind_of = groups.of_token.iter().map(|&group| KindId(group)).collect();
        Self { groups, kind_of, kinds, moved: Moved(Some(Vec::with_capacity(4096))), questions: 1 }
    }

    /// Tells `tokens` from all others.
    #[inline]
    pub fn split(&mut self, tokens: impl Iterator<Item = u32>) {
        let question = self.questions;
        self.questions += 1;
        for token in tokens {
            let from = self.kind_of[token as usize];
            let Kind { size, asked, mut answer, .. } = self.kinds[from.index()];
            if asked != question {
                if size == 1 {
                    continue;
                }
                answer = self.add_kind(from, question);
            }
            self.resize([from, answer], 1);
            self.kind_of[token as usize] = answer;
            if from.index() < self.groups.members.len() {
                self.moved.push(token);
            }
        }
    }

    /// Tells the tokens of `runs` from all others, and from each other by their values, which are below
    /// `count`. No token comes twice.
    pub fn refine(
        &mut self,
        runs: impl IntoIterator<Item = impl Iterator<Item = (u32, impl Id)>>,
        count: usize,
    ) {
        let first = self.questions;
        self.questions += count as u32;
        if self.kinds.len() == 1 {
            return self.cut_whole(runs, count);
        }
        // Most values come with one kind, or most kinds with one value. A value keeps its last move,
        // and how often that was made since the sizes were brought up to date.
        let mut last_moves = vec![([KindId(u32::MAX); 2], 0); count];
        let mut others = FxHashMap::default();
        let group_count = self.groups.members.len();
        for run in runs {
            for (token, value) in run {
                let from = self.kind_of[token as usize];
                let (last, times) = &mut last_moves[value.index()];
                if last[0] != from {
                    self.resize(*last, std::mem::take(times));
                    let (question, kind) = (first + value.number(), self.kinds[from.index()]);
                    let to = match kind.asked == question {
                        true => kind.answer,
                        false => *others
                            .entry((from, question))
                            .or_insert_with(|| self.add_kind(from, question)),
                    };
                    (self.kinds[from.index()].asked, self.kinds[from.index()].answer) =
                        (question, to);
                    *last = [from, to];
                }
                *times += 1;
                self.kind_of[token as usize] = last[1];
                if from.index() < group_count {
                    self.moved.push(token);
                }
            }
        }
        last_moves.into_iter().for_each(|(last, times)| self.resize(last, times));
    }

    /// [`refine`](Self::refine) while all tokens are alike, so that a value is as good as a kind.
    fn cut_whole(
        &mut self,
        runs: impl IntoIterator<Item = impl Iterator<Item = (u32, impl Id)>>,
        count: usize,
    ) {
        // Neighbours mostly have one value, and each would wait for the last one's count.
        let mut sizes = vec![[0u32; 4]; count];
        let kind_of = &mut self.kind_of[..];
        runs.into_iter().flatten().for_each(|(token, value)| {
            kind_of[token as usize] = KindId(1 + value.number());
            sizes[value.index()][token as usize % 4] += 1;
        });
        let dead = self.kinds[0];
        self.kinds.extend(sizes.iter().map(|sizes| Kind { size: sizes.iter().sum(), ..dead }));
        self.moved = Moved(None);
    }

    #[inline]
    fn resize(&mut self, [from, to]: [KindId; 2], tokens: u32) {
        if tokens > 0 {
            self.kinds[from.index()].size -= tokens;
            self.kinds[to.index()].size += tokens;
        }
    }

    #[inline]
    fn add_kind(&mut self, from: KindId, asked: u32) -> KindId {
        let answer = KindId(self.kinds.len() as u32);
        let old = &mut self.kinds[from.index()];
        (old.asked, old.answer) = (asked, answer);
        let fresh = Kind { size: 0, ..*old };
        self.kinds.push(fresh);
        answer
    }

    /// How many tokens are like `token`; 0 if it is dead so far.
    pub fn live_size_of(&self, token: u32) -> u32 {
        let kind = self.kind_of[token as usize];
        if kind == KindId(0) { 0 } else { self.kinds[kind.index()].size }
    }

    pub fn into_classes(self, trie: &Trie) -> Classes<'g> {
        let Self { groups, kind_of, kinds, moved, .. } = self;
        // For each kind, the length and id of its shortest member.
        let rank = |token: u32| u64::from(trie.ranks[token as usize]) << 32 | u64::from(token);
        let mut best = vec![u64::MAX; kinds.len()];
        moved.for_each(kind_of.len(), |token| {
            let best = &mut best[kind_of[token as usize].index()];
            // A store for every token would make each wait for the one before.
            if rank(token) < *best {
                *best = rank(token);
            }
        });
        for (members, group) in groups.members.iter().zip(0..).skip(1) {
            let mut left = members.iter().take_while(|_| kinds[group as usize].size > 0);
            let first = left.find(|&&token| kind_of[token as usize] == KindId(group));
            best[group as usize] = first.map_or(u64::MAX, |&token| token.into());
        }
        let live = kinds.iter().zip(best).zip(0..).skip(1).filter(|((kind, _), _)| kind.size > 0);
        let mut order = Vec::from_iter(live.map(|((kind, best), id)| {
            let place = trie.places[best as u32 as usize];
            (u64::from(!kind.size) << 32 | u64::from(place), KindId(id), best as u32)
        }));
        // Tokens that start alike tend to be allowed together, and so are read from one cache line.
        order.sort_unstable_by_key(|entry| entry.0);

        let mut list = Vec::with_capacity(order.len() + 1);
        list.push(Class { representative: 0, size: 0, group: 0 });
        let mut numbers = vec![ClassId::DEAD; kinds.len()];
        for (_, kind, representative) in order {
            let Kind { size, group, .. } = kinds[kind.index()];
            numbers[kind.index()] = ClassId(list.len() as u32);
            list.push(Class { representative, size, group });
        }
        let left_sizes = kinds[..groups.members.len()].iter().map(|kind| kind.size).collect();
        Classes { list, groups, kind_of, numbers, moved, left_sizes }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    /// A shortest member.
    pub representative: u32,
    pub size: u32,
    /// The group that all members are from.
    pub group: u32,
}

/// Class 0 is dead, and has no representative. The others are in order of falling size.
pub(crate) struct Classes<'g> {
    pub list: Vec<Class>,
    groups: &'g Groups,
    kind_of: Vec<KindId>,
    /// The class of each kind.
    numbers: Vec<ClassId>,
    moved: Moved,
    /// For each group, the tokens that never moved.
    left_sizes: Vec<u32>,
}

/// The owned form of [`TokenClasses`], but for the groups.
pub(crate) enum ClassMap {
    Narrow(Vec<u16>),
    Wide(Vec<u32>),
    Grouped { class_of_group: Vec<u32>, group_of_class: Vec<u32>, exceptions: Lists<[u32; 2]> },
}

impl Classes<'_> {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    #[inline]
    pub fn of(&self, token: u32) -> ClassId {
        self.numbers[self.kind_of[token as usize].index()]
    }

    /// Each group goes to the largest class that was cut from it. That is kept if it leaves few
    /// exceptions, each of which takes several times the memory of an id in a flat map.
    pub fn map(&self) -> ClassMap {
        let mut class_of_group = vec![0; self.groups.members.len()];
        let (mut group_of_class, mut exception_count) = (Vec::new(), 0);
        for (&Class { size, group, .. }, class) in self.list.iter().zip(0..).skip(1) {
            if group != 0 && size > MAX_SMALL_CLASS && class_of_group[group as usize] == 0 {
                class_of_group[group as usize] = class;
                group_of_class.resize(class as usize, 0);
                group_of_class.push(group);
            } else {
                exception_count += size as usize;
            }
        }
        if exception_count > self.kind_of.len() / 4 {
            let all = self.kind_of.iter().map(|kind| self.numbers[kind.index()].0);
            return match self.len() <= TokenClasses::NARROW_LIMIT {
                true => ClassMap::Narrow(all.map(|class| class as u16).collect()),
                false => ClassMap::Wide(all.collect()),
            };
        }
        let mut exceptions = Vec::with_capacity(exception_count);
        self.moved.for_each(self.kind_of.len(), |token| {
            let ClassId(class) = self.of(token);
            if class_of_group[self.list[class as usize].group as usize] != class {
                exceptions.push([token, class]);
            }
        });
        for (group, members) in self.groups.members.iter().enumerate() {
            let ClassId(class) = self.numbers[group];
            if self.left_sizes[group] > 0 && class != class_of_group[group] {
                let left =
                    members.iter().filter(|&&token| self.kind_of[token as usize].index() == group);
                exceptions.extend(left.map(|&token| [token, class]));
            }
        }
        debug_assert_eq!(exceptions.len(), exception_count);
        let bucketed = exceptions.iter().map(|&pair| (pair[0] / BUCKET_TOKENS as u32, pair));
        let exceptions = Lists::grouped(self.kind_of.len().div_ceil(BUCKET_TOKENS), bucketed);
        ClassMap::Grouped { class_of_group, group_of_class, exceptions }
    }
}

impl ClassMap {
    pub fn view<'a>(&'a self, groups: &'a Groups) -> TokenClasses<'a> {
        match self {
            Self::Narrow(classes) => TokenClasses::Narrow(classes),
            Self::Wide(classes) => TokenClasses::Wide(classes),
            Self::Grouped { class_of_group, group_of_class, exceptions } => {
                TokenClasses::Grouped(Grouped {
                    groups: groups.view(),
                    class_of_group,
                    group_of_class,
                    exceptions: exceptions.items(),
                    bucket_starts: exceptions.starts(),
                })
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Narrow(classes) => size_of_val(&classes[..]),
            Self::Wide(classes) => size_of_val(&classes[..]),
            Self::Grouped { class_of_group, group_of_class, exceptions } => {
                4 * (class_of_group.len() + group_of_class.len()) + exceptions.heap_bytes()
            }
        }
    }
}
