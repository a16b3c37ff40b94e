//! Numbering of slices by content, so that equal things are stored once and compared by id.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// A number that names one thing of some kind.
pub(crate) trait Id: Copy + Eq {
    fn new(number: u32) -> Self;
    fn number(self) -> u32;

    #[inline(always)]
    fn index(self) -> usize {
        self.number() as usize
    }
}

impl Id for u32 {
    #[inline(always)]
    fn new(number: u32) -> Self {
        number
    }

    #[inline(always)]
    fn number(self) -> u32 {
        self
    }
}

/// The ids with these numbers.
#[inline]
pub(crate) fn ids<I: Id>(
    numbers: Range<u32>,
) -> impl ExactSizeIterator<Item = I> + DoubleEndedIterator + Clone {
    numbers.map(I::new)
}

/// Declares a type of [`Id`], which cannot be mistaken for another.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl $crate::intern::Id for $name {
            #[inline(always)]
            fn new(number: u32) -> Self {
                Self(number)
            }

            #[inline(always)]
            fn number(self) -> u32 {
                self.0
            }
        }
    };
}
pub(crate) use id;

/// What a vector takes of the address space, which is what a cap on a process counts.
pub(crate) fn reserved_bytes<T>(vector: &Vec<T>) -> usize {
    vector.capacity() * size_of::<T>()
}

/// Lists of items in one buffer, numbered in the order in which they were pushed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lists<T> {
    items: Vec<T>,
    starts: Vec<u32>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { items: Vec::new(), starts: vec![0] }
    }
}

impl<T: Copy> Lists<T> {
    pub fn with_capacity(lists: usize, items: usize) -> Self {
        let mut starts = Vec::with_capacity(lists + 1);
        starts.push(0);
        Self { items: Vec::with_capacity(items), starts }
    }

    /// Makes `count` lists from (list, item) pairs. Items keep their order.
    pub fn grouped(count: usize, pairs: impl Iterator<Item = (impl Id, T)> + Clone) -> Self {
        let mut starts = vec![0u32; count + 2];
        let mut filler = None;
        for (list, item) in pairs.clone() {
            starts[list.index() + 2] += 1;
            filler = Some(item);
        }
        for list in 2..starts.len() {
            starts[list] += starts[list - 1];
        }
        let mut items = filler.map_or(Vec::new(), |item| vec![item; starts[count + 1] as usize]);
        for (list, item) in pairs {
            let next = &mut starts[list.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        starts.pop();
        Self { items, starts }
    }

    pub fn push(&mut self, list: impl IntoIterator<Item = T>) -> u32 {
        self.items.extend(list);
        self.starts.push(self.items.len() as u32);
        self.len() as u32 - 1
    }

    #[inline]
    pub fn get(&self, id: impl Id) -> &[T] {
        &self.items[self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize]
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where a list starts among [`items`](Self::items).
    pub fn start_of(&self, id: u32) -> u32 {
        self.starts[id as usize]
    }

    /// Where each list starts, and where the last one ends.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    /// The items of all lists, in order.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn items_mut(&mut self) -> &mut [T] {
        &mut self.items
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        (0..self.len() as u32).map(|id| self.get(id))
    }

    pub fn heap_bytes(&self) -> usize {
        reserved_bytes(&self.items) + reserved_bytes(&self.starts)
    }
}

/// [`Lists`] in which no two are equal. Each has a *head* beside its items, and an id of type `I`.
#[derive(Clone, Debug)]
pub(crate) struct Interner<T, I = u32, H = ()> {
    lists: Lists<T>,
    heads: Vec<H>,
    /// (id, half of its hash): growing the table and most misses then never read a list.
    ids: HashTable<(I, u32)>,
}

impl<T, I, H> Default for Interner<T, I, H> {
    fn default() -> Self {
        Self { lists: Lists::default(), heads: Vec::new(), ids: HashTable::new() }
    }
}

impl<T: Copy + Eq + Hash, I: Id, H: Copy + Eq + Hash> Interner<T, I, H> {
    pub fn with_capacity(lists: usize, items: usize) -> Self {
        let (heads, ids) = (Vec::with_capacity(lists), HashTable::with_capacity(lists));
        Self { lists: Lists::with_capacity(lists, items), heads, ids }
    }

    /// The id of a head and a list. A new pair gets the next id.
    #[inline]
    pub fn intern_under(&mut self, head: H, list: &[T]) -> I {
        let spread = |half: u32| u64::from(half) << 32 | u64::from(half);
        let half = FxBuildHasher.hash_one((head, list)) as u32;
        let (lists, heads) = (&mut self.lists, &mut self.heads);
        let same = |&(id, other): &(I, u32)| {
            other == half && lists.get(id).iter().eq(list) && heads[id.index()] == head
        };
        let entry = self.ids.entry(spread(half), same, |&(_, half)| spread(half));
        let add = || {
            heads.push(head);
            (I::new(lists.push(list.iter().copied())), half)
        };
        entry.or_insert_with(add).get().0
    }

    /// Adds a list that the caller will know without asking, and that is therefore never found.
    #[inline]
    pub fn push_known(&mut self, head: H, list: impl IntoIterator<Item = T>) -> I {
        self.heads.push(head);
        I::new(self.lists.push(list))
    }

    #[inline]
    pub fn get(&self, id: I) -> &[T] {
        self.lists.get(id)
    }

    #[inline]
    pub fn head(&self, id: I) -> H {
        self.heads[id.index()]
    }

    pub fn heap_bytes(&self) -> usize {
        let table = self.ids.capacity() * size_of::<(I, u32)>();
        self.lists.heap_bytes() + reserved_bytes(&self.heads) + table
    }
}

impl<T: Copy + Eq + Hash, I: Id> Interner<T, I> {
    #[inline]
    pub fn intern(&mut self, list: &[T]) -> I {
        self.intern_under((), list)
    }
}

impl<T, I, H> std::ops::Deref for Interner<T, I, H> {
    type Target = Lists<T>;

    fn deref(&self) -> &Lists<T> {
        &self.lists
    }
}
