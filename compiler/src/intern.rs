//! Numbering of slices by content, so that equal things are stored once and compared by id.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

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
    pub fn grouped(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0u32; count + 2];
        let mut filler = None;
        for (list, item) in pairs.clone() {
            starts[list as usize + 2] += 1;
            filler = Some(item);
        }
        for list in 2..starts.len() {
            starts[list] += starts[list - 1];
        }
        let mut items = filler.map_or(Vec::new(), |item| vec![item; starts[count + 1] as usize]);
        for (list, item) in pairs {
            let next = &mut starts[list as usize + 1];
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
    pub fn get(&self, id: u32) -> &[T] {
        &self.items[self.starts[id as usize] as usize..self.starts[id as usize + 1] as usize]
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where a list starts among [`items`](Self::items).
    pub fn start_of(&self, id: u32) -> u32 {
        self.starts[id as usize]
    }

    /// The items of all lists, in order.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        (0..self.len() as u32).map(|id| self.get(id))
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.starts[..])
    }
}

/// [`Lists`] in which no two are equal.
#[derive(Clone, Debug)]
pub(crate) struct Interner<T> {
    lists: Lists<T>,
    /// (id, half of its hash): growing the table and most misses then never read a list.
    ids: HashTable<(u32, u32)>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { lists: Lists::default(), ids: HashTable::new() }
    }
}

impl<T: Copy + Eq + Hash> Interner<T> {
    pub fn with_capacity(lists: usize, items: usize) -> Self {
        Self { lists: Lists::with_capacity(lists, items), ids: HashTable::with_capacity(lists) }
    }

    /// The id of `list`. A new list gets the next id.
    #[inline]
    pub fn intern(&mut self, list: &[T]) -> u32 {
        let spread = |half: u32| u64::from(half) << 32 | u64::from(half);
        let half = FxBuildHasher.hash_one(list) as u32;
        let lists = &mut self.lists;
        let same = |&(id, other): &(u32, u32)| other == half && lists.get(id) == list;
        let entry = self.ids.entry(spread(half), same, |&(_, half)| spread(half));
        entry.or_insert_with(|| (lists.push(list.iter().copied()), half)).get().0
    }

    pub fn heap_bytes(&self) -> usize {
        self.lists.heap_bytes() + self.ids.capacity() * size_of::<(u32, u32)>()
    }
}

impl<T> std::ops::Deref for Interner<T> {
    type Target = Lists<T>;

    fn deref(&self) -> &Lists<T> {
        &self.lists
    }
}
