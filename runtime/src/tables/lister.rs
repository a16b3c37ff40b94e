//! Makes the [`Listings`].

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::listings::{ENTRY_WORDS, Entry, Form, Listing, Listings, ReturnPlan, SHORT};
use super::{Base, Needs, Tables};
use crate::format::{Branch, Return};
use crate::{bits, cpu};

/// The most tokens of a list without a base, and of one with a base.
const MAX_MEMBERS: usize = 160;
const MAX_FLIPS: usize = 512;
/// A row with more sets is quicker to apply to a class mask.
const MAX_ENTRIES: usize = 64;
/// The sets with too many flips, after which no large one is tried. It bounds the time of a load.
const MAX_FAILURES: usize = 64;
/// A text visits so little of a larger grammar that listing it costs more than it saves.
const MAX_DERIVED_BYTES: usize = 512 << 10;
/// The lists of JSON's strings and numbers are long beside a small schema's tables.
const SPARE_BYTES: usize = 20 << 10;

/// A module may fill its share of the room that is left, as one of at most so many, or so many words
/// for each of its states.
const MAX_SHARERS: usize = 4;
const WORDS_OF_STATE: usize = 24;

const UNLISTED: Listing = Listing { at: 0, len: 0, base: Base::EMPTY, form: Form::UNLISTED };
const SURE: Entry =
    Entry { needs: Needs::NOTHING, branch: 0, condition: Entry::NO_CONDITION, items: [0; 2] };

/// Adds the entries of a set, which are like the given one, to a plan.
trait Push<L>: Fn(&mut L, usize, Entry) -> Option<()> + Copy {}
impl<L, F: Fn(&mut L, usize, Entry) -> Option<()> + Copy> Push<L> for F {}

/// The bytes of the buffer, for a derived part of so many.
pub(super) fn buffer_len(derived_bytes: usize, base_bytes: usize) -> usize {
    match derived_bytes {
        ..=MAX_DERIVED_BYTES => (derived_bytes + SPARE_BYTES).min(base_bytes) / 4 * 4,
        _ => 0,
    }
}

/// `tables` have their expander.
pub(super) fn list<'a>(tables: &Tables<'_>, buffer: &'a mut [u32]) -> Option<Listings<'a>> {
    let (derived, class_words) = (&tables.derived, tables.class_words);
    let (states, rows, sets) = (derived.states.len(), derived.rows.len(), derived.sets.len());
    let (kept, rest) = buffer.split_at_mut_checked(4 * states)?;
    let room = rest.len().checked_sub(2 * (rows + sets) + class_words)?;
    let (lists, scratch) = rest.split_at_mut(room);
    scratch.fill(0);
    let (classes, listings) = scratch.split_at_mut(class_words);
    let (of_row, of_set) = cast_slice_mut::<_, Listing>(listings).split_at_mut(rows);
    let (of_state, of_return) = kept.split_at_mut(2 * states);
    let (of_state, of_return) = (cast_slice_mut(of_state), cast_slice_mut(of_return));
    let plan = [Entry::zeroed(); MAX_ENTRIES];
    let mut lister = Lister { tables, of_set, classes, lists, used: 0, failures: 0, plan, len: 0 };
    lister.list_states(of_row, of_state);
    bytemuck::fill_zeroes(of_row);
    lister.plan_returns(of_row, of_return);
    Some(Listings { of_state, lists: lister.lists, of_return })
}

struct Lister<'l, 'a> {
    tables: &'l Tables<'l>,
    of_set: &'a mut [Listing],
    classes: &'l mut [u32],
    lists: &'a mut [u32],
    used: usize,
    failures: usize,
    /// The plan being made, and its length.
    plan: [Entry; MAX_ENTRIES],
    len: usize,
}

impl Lister<'_, '_> {
    fn list_states(&mut self, of_row: &mut [Listing], of_state: &mut [Listing]) {
        let (automaton, derived) = (&self.tables.core.automaton, &self.tables.derived);
        for (module, left) in (0..).zip((1..=automaton.module_count()).rev()) {
            // The many states of an indentation must not take the room of the strings after them.
            let states = automaton.states_of(module);
            let share = (self.lists.len() - self.used) / left.min(MAX_SHARERS);
            let end = self.used + share.max(WORDS_OF_STATE * states.len());
            for state in states {
                let row = derived.states[state as usize].row;
                let known = &mut of_row[row as usize];
                if known.form == Form::UNTRIED && self.used < end {
                    *known = self.list_row(row).unwrap_or(UNLISTED);
                }
                of_state[state as usize] = self.implied(state, *known).unwrap_or(*known);
            }
        }
    }

    /// The last modules come first: they are the strings and numbers.
    fn plan_returns(&mut self, of_row: &mut [Listing], of_return: &mut [ReturnPlan]) {
        bytemuck::fill_zeroes(of_return);
        let modules = self.tables.core.automaton.module_count().min(u16::MAX.into()) as u16;
        for module in (1..modules).rev() {
            for &Return { state, row } in self.tables.derived.returns_of(module.into()) {
                let Some(own @ ReturnPlan { module: 0, .. }) = of_return.get_mut(state as usize)
                else {
                    continue;
                };
                let known = &mut of_row[row as usize];
                if known.form == Form::UNTRIED {
                    *known = self.plan_return(row).unwrap_or(UNLISTED);
                }
                if known.is_plan() {
                    *own = ReturnPlan { at: known.at, len: known.len, module };
                }
            }
        }
    }

    fn list_row(&mut self, row: u32) -> Option<Listing> {
        let derived = &self.tables.derived;
        let (own, branches) = (derived.sets_of(row).start, derived.branches.of(row));
        self.len = 0;
        // A plan is for a string whose bound is far. Its characters are then in two sets, of which
        // only the union is near a base.
        if let Some(at) = branches.iter().position(|branch| branch.kind == Branch::AMPLE) {
            let (branch, ample) = (derived.branches.first_of(row) + at, branches[at].row);
            self.push(
                Entry { needs: Needs::UNKNOWN, branch: branch.try_into().ok()?, ..SURE },
                UNLISTED,
            )?;
            let characters = self.list_near_base(&[own, derived.sets_of(ample).start])?;
            self.push(SURE, characters)?;
            self.push_conditional(ample, SURE, Self::push_tokens)?;
        } else {
            self.push_tokens(own, SURE).filter(|()| self.of_set[own].form != Form::UNLISTED)?;
        }
        self.push_rest(row, Self::push_tokens)?;
        match self.plan[..self.len] {
            [only] if (only.needs, only.condition) == (SURE.needs, SURE.condition) => {
                Some(only.set())
            }
            _ => self.keep_plan(),
        }
    }

    fn plan_return(&mut self, row: u32) -> Option<Listing> {
        let derived = &self.tables.derived;
        if derived.branches.of(row).iter().any(|branch| branch.kind == Branch::AMPLE) {
            return None;
        }
        self.len = 0;
        self.push_words(derived.sets_of(row).start, SURE)?;
        self.push_rest(row, Self::push_words)?;
        self.keep_plan()
    }

    fn keep_plan(&mut self) -> Option<Listing> {
        let plan = &self.plan[..self.len];
        let asks = plan.iter().any(|entry| entry.condition != Entry::NO_CONDITION);
        let len = ENTRY_WORDS * plan.len();
        self.lists[self.used..].get_mut(..len + SHORT)?[..len].copy_from_slice(cast_slice(plan));
        Some(self.keep(len, Base::EMPTY, if asks { Form::PLAN_THAT_ASKS } else { Form::PLAN }))
    }

    /// The one set of `plan`, if its test is the guard of `state`, as inside most keys. That holds
    /// for every head in the state.
    fn implied(&self, state: u32, plan: Listing) -> Option<Listing> {
        if plan.form != Form::PLAN {
            return None;
        }
        let &[only] = (Listings { lists: self.lists, ..Listings::default() }).entries(plan) else {
            return None;
        };
        let branches = &self.tables.derived.branches;
        let branch = Some(branches.list[usize::from(only.branch)]);
        let guard = branches.lone_guard(branch.filter(|it| it.kind == Branch::TESTED)?.number)?;
        (guard == self.tables.core.automaton.registers.guard_of(state)).then_some(only.set())
    }

    /// All sets but the row's first, and those from an ample branch on.
    fn push_rest(&mut self, row: u32, push: impl Push<Self>) -> Option<()> {
        let (derived, pool) = (&self.tables.derived, self.tables.core.automaton.registers.pool);
        self.push_conditional(row, SURE, push)?;
        let mut push_row = |row, entry| {
            push(self, derived.sets_of(row).start, entry)?;
            self.push_conditional(row, entry, push)
        };
        derived.part_of(row).map_or(Some(()), |part| push_row(part, SURE))?;
        let branches = derived.branches.of(row).iter().take_while(|it| it.kind != Branch::AMPLE);
        for (branch, number) in branches.zip(derived.branches.first_of(row)..) {
            if branch.kind == Branch::TESTED {
                let guard = derived.branches.lone_guard(branch.number);
                let needs = guard.map_or(Needs::UNKNOWN, |guard| Needs::of(guard, pool));
                push_row(branch.row, Entry { needs, branch: number.try_into().ok()?, ..SURE })?;
            }
        }
        Some(())
    }

    fn push_conditional(&mut self, row: u32, entry: Entry, push: impl Push<Self>) -> Option<()> {
        let derived = &self.tables.derived;
        let mut sets = derived.sets_of(row).skip(1);
        for block in derived.blocks_of(row) {
            for (bit, set) in bits::ones(block.bits).zip(&mut sets) {
                let condition = u16::try_from(32 * u64::from(block.word) + u64::from(bit)).ok();
                let condition = condition.filter(|&it| it != Entry::NO_CONDITION)?;
                push(self, set, Entry { condition, ..entry })?;
            }
        }
        Some(())
    }

    /// An empty set gets no entry.
    #[inline(always)]
    fn push_tokens(&mut self, set: usize, entry: Entry) -> Option<()> {
        if self.of_set[set].form == Form::UNTRIED {
            let listing = self.list_members(set).or_else(|| self.list_near_base(&[set]));
            self.of_set[set] = listing.unwrap_or(UNLISTED);
        }
        match self.of_set[set] {
            Listing { form: Form::MEMBERS, len: 0, .. } => Some(()),
            set => self.push(entry, set),
        }
    }

    fn push_words(&mut self, set: usize, entry: Entry) -> Option<()> {
        let first = self.len;
        for item in self.tables.derived.items_of(set) {
            let [word, bit] = [item / 32, 1 << (item % 32)];
            match self.plan[first..self.len].last_mut() {
                Some(last) if last.items[0] == word => last.items[1] |= bit,
                _ => self.push(entry, [word, bit])?,
            }
        }
        Some(())
    }

    fn push(&mut self, entry: Entry, items: impl Pod) -> Option<()> {
        *self.plan.get_mut(self.len)? = Entry { items: bytemuck::cast(items), ..entry };
        self.len += 1;
        Some(())
    }

    fn list_members(&mut self, set: usize) -> Option<Listing> {
        let room = &mut self.lists[self.used..].get_mut(..MAX_MEMBERS + SHORT)?[..MAX_MEMBERS];
        let len = self.tables.expander.list_members(self.tables.derived.items_of(set), room)?;
        Some(self.keep(len, Base::EMPTY, Form::MEMBERS))
    }

    /// The union of `sets`.
    fn list_near_base(&mut self, sets: &[usize]) -> Option<Listing> {
        let Tables { derived, expander, .. } = self.tables;
        let room = &mut self.lists[self.used..].get_mut(..MAX_FLIPS + SHORT)?[..MAX_FLIPS];
        if self.failures == MAX_FAILURES {
            return None;
        }
        let (base, len) = cpu::widened(
            #[inline(always)]
            || {
                self.classes.fill(0);
                sets.iter().for_each(|&set| derived.insert(set, self.classes));
                let (base, mut fits) = (expander.nearest(self.classes, &mut [0]), true);
                let len = expander.list_flips(base, self.classes, room, |_| fits = false);
                self.failures += usize::from(!fits);
                (fits && self.classes.iter().any(|&word| word != 0)).then_some((base, len))
            },
        )?;
        Some(self.keep(len, base, Form::FLIPS))
    }

    fn keep(&mut self, len: usize, base: Base, form: Form) -> Listing {
        self.used += len;
        Listing { at: (self.used - len) as u32, len: len as u16, base, form }
    }
}
